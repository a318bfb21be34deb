"""The default model."""

from __future__ import annotations

from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.models.base import FEWER_EVENTS, FEWER_ITEMS
from matinee.models.shortlists import is_wide
from matinee.pipeline.efforts import EFFORTS
from matinee.pipeline.members import needs_of
from matinee.pipeline.plans import Plan
from matinee.pipeline.ranker import Ranker, boost, deepen
from matinee.pipeline.sources import enlarged, for_a_new_site, line_up
from matinee.pipeline.stage import Stage
from matinee.pipeline.training import Teacher
from matinee.pipeline.two_stage import TwoStage
from matinee.workers import Workers

# How much each source has to say about which items are alike.
_LIKENESS = {"als": 1.0, "item-knn": 1.0, "two-tower": 1.0, "content": 0.5}
_WIDE_LIKENESS = {"item-knn": 1.0, "transitions both ways": 0.5, "ease": 0.5, "content": 0.5}


class Auto(TwoStage):
    """Several sources propose candidates, and a learned ranker orders them.

    The sources are chosen by what the log has. The ranker learns from held-out parts of the log, after
    which the sources are fitted on all of it. Of a long log, the ranker needs only a sample of the users.
    """

    name: ClassVar[str] = "auto"

    effort: Literal["quick", "standard", "best"] = Field(
        "standard", description="quick has no networks; best adds sequence and graph models, and averages rankers."
    )
    ranker: Literal["lightgbm", "wide-deep"] = Field("lightgbm", description="What orders the candidates.")

    def needs(self, data: Dataset) -> dict[str, float]:
        if not data.size:
            return {}
        needs = needs_of((plan.model for plan in self._plans(data)), data)
        return {FEWER_EVENTS: needs.pop(FEWER_EVENTS), FEWER_ITEMS: sum(needs.values())}

    def _plans(self, data: Dataset) -> list[Plan]:
        return line_up(data, self.effort, self.ranker, self.repeats, self.seed)

    def _fit(self, data: Dataset, workers: Workers) -> None:
        if not data.size:
            plans = for_a_new_site(data, self.repeats)
            self._ranker, self._validation = Ranker.linear(np.array([plan.views[0].prior for plan in plans])), None
            self._stage = Stage.fit(plans, data, workers)
            return
        sample, effort = data.sample(), EFFORTS[self.effort]
        teacher = Teacher(sample, self._plans(sample), self.repeats, self.seed, workers)
        correct = deepen if self.ranker == "wide-deep" else partial(boost, rounds=effort.trees)
        self._ranker, self._validation = teacher.teach(effort, correct)
        self._stage = Stage.fit(enlarged(teacher.plans, sample, data), data, workers)

    def _likeness(self) -> dict[str, float]:
        weights = _WIDE_LIKENESS if is_wide(self._width) else _LIKENESS
        return {name: weight for name, weight in weights.items() if name in self.parts}
