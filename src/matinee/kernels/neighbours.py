"""Dot products between the rows of a sparse matrix, and each row's most similar others."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from matinee.kernels import bits
from matinee.kernels.sparse import Sparse
from matinee.kernels.topk import select
from matinee.kernels.types import Floats, Indices, Offsets, helper, kernel, unsigned

# Adding a row of bits beats scattering its entries once they fill this share of it.
_FULL_SHARE = 1 / 80
_FAINT = np.float32(1e-7)


class Columns(NamedTuple):
    """A matrix's transpose. In a 0/1 matrix, full columns are also held as bits."""

    sparse: Sparse
    slot: Indices
    packed: bits.Words

    @classmethod
    def of(cls, transposed: Sparse) -> Columns:
        binary = bool((transposed.values == 1).all())
        full = np.flatnonzero((transposed.lengths > transposed.width * _FULL_SHARE) & binary)
        slot = np.full(transposed.height, -1, np.int32)
        slot[full] = np.arange(len(full))
        return cls(transposed, slot, bits.pack(transposed, full))


class Measure(NamedTuple):
    """How a dot product becomes a similarity. `sizes` are each row's norm, or for Jaccard its count."""

    jaccard: bool
    shrinkage: float
    sizes: Floats
    discounts: Floats


@helper
def _add_dots(rows: Sparse, row: int, columns: Columns, slots: Indices, dots: Floats) -> int:
    """Add one row's dot product with every row of the matrix to `dots`. Returns the cells it went through."""
    indptr, indices, values, _ = columns.sparse
    held = cells = np.int64(0)
    for entry in range(rows.indptr[row], rows.indptr[row + 1]):
        column, weight = rows.indices[entry], rows.values[entry]
        if weight == 1 and columns.slot[column] >= 0:
            slots[held] = columns.slot[column]
            held += 1
            cells += len(dots)
        elif weight != 0:
            cells += indptr[column + 1] - indptr[column]
            for cell in range(unsigned(indptr[column]), unsigned(indptr[column + 1])):
                dots[unsigned(indices[cell])] += weight * values[cell]
    bits.add_rows(columns.packed, slots, held, dots)
    return cells


@kernel
def gram_rows(rows: Sparse, columns: Columns, out: Floats) -> None:
    """Add the dot products of `rows` with every row of the matrix to `out`."""
    slots = np.empty(len(columns.packed) + 8, np.int32)
    for row in range(len(out)):
        _add_dots(rows, row, columns, slots, out[row])


@helper
def _similarity(dot: float, own: float, other: float, jaccard: bool, shrinkage: float) -> float:
    value = dot / ((own + other - dot if jaccard else own * other) + shrinkage)
    return value if dot > 0 else np.float32(np.nan)


@kernel
def nearest(rows: Sparse, sizes: Floats, skip: Indices, columns: Columns, measure: Measure, out: Sparse) -> None:
    """For each of `rows`, the matrix's most similar rows other than `skip`, best first.

    `out` has room for the same number of neighbours in each row, and its `indptr` is rewritten.
    """
    jaccard, shrinkage = measure.jaccard, np.float32(measure.shrinkage)
    others, discounts = measure.sizes, measure.discounts
    indptr, indices, _, width = columns.sparse
    room = len(out.indices) // len(sizes)
    slots = np.empty(len(columns.packed) + 8, np.int32)
    dots, values, touched = np.zeros(width, np.float32), np.empty(width, np.float32), np.empty(width, np.int32)
    for row in range(len(sizes)):
        own, first = sizes[row], out.indptr[row]
        items, scores = out.indices[first : first + room], out.values[first : first + room]
        cells = _add_dots(rows, row, columns, slots, dots)
        if skip[row] >= 0:
            dots[skip[row]] = 0
        if 8 * cells >= width:
            for other in range(width):
                values[other] = _similarity(dots[other], own, others[other], jaccard, shrinkage) * discounts[other]
                dots[other] = 0
            found = select(values, items, scores)
        else:
            # Few rows overlap this one, so visit only those: the cost must not grow with the catalogue.
            held = 0
            for entry in range(rows.indptr[row], rows.indptr[row + 1]):
                column = rows.indices[entry]
                for cell in range(indptr[column], indptr[column + 1] if rows.values[entry] != 0 else 0):
                    other = indices[cell]
                    if dots[other] != 0:
                        value = _similarity(dots[other], own, others[other], jaccard, shrinkage)
                        touched[held], values[held], dots[other] = other, value * discounts[other], 0
                        held += 1
            found = select(values[:held], items, scores)
            for slot in range(found):
                items[slot] = touched[items[slot]]
        out.indptr[row + 1] = first + found


@kernel
def focus_votes(own: Sparse, starts: Offsets, votes: Sparse, decay: float) -> None:
    """Multiply each vote by the cube of its nearness to the items that its neighbour shares with the query.

    Query q's neighbours are the rows starts[q]:starts[q + 1] of `votes`, each in time order. A shared item adds its
    weight in `own` to the nearness of every vote, times `decay` for each step between them.
    """
    indptr, items, values, width = votes
    weights, before, step = np.zeros(width, np.float32), np.empty(len(items), np.float32), np.float32(decay)
    for query in range(len(starts) - 1):
        entries = range(own.indptr[query], own.indptr[query + 1])
        for entry in entries:
            weights[own.indices[entry]] = max(own.values[entry], 0)
        for row in range(starts[query], starts[query + 1]):
            # The small addend keeps the sums and their cubes from turning subnormal, and slow.
            nearness = np.float32(0)
            for cell in range(indptr[row], indptr[row + 1]):
                nearness = before[unsigned(cell)] = nearness * step + (
                    weights[unsigned(items[unsigned(cell)])] + _FAINT
                )
            nearness = np.float32(0)
            for cell in range(indptr[row + 1] - 1, indptr[row] - 1, -1):
                total = before[unsigned(cell)] + nearness * step
                nearness = nearness * step + (weights[unsigned(items[unsigned(cell)])] + _FAINT)
                values[unsigned(cell)] *= total * total * total
        for entry in entries:
            weights[own.indices[entry]] = 0
