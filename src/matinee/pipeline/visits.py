"""Held-out visits as the ranker meets them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from matinee.kernels.candidates import MISSING
from matinee.kernels.sparse import Sparse, offsets, row_sums
from matinee.kernels.types import Floats, Indices, Mask
from matinee.pipeline.ranker import Examples, Ranker
from matinee.validation.measures import K, ndcg


class Visits(NamedTuple):
    """Visits with their candidates, the candidates' features, what was wanted, and by whom."""

    pool: Sparse
    features: Floats
    wanted: Sparse
    users: Indices

    @classmethod
    def join(cls, parts: list[Visits]) -> Visits:
        pools, features, wanted, users = zip(*parts, strict=True)
        return cls(Sparse.stack(list(pools)), np.hstack(features), Sparse.stack(list(wanted)), np.concatenate(users))

    @property
    def hits(self) -> Mask:
        return self.wanted.holds(self.pool.rows, self.pool.indices)

    def proposed_by(self, sources: Mask) -> Mask:
        """Which candidates at least one of these sources proposed."""
        return self.pool.values.view(np.uint32) & np.uint32((1 << np.flatnonzero(sources)).sum()) > 0

    def only(self, candidates: Mask) -> Visits:
        return self._replace(pool=self.pool.keep(candidates), features=self.features.compress(candidates, axis=1))

    def examples(self, among: Mask | bool = True) -> Examples:
        """The visits that have a hit among their candidates. No order is better than another for the rest."""
        hits = self.hits
        useful = (np.bincount(self.pool.rows, hits, self.pool.height) > 0) & among
        kept = np.repeat(useful, self.pool.lengths)
        features = self.features if kept.all() else self.features.compress(kept, axis=1)
        return Examples(offsets(self.pool.lengths[useful]), features, hits[kept])

    def quality(self, ranker: Ranker) -> float:
        return float(ndcg(ranker.order(self.pool, self.features, K)[0].items, self.wanted).mean())


def deaf_to(examples: Examples, source: int, count: int) -> Floats:
    """The features as they would be if one of `count` sources found all of a visit's candidates alike."""
    features, lengths = examples.features.copy(), np.diff(examples.indptr)
    known = (features[count + source] > MISSING).astype(np.float32)
    totals, counts = (row_sums(examples.indptr, each) for each in (features[count + source] * known, known))
    features[source] = 0
    features[count + source] = np.repeat(np.where(counts, totals / np.maximum(counts, 1), MISSING), lengths)
    return features
