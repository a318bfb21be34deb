"""The default model."""

from __future__ import annotations

from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.pipeline.ranker import Ranker, boost, deepen
from matinee.pipeline.sources import for_a_new_site, line_up
from matinee.pipeline.stage import Stage
from matinee.pipeline.training import Teacher
from matinee.pipeline.two_stage import TwoStage
from matinee.workers import Workers

# About how many held-out visits the ranker learns from, and the most trees that it may have.
_EFFORTS = {"quick": (5_000, 80), "standard": (20_000, 250), "best": (60_000, 600)}

# How much each source has to say about which items are alike.
_LIKENESS = {"als": 1.0, "item-knn": 1.0, "two-tower": 1.0, "content": 0.5}


class Auto(TwoStage):
    """Several sources propose candidates, and a learned ranker orders them.

    The sources are chosen by what the log has. The ranker learns from held-out parts of the log, after
    which the sources are fitted on all of it.
    """

    name: ClassVar[str] = "auto"

    effort: Literal["quick", "standard", "best"] = Field(
        "standard", description="quick has no networks; best adds the sequence and graph models, and tunes."
    )
    ranker: Literal["lightgbm", "wide-deep"] = Field("lightgbm", description="What orders the candidates.")

    def _fit(self, data: Dataset, workers: Workers) -> None:
        if not len(data.events.items):
            plans = for_a_new_site(data, self.repeats)
            self._ranker, self._validation = Ranker.linear(np.array([plan.views[0].prior for plan in plans])), None
            self._stage = Stage.fit(plans, data, workers)
            return
        plans = line_up(data, self.effort, self.ranker, self.repeats, self.seed)
        teacher, (visits, trees) = Teacher(data, plans, self.repeats, self.seed, workers), _EFFORTS[self.effort]
        correct = deepen if self.ranker == "wide-deep" else partial(boost, rounds=trees)
        self._ranker, self._validation = teacher.teach(visits, correct)
        self._stage = Stage.fit(teacher.plans, data, workers)

    def _likeness(self) -> dict[str, float]:
        return {name: weight for name, weight in _LIKENESS.items() if name in self.parts}
