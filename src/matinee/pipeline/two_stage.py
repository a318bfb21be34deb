"""Sources propose, and a ranker orders."""

from __future__ import annotations

from collections.abc import Callable
from typing import Self

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.sparse import Sparse, offsets
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models import Model
from matinee.models.picks import Picks, Reasons
from matinee.pipeline import context, reasons
from matinee.pipeline.composite import Composite
from matinee.pipeline.ranker import Ranker
from matinee.pipeline.stage import Features, Stage
from matinee.pipeline.training import Validation


class TwoStage(Composite):
    """Scores are standardised among the usual candidates, so an item has the same score under any filter."""

    _stage: Stage
    _ranker: Ranker
    _validation: Validation | None

    @property
    def validation(self) -> Validation | None:
        """Quality on held-out visits, or None if it was not measured."""
        return self._validation

    @property
    def parts(self) -> dict[str, Model]:
        return dict(self._stage.sources)

    def _mapped(self, change: Callable[[Model], Model]) -> Self:
        sources = [source._replace(model=change(source.model)) for source in self._stage.sources]
        return self.changed(stage=self._stage._replace(sources=sources))

    def extended(self, data: Dataset) -> Model:
        other = super().extended(data)
        return other.changed(stage=other.learned["stage"]._replace(context=self._stage.context.extended(data)))

    def batch_size(self, width: int) -> int:
        return self._stage.batch_size(width)

    def _pool(self, queries: Queries) -> Sparse:
        return queries.once_for(self._stage, lambda: self._stage.propose(queries))

    def _features(self, queries: Queries, items: Sparse) -> Features:
        return self._stage.features(queries, self._pool(queries), items)

    def _described(self, queries: Queries, candidates: Indices) -> tuple[Features, Indices]:
        """The features of rows of candidates, and each candidate's column among them."""
        real = candidates >= 0
        items = Sparse(offsets(real.sum(axis=1)), candidates[real].astype(np.int32), np.empty(0, np.float32), 0)
        return self._features(queries, items), (np.cumsum(real, dtype=np.int32) - 1).reshape(real.shape)

    def score(self, queries: Queries, candidates: Indices | None = None) -> Floats:
        """Without `candidates`, there is an opinion only on the items that some source proposes."""
        if candidates is None:
            return self._score(queries)
        scores = np.full(candidates.shape, np.nan, np.float32)
        scores[candidates >= 0] = self._ranker.score(self._described(queries, candidates)[0].values)
        return scores

    def _score(self, queries: Queries) -> Floats:
        pool, scores = self._pool(queries), np.full((len(queries), queries.history.width), np.nan, np.float32)
        scores[pool.rows, pool.indices] = self._ranker.score(self._features(queries, pool).values)
        return scores

    def retrieve(self, queries: Queries, n: int, allowed: Mask | None = None) -> Picks:
        def ranked(items: Sparse) -> Picks:
            return self._ranker.order(items, self._features(queries, items).values, n)[0]

        picks = ranked(self._pool(queries) if allowed is None else self._stage.propose(queries, allowed))
        # Deeper candidates come after the usual ones, so a long list begins as a short one does.
        return picks if picks.full else picks.topped_up(ranked(self._stage.propose(queries, allowed, n)))

    def reasons(self, queries: Queries, picks: Indices) -> Reasons:
        features, columns = self._described(queries, picks)
        return reasons.explain(self._stage, self._ranker, queries, features, picks, columns)

    def recalls(self, queries: Queries, wanted: Sparse) -> dict[str, int]:
        """How many of the `wanted` items each source proposes, and all of them together."""
        pool = self._pool(queries)
        proposers = pool.values[wanted.holds(pool.rows, pool.indices)].view(np.uint32)
        each = {name: int(np.count_nonzero(proposers & np.uint32(1 << at))) for at, name in enumerate(self.parts)}
        return each | {"all together": len(proposers)}

    def importances(self, queries: Queries) -> dict[str, float]:
        """How far the candidates' scores move, on average, when a source's features or another are shuffled."""
        pool, count = self._pool(queries), len(self.parts)
        features, rng = self._features(queries, pool).values, np.random.default_rng(0)
        groups = {name: [at, count + at] for at, name in enumerate(self.parts)}
        groups |= {name: [2 * count + at] for at, name in enumerate(context.NAMES)}
        scores, found = self._ranker.score(features), {}
        for name, rows in groups.items():
            shuffled = features.copy()
            shuffled[rows] = features[rows][:, rng.permutation(features.shape[1])]
            found[name] = float(np.abs(self._ranker.score(shuffled) - scores).sum() / max(len(scores), 1))
        return found

    def testimony(self, query: Queries, item: int, allowed: Mask | None) -> list[tuple[str, bool, float]]:
        """For each source: did it propose the item, and how far would its score fall without that source's?"""
        pool = self._stage.propose(query, allowed)
        proposers = int(pool.values[pool.indices == item].sum())
        lifts = reasons.lifts_of(self._ranker, *self._described(query, np.array([[item]], np.int32)))[:, 0, 0]
        lifts = np.where(np.isfinite(lifts), lifts, 0)
        return [(name, bool(proposers >> at & 1), float(lifts[at])) for at, name in enumerate(self.parts)]
