"""Three ways to make one model of several: add their scores, take turns, or choose between them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.errors import MatineeError
from matinee.kernels.arrange import interleave
from matinee.kernels.types import Floats, Indices, Mask, Offsets
from matinee.models import ALS, EASE, Content, Model, Transitions, Trending
from matinee.models.picks import Picks, Reasons
from matinee.pipeline.composite import Composite
from matinee.pipeline.efforts import EFFORTS
from matinee.pipeline.members import Members, named, needs_of
from matinee.pipeline.plans import Plan, View
from matinee.pipeline.ranker import Ranker
from matinee.pipeline.stage import Stage
from matinee.pipeline.training import Teacher
from matinee.pipeline.two_stage import TwoStage
from matinee.settings import listed
from matinee.workers import Workers

Shares = Annotated[tuple[Annotated[float, Field(ge=0)], ...], BeforeValidator(listed)]
Counts = Annotated[tuple[Annotated[int, Field(ge=0)], ...], BeforeValidator(listed)]

_CANDIDATES, _SCORED = 50, 100


class Hybrid(Composite):
    models: Members = Field((), description="The models to combine; by default, chosen by what the log has.")

    def needs(self, data: Dataset) -> dict[str, float]:
        return needs_of(self.models or [model for model, _ in self._usual(data)], data)

    def _line_up(self, data: Dataset, per_model: str) -> tuple[list[Model], list[float]]:
        """The members, and the setting `per_model` or its default, which has a number for each."""
        usual = self._usual(data)
        models, numbers = self.models or [model for model, _ in usual], getattr(self, per_model)
        if numbers and (len(numbers) != len(models) or not any(numbers)):
            names = ", ".join(model.name for model in models)
            raise MatineeError(f"{per_model} needs a number for each of {names}, and not all may be zero.")
        members = [model.using(seed=model.seed or self.seed, repeats=self.repeats) for model in models]
        return members, list(numbers or ([] if self.models else [number for _, number in usual]))

    def _usual(self, data: Dataset) -> list[tuple[Model, float]]:
        usual: list[tuple[Model, float]] = [(_collaborative(data), 8), (ALS(), 4)]
        usual += [(Transitions(), 4)] if data.timed else []
        usual += [(Content(), 1)] if data.terms.width else []
        return [*usual, (Trending(), 1)]


def _collaborative(data: Dataset) -> Model:
    return EASE(disliked=0.3, recency=0.9 if data.timed else 1)


class Weighted(Hybrid, TwoStage):
    """The models' scores, standardised among their candidates, and added with given or learned weights."""

    name: ClassVar[str] = "weighted"

    weights: Shares = Field((), description="One for each model; by default they are learned on held-out visits.")

    def _fit(self, data: Dataset, workers: Workers) -> None:
        members, given = self._line_up(data, "weights")
        shares = np.array(given or [1] * len(members), np.float32)
        views = ([View("", _CANDIDATES, share, {})] for share in shares / shares.sum())
        plans = [Plan(name, model, view, {}) for (name, model), view in zip(named(members).items(), views, strict=True)]
        if self.weights:
            self._ranker, self._validation = Ranker.linear(shares / shares.sum()), None
        else:
            teacher = Teacher(data.sample(), plans, self.repeats, self.seed, workers)
            self._ranker, self._validation = teacher.teach(EFFORTS["quick"], lambda linear, *_: linear)
        self._stage = Stage.fit(plans, data, workers)


class _Listed(Hybrid):
    """Each pick is one member's own."""

    _members: list[Model]

    @property
    def parts(self) -> dict[str, Model]:
        return named(self._members)

    def _fit_members(self, members: list[Model], data: Dataset, workers: Workers) -> None:
        self._members = [model.fit(data, workers) for model in workers.track("Fitting the models", members)]

    def _mapped(self, change: Callable[[Model], Model]) -> Self:
        return self.changed(members=list(map(change, self._members)))

    @abstractmethod
    def _authors(self, queries: Queries, picks: Indices) -> Offsets:
        """Which member each pick came from."""

    def reasons(self, queries: Queries, picks: Indices) -> Reasons:
        authors, reasons = self._authors(queries, picks), Reasons.of(queries.history, picks, None, "", "")
        for at in np.unique(authors):
            own = self._members[at].reasons(queries, np.where(authors == at, picks, np.int32(-1)))
            for all_of_them, some in zip(reasons, own, strict=True):
                all_of_them[authors == at] = some[authors == at]
            reasons.sources[authors == at] = list(self.parts)[at]
        return reasons


class Mixed(_Listed):
    """A quota from each model, interleaved without repeats. A longer or shorter list keeps the proportions."""

    name: ClassVar[str] = "mixed"

    quotas: Counts = Field((), description="How many picks each model gets in a round; equally many by default.")

    _quotas: Floats

    def _fit(self, data: Dataset, workers: Workers) -> None:
        members, quotas = self._line_up(data, "quotas")
        self._quotas = np.array(quotas or [1] * len(members), np.float32)
        self._fit_members(members, data, workers)

    def _noted(self, queries: Queries) -> list[tuple[Indices, Indices]]:
        """The lists made for these queries so far, with each pick's member."""
        return queries.once_for(self._quotas, list)

    def _interleaved(self, queries: Queries, n: int, allowed: Mask | None) -> tuple[Indices, Indices]:
        lists = np.stack([member.retrieve(queries, n, allowed).items for member in self._members])
        items, authors = np.full((2, len(queries), n), -1, np.int32)
        interleave(lists, self._quotas, queries.history.width, items, authors)
        return items, authors

    def retrieve(self, queries: Queries, n: int, allowed: Mask | None = None) -> Picks:
        """A score is 1 / the rank."""
        items, authors = self._interleaved(queries, n, allowed)
        self._noted(queries).append((items, authors))
        return Picks(items, np.where(items < 0, np.nan, 1 / np.arange(1, n + 1)).astype(np.float32))

    def _score(self, queries: Queries) -> Floats:
        items, scores, _ = self.retrieve(queries, _SCORED)
        table = np.full((len(queries), queries.history.width), np.nan, np.float32)
        table[np.nonzero(items >= 0)[0], items[items >= 0]] = scores[items >= 0]
        return table

    def _authors(self, queries: Queries, picks: Indices) -> Offsets:
        noted = self._noted(queries) or [self._interleaved(queries, _SCORED, None)]
        items, authors = (np.hstack(column) for column in zip(*noted, strict=True))
        return np.take_along_axis(authors, (items[:, None] == picks[:, :, None]).argmax(axis=2), 1).clip(0)


class Switching(_Listed):
    """For each request, the first model that qualifies. The last one takes whatever is left.

    By `history`, a model qualifies from its `min_history`. By `confidence`, when it has ten unseen items to offer,
    and their scores lie at least `confidence` standard deviations above its mean for that user.
    """

    name: ClassVar[str] = "switching"

    by: Literal["history", "confidence"] = Field("history", description="What decides.")
    min_history: Counts = Field((), description="Events that each model needs; by default 3, then 1 for the others.")
    confidence: float = Field(1.5, ge=0, description="How far a model's best picks must stand out.")

    _needs: list[float]

    def _usual(self, data: Dataset) -> list[tuple[Model, float]]:
        described: list[tuple[Model, float]] = [(Content(), 1)] if data.terms.width else []
        return [(_collaborative(data), 3 if described else 1), *described, (Trending(), 0)]

    def _fit(self, data: Dataset, workers: Workers) -> None:
        members, needs = self._line_up(data, "min_history")
        self._needs = needs or [3, *[1] * (len(members) - 1)]
        self._fit_members(members, data, workers)

    def _choices(self, queries: Queries) -> Offsets:
        def qualifies(at: int) -> Mask:
            if self.by == "history":
                return queries.history.lengths >= self._needs[at]
            table, best = (
                np.nan_to_num(self._members[at].score(queries)),
                self._members[at].retrieve(queries, 10).scores,
            )
            return best.mean(axis=1) - table.mean(axis=1) > self.confidence * table.std(axis=1)

        def compute() -> Offsets:
            return np.argmax([*map(qualifies, range(len(self._members) - 1)), np.ones(len(queries), np.bool_)], axis=0)

        return queries.once_for(self._needs, compute)

    def _shares(self, queries: Queries) -> Iterator[tuple[Model, Offsets, Queries]]:
        choices = self._choices(queries)
        for at in np.unique(choices):
            rows = np.flatnonzero(choices == at)
            yield self._members[at], rows, queries if len(rows) == len(queries) else queries.take(rows)

    def _score(self, queries: Queries) -> Floats:
        table = np.empty((len(queries), queries.history.width), np.float32)
        for member, rows, own in self._shares(queries):
            table[rows] = member.score(own)
        return table

    def retrieve(self, queries: Queries, n: int, allowed: Mask | None = None) -> Picks:
        picks = Picks.blank(len(queries), n)
        for member, rows, own in self._shares(queries):
            picks.items[rows], picks.scores[rows], _ = member.retrieve(own, n, allowed)
        return picks

    def _authors(self, queries: Queries, picks: Indices) -> Offsets:
        return np.broadcast_to(self._choices(queries)[:, None], picks.shape)
