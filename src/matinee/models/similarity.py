"""Nearest neighbours among the rows or the columns of a sparse matrix."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.shards import Shards
from matinee.kernels import neighbours
from matinee.kernels.neighbours import Columns, Measure
from matinee.kernels.sparse import Sparse, offsets, row_sums
from matinee.kernels.types import Floats, Indices, Offsets
from matinee.models.shortlists import is_wide, picker, product

# Cell updates in one block of work: some tens of milliseconds.
BLOCK_COST = 1e8
# Entries of the shards' partial sums that one job on a cluster holds.
PARTIAL_CELLS = 2e7
_LINKS, _LEAST_LINKS = 10_000_000, 40


def sizes(rows: Sparse, jaccard: bool) -> Floats:
    """Each row's total for the Jaccard measure, and its length for the cosine."""
    return rows.row_sums() if jaccard else np.sqrt(row_sums(rows.indptr, np.square(rows.values)))


def measure_for(
    own_sizes: Floats, jaccard: bool = False, shrinkage: float = 0, discounts: Floats | None = None
) -> Measure:
    return Measure(jaccard, float(shrinkage), own_sizes, np.ones_like(own_sizes) if discounts is None else discounts)


def filled(fill: Callable[[Sparse], None], height: int, width: int, room: int) -> Sparse:
    """Let a kernel fill a matrix with at most `room` entries."""
    out = Sparse.with_room(height, width, room)
    if room:
        fill(out)
    used = out.indptr[-1]
    return Sparse(out.indptr, out.indices[:used].copy(), out.values[:used].copy(), width)


def nearest(rows: Sparse, own_sizes: Floats, skip: Indices, columns: Columns, measure: Measure, k: int) -> Sparse:
    """For each row, the `k` most similar rows of the matrix whose `columns` are given."""

    def fill(out: Sparse) -> None:
        neighbours.nearest(rows, own_sizes, skip, columns, measure, out)

    return filled(fill, len(skip), columns.sparse.width, len(skip) * min(k, columns.sparse.width))


def affordable_links(wanted: int, items: int) -> int:
    """How many links to keep for each item, so that a large catalogue's take little memory."""
    return min(wanted, max(_LEAST_LINKS, _LINKS // max(items, 1)))


def link_needs(data: Dataset, neighbours: int) -> dict[str, float]:
    """The memory for so many links from each used item."""
    return {"lower neighbours": 16.0 * min(neighbours, len(data.items)) * data.used_items}


class Overlaps(NamedTuple):
    """One shard of a matrix, laid out for dot products between its columns."""

    rows: Sparse
    columns: Columns

    @classmethod
    def of(cls, matrix: Sparse) -> Overlaps:
        return cls(matrix.transposed(), Columns.of(matrix))

    @classmethod
    def of_columns(cls, transposed: Sparse) -> Overlaps:
        return cls(transposed, Columns.of(transposed.transposed()))

    def costs(self) -> Offsets:
        """About how many cells each column's products take."""
        typical = np.square(self.columns.sparse.lengths, dtype=np.float64).sum() / max(len(self.rows.indices), 1)
        return self.rows.lengths * int(typical) + 5_000


def gram(parts: Iterable[Overlaps], block: slice, width: int) -> Floats:
    """Some rows of the Gram matrix, summed over the shards."""
    table = np.zeros((block.stop - block.start, width), np.float32)
    for rows, columns in parts:
        neighbours.gram_rows(rows.between(block), columns, table)
    return table


def gram_blocks(overlaps: Shards[Overlaps]) -> list[slice]:
    """A job on a cluster visits every shard, so it is made as long as the memory for its partial sums allows."""
    costs = overlaps.total(Overlaps.costs)
    if len(overlaps) == 1:
        return overlaps.workers.split(offsets(costs), BLOCK_COST)
    return overlaps.workers.split(offsets(costs if is_wide(len(costs)) else 0 * costs + 4 * len(costs)), PARTIAL_CELLS)


def nearest_columns(
    matrix: Shards[Sparse], k: int, jaccard: bool = False, shrinkage: float = 0, discounts: Floats | None = None
) -> Sparse:
    """Each column's `k` most similar other columns, best first."""
    overlaps, whole = matrix.map(Overlaps.of), len(matrix) == 1
    totals = overlaps.total(lambda part: sizes(part.rows, jaccard) ** (1 if jaccard else 2))
    measure = measure_for(totals if jaccard else np.sqrt(totals), jaccard, shrinkage, discounts)

    def work(parts: Iterable[Overlaps], block: slice) -> Sparse:
        if whole:
            rows, columns = next(iter(parts))
            rows = rows.between(block)
        else:
            rows, columns = _partial_sums(parts, block, len(totals))
        itself = np.arange(block.start, block.stop, dtype=np.int32)
        return nearest(rows, measure.sizes[block], itself, columns, measure, k)

    return Sparse.stack(list(overlaps.across(work, gram_blocks(overlaps))))


def _partial_sums(parts: Iterable[Overlaps], block: slice, width: int) -> Overlaps:
    """The shards' shares of some dot products, as two matrices whose product is their sum."""
    if is_wide(width):
        shares = [product(rows.between(block), columns.sparse) for rows, columns in parts]
    else:
        shares = [Sparse.from_dense(gram(parts, block, width))]
    return Overlaps(picker(len(shares), block.stop - block.start), Columns.of(Sparse.stack(shares)))
