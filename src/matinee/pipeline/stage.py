"""The first stage: fitted sources propose candidates, and each candidate is described to the ranker."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels import candidates, topk
from matinee.kernels.shortlists import look_up
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models.base import BATCH_CELLS
from matinee.models.shortlists import is_wide
from matinee.pipeline import context
from matinee.pipeline.context import Context
from matinee.pipeline.plans import Plan, Source
from matinee.workers import Workers


class Features(NamedTuple):
    """`values` is features by candidates. `means` is each source's mean over each query's pool."""

    values: Floats
    means: Floats


class Stage(NamedTuple):
    """The features are each source's standardised score, then each one's raw score, then the context.

    Each source scores every item, unless the catalogue is wide: then it lists its best, and scores only the pool.
    """

    sources: list[Source]
    quotas: Indices
    context: Context

    @classmethod
    def fit(cls, plans: list[Plan], data: Dataset, workers: Workers) -> Stage:
        sources = [source for plan in workers.track("Fitting the sources", plans) for source in plan.fit(data, workers)]
        quotas = np.array([view.quota for plan in plans for view in plan.views], np.int32)
        return cls(sources, quotas, Context.of(data))

    def batch_size(self, width: int) -> int:
        if is_wide(width):
            return min(16, *(source.model.batch_size(width) for source in self.sources))
        return max(1, min(64, 2 * BATCH_CELLS // (width * len(self.sources))))

    def _tables(self, queries: Queries, items: Indices | None = None) -> Floats:
        """Every source's scores: sources by queries by all items, or by each query's row of `items`."""
        width = queries.history.width if items is None else items.shape[1]
        tables = np.empty((len(self.sources), len(queries), width), np.float32)
        for at, source in enumerate(self.sources):
            tables[at] = source.model.score(queries, items)
        return tables

    def _whole_tables(self, queries: Queries) -> Floats:
        return queries.once_for(self, lambda: self._tables(queries), "tables")

    def propose(self, queries: Queries, allowed: Mask | None = None, depth: int = 0) -> Sparse:
        """Queries by their candidates: at least `depth` from each source. Values have a bit for each proposer."""
        history, quotas = queries.history, np.maximum(self.quotas, depth)
        if is_wide(history.width):
            return self._retrieved(queries, allowed, quotas * (self.quotas > 0))
        barred = np.zeros((len(queries), history.width), np.float32)
        if not self.sources[0].model.repeating(queries):
            topk.hide(barred, history.indptr, history.items)
        if allowed is not None:
            barred[:, ~allowed] = np.nan
        pool = Sparse.with_room(len(queries), history.width, len(queries) * min(int(quotas.sum()), history.width))
        pool = pool._replace(values=pool.values.view(np.uint32))
        candidates.propose(self._whole_tables(queries), quotas, barred, pool)
        return pool.between(slice(0, pool.height))

    def _retrieved(self, queries: Queries, allowed: Mask | None, quotas: Indices) -> Sparse:
        width, asked = queries.history.width, np.flatnonzero(quotas)
        items = np.hstack([self.sources[at].model.retrieve(queries, int(quotas[at]), allowed).items for at in asked])
        rows, slots = found = np.nonzero(items >= 0)
        cells, places = np.unique(rows * width + items[found], return_inverse=True)
        proposers: Any = np.bincount(places, np.repeat(2.0**asked, quotas[asked])[slots]).astype(np.uint32)
        indptr = cells.searchsorted(np.arange(len(queries) + 1) * width)
        return Sparse(indptr, (cells % width).astype(np.int32), proposers, width)

    def features(self, queries: Queries, pool: Sparse, items: Sparse) -> Features:
        """For the entries of `items`. Scores are standardised within `pool`, whatever `items` holds."""
        count = len(self.sources)
        values = np.empty((2 * count + len(context.NAMES), len(items.indices)), np.float32)
        self.context.describe(queries, items.indptr, items.indices, values[2 * count :])
        if is_wide(queries.history.width):
            tables, pool, columns = self._some_tables(queries, pool, items)
        else:
            tables, columns = self._whole_tables(queries), items.indices
        means = candidates.describe(tables, pool, items.indptr, columns, values[count : 2 * count], values[:count])
        return Features(values, means)

    def _some_tables(self, queries: Queries, pool: Sparse, items: Sparse) -> tuple[Floats, Sparse, Indices]:
        """Tables with just the columns that `pool` and `items` need, and those two in terms of them."""
        padded, places = _padded(pool)
        tables = queries.once_for(pool, lambda: self._tables(queries, padded))
        within = look_up(pool.with_values(places), items.indptr, items.indices)
        if not np.isnan(within).any():
            return tables, pool._replace(indices=places), within.astype(np.int32)
        others, columns = _padded(items)
        tables = np.concatenate([tables, self._tables(queries, others)], axis=2)
        return tables, pool._replace(indices=places), columns + padded.shape[1]


def _padded(matrix: Sparse) -> tuple[Indices, Indices]:
    """Each row's columns as a row of a table, padded with -1, and each entry's place in its row."""
    real = np.arange(matrix.lengths.max(initial=1)) < matrix.lengths[:, None]
    table = np.full(real.shape, -1, np.int32)
    table[real] = matrix.indices
    return table, np.nonzero(real)[1].astype(np.int32)
