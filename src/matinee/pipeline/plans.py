"""A model to fit once, and the views of it that become a pipeline's sources."""

from __future__ import annotations

from typing import Any, NamedTuple

from matinee.data.dataset import Dataset
from matinee.models import Model
from matinee.workers import Workers


class Source(NamedTuple):
    name: str
    model: Model


class View(NamedTuple):
    """One way to ask a fitted model, with `settings` that change only how a history is weighed.

    It proposes `quota` candidates, and scores all. Ten or more let its own top ten be measured.
    `prior` is its weight before the ranker has learned anything.
    """

    label: str
    quota: int
    prior: float
    settings: dict[str, Any]


class Plan(NamedTuple):
    """A model to fit once, the views of it that become sources, and how to tune it.

    Tuning walks along a few `ladders`, or searches the model's declared ranges for this many `runs`.
    """

    name: str
    model: Model
    views: list[View]
    ladders: dict[str, list[Any]]
    runs: int = 0

    @property
    def names(self) -> list[str]:
        return [f"{self.name} {view.label}".strip() for view in self.views]

    def fit(self, data: Dataset, workers: Workers) -> list[Source]:
        fitted = self.model.using().fit(data, workers)
        views = zip(self.names, self.views, strict=True)
        return [Source(name, fitted.model_copy(update=view.settings)) for name, view in views]


def only(plans: list[Plan], names: set[str]) -> list[Plan]:
    """The plans with just the views of these names."""
    views = ([view for name, view in zip(plan.names, plan.views, strict=True) if name in names] for plan in plans)
    return [plan._replace(views=kept) for plan, kept in zip(plans, views, strict=True) if kept]
