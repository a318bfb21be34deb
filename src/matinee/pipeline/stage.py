"""The first stage: fitted sources propose candidates, and each candidate is described to the ranker."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels import candidates, topk
from matinee.kernels.types import Floats, Indices, Mask, Sparse
from matinee.models.base import BATCH_CELLS
from matinee.pipeline import context
from matinee.pipeline.context import Context
from matinee.pipeline.sources import Plan, Source
from matinee.workers import Workers


class Features(NamedTuple):
    """`values` is features by candidates. `means` is each source's mean over each query's pool."""

    values: Floats
    means: Floats


class Stage(NamedTuple):
    """The features are each source's standardised score, then each one's raw score, then the context."""

    sources: list[Source]
    quotas: Indices
    context: Context

    @classmethod
    def fit(cls, plans: list[Plan], data: Dataset, workers: Workers) -> Stage:
        sources = [source for plan in workers.track("Fitting the sources", plans) for source in plan.fit(data, workers)]
        quotas = np.array([view.quota for plan in plans for view in plan.views], np.int32)
        return cls(sources, quotas, Context.of(data))

    def batch_size(self, width: int) -> int:
        return max(1, min(64, 2 * BATCH_CELLS // (width * len(self.sources))))

    def tables(self, queries: Queries) -> Floats:
        """Every source's scores: sources by queries by items."""
        tables = np.empty((len(self.sources), len(queries), queries.history.width), np.float32)
        for at, source in enumerate(self.sources):
            tables[at] = source.model.score(queries)
        return tables

    def propose(self, tables: Floats, queries: Queries, allowed: Mask | None, repeats: bool, depth: int = 0) -> Sparse:
        """Queries by their candidates: at least `depth` from each source. Values have a bit for each proposer."""
        history, barred = queries.history, np.zeros(tables.shape[1:], np.float32)
        if not repeats:
            topk.hide(barred, history.indptr, history.items)
        if allowed is not None:
            barred[:, ~allowed] = np.nan
        quotas = np.maximum(self.quotas, depth)
        room = len(queries) * min(int(quotas.sum()), history.width)
        proposers: Any = np.empty(room, np.uint32)
        pool = Sparse(np.zeros(len(queries) + 1, np.int64), np.empty(room, np.int32), proposers, 0)
        candidates.propose(tables, quotas, barred, pool)
        size = pool.indptr[-1]
        return Sparse(pool.indptr, pool.indices[:size], pool.values[:size], history.width)

    def features(self, tables: Floats, queries: Queries, pool: Sparse, items: Sparse) -> Features:
        """For the entries of `items`. Scores are standardised within `pool`, whatever `items` holds."""
        count = len(self.sources)
        values = np.empty((2 * count + len(context.NAMES), len(items.indices)), np.float32)
        means = candidates.describe(
            tables, pool, items.indptr, items.indices, values[count : 2 * count], values[:count]
        )
        self.context.describe(queries, items.indptr, items.indices, values[2 * count :])
        return Features(values, means)
