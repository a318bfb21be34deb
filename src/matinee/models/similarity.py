"""Nearest neighbours among the rows of a sparse matrix."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from matinee.kernels import neighbours
from matinee.kernels.neighbours import Columns, Measure
from matinee.kernels.types import Floats, Indices, Sparse, offsets, row_sums
from matinee.workers import Workers

# Cell updates in one block of work: some tens of milliseconds.
BLOCK_COST = 1e8


def sizes(rows: Sparse, jaccard: bool) -> Floats:
    """Each row's total for the Jaccard measure, and its length for the cosine."""
    return rows.row_sums() if jaccard else np.sqrt(row_sums(rows.indptr, np.square(rows.values)))


def measure_for(rows: Sparse, jaccard: bool = False, shrinkage: float = 0, discounts: Floats | None = None) -> Measure:
    discounts = np.ones(rows.height, np.float32) if discounts is None else discounts
    return Measure(jaccard, float(shrinkage), sizes(rows, jaccard), discounts)


def best_per_row(fill: Callable[[Sparse], None], height: int, width: int, k: int) -> Sparse:
    """Let a kernel fill a matrix with at most `k` entries a row."""
    room = height * min(k, width)
    out = Sparse(np.zeros(height + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32), width)
    if room:
        fill(out)
    used = out.indptr[-1]
    return Sparse(out.indptr, out.indices[:used].copy(), out.values[:used].copy(), width)


def nearest(
    rows: Sparse, start: int, own_sizes: Floats, skip: Indices, columns: Columns, measure: Measure, k: int
) -> Sparse:
    """For the rows from `start` on, the `k` most similar rows of the matrix whose `columns` are given."""

    def fill(out: Sparse) -> None:
        neighbours.nearest(rows, start, own_sizes, skip, columns, measure, out)

    return best_per_row(fill, len(skip), columns.sparse.width, k)


def product_blocks(rows: Sparse, transposed: Sparse, workers: Workers) -> list[slice]:
    """Runs of rows for which `rows @ transposed` costs about the same."""
    typical = np.square(transposed.lengths, dtype=np.float64).sum() / max(len(rows.indices), 1)
    return workers.split(offsets(rows.lengths * int(typical) + 5_000), BLOCK_COST)


def nearest_others(rows: Sparse, transposed: Sparse, measure: Measure, k: int, workers: Workers) -> Sparse:
    """Each row's `k` most similar other rows, best first."""
    columns = Columns.of(transposed)

    def work(block: slice) -> Sparse:
        itself = np.arange(block.start, block.stop, dtype=np.int32)
        return nearest(rows, block.start, measure.sizes[block], itself, columns, measure, k)

    return Sparse.stack(workers.map(work, product_blocks(rows, transposed, workers)))
