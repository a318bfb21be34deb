"""The default model."""

from __future__ import annotations

from functools import partial
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Pairs, Queries
from matinee.kernels.types import Floats, Indices, Mask, Sparse
from matinee.models.base import Model
from matinee.models.picks import Picks
from matinee.pipeline import reasons
from matinee.pipeline.ranker import Ranker, boost, deepen
from matinee.pipeline.sources import RATINGS, line_up
from matinee.pipeline.stage import Stage
from matinee.pipeline.training import Teacher, Validation
from matinee.workers import Workers

# About how many held-out visits the ranker learns from, and the most trees that it may have.
_EFFORTS = {"quick": (5_000, 80), "standard": (20_000, 250), "best": (60_000, 600)}

# How much each source has to say about which items are alike.
_LIKENESS = {"als": 1.0, "item-knn": 1.0, "content": 0.5}


class Auto(Model):
    """Several sources propose candidates, and a learned ranker orders them.

    The sources are chosen by what the log has. The ranker learns from held-out parts of the log, after
    which the sources are fitted on all of it.
    """

    name: ClassVar[str] = "auto"

    effort: Literal["quick", "standard", "best"] = Field(
        "standard", description="quick has no networks; best adds the sequence and graph models, and tunes."
    )
    ranker: Literal["lightgbm", "wide-deep"] = Field("lightgbm", description="What orders the candidates.")

    _stage: Stage
    _ranker: Ranker
    _validation: Validation | None

    @property
    def validation(self) -> Validation | None:
        """Quality on held-out visits, or None if the log was too small to measure it."""
        return self._validation

    def _fit(self, data: Dataset, workers: Workers) -> None:
        plans = line_up(data, self.effort, self.ranker, self.repeats, self.seed)
        teacher, (visits, trees) = Teacher(data, plans, self.repeats, self.seed, workers), _EFFORTS[self.effort]
        correct = deepen if self.ranker == "wide-deep" else partial(boost, rounds=trees)
        self._ranker, self._validation = teacher.teach(visits, correct)
        self._stage = Stage.fit(teacher.plans, data, workers)

    @property
    def parts(self) -> dict[str, Model]:
        return dict(self._stage.sources)

    def batch_size(self, width: int) -> int:
        return self._stage.batch_size(width)

    def score(self, queries: Queries, candidates: Indices | None = None) -> Floats:
        """Without `candidates`, there is an opinion only on the items that some source proposes."""
        if candidates is None:
            return self._score(queries)
        stage, real = self._stage, candidates >= 0
        tables = stage.tables(queries)
        pool = stage.propose(tables.copy(), queries, None, self.repeats)
        rows = np.arange(len(queries) + 1) * candidates.shape[1]
        items = Sparse(rows, candidates.astype(np.int32).ravel(), np.ones(candidates.size, np.float32), pool.width)
        scores = np.full(candidates.shape, np.nan, np.float32)
        scores[real] = self._ranker.score(stage.features(tables, queries, pool, items.keep(real.ravel())).values)
        return scores

    def _score(self, queries: Queries) -> Floats:
        tables = self._stage.tables(queries)
        pool = self._stage.propose(tables, queries, None, self.repeats)
        scores = np.full(tables.shape[1:], np.nan, np.float32)
        scores[pool.rows, pool.indices] = self._ranker.score(self._stage.features(tables, queries, pool, pool).values)
        return scores

    def retrieve(self, queries: Queries, n: int, allowed: Mask | None = None, explain: bool = False) -> Picks:
        stage, ranker = self._stage, self._ranker
        tables = stage.tables(queries)
        pool = stage.propose(tables, queries, allowed, self.repeats)

        def ranked(items: Sparse) -> Picks:
            features = stage.features(tables, queries, pool, items)
            picks, columns = ranker.order(items, features.values, n)
            if not explain:
                return picks
            return picks._replace(reasons=reasons.explain(stage, ranker, queries, features, picks.items, columns))

        picks = ranked(pool)
        # Deeper candidates come after the usual ones, so a long list begins as a short one does.
        return picks if picks.full else picks.topped_up(ranked(stage.propose(tables, queries, None, True, depth=n)))

    @property
    def predicts(self) -> bool:
        return RATINGS in self.parts

    def _predict(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        return self.parts[RATINGS]._predict(queries, pairs, workers)

    def similarity(self, items: Indices, width: int) -> Floats:
        """The sources' own similarities, each scaled to its best, added up."""
        total = np.zeros((len(items), width), np.float32)
        for name, model in self._stage.sources:
            if name in _LIKENESS:
                likeness = np.fmax(model.similarity(items, width), 0)
                likeness[np.arange(len(items)), items] = 0
                total += likeness * (_LIKENESS[name] / np.maximum(likeness.max(axis=1, keepdims=True), 1e-3))
        return np.where(total > 0, total, np.float32(np.nan))
