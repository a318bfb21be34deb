"""Dot products between the rows of a sparse matrix, and each row's most similar others."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from matinee.kernels.topk import select
from matinee.kernels.types import Floats, Indices, Sparse, kernel, unsigned

# Adding a byte per column beats scattering once a row fills this share of its width.
_DENSE_SHARE = 1 / 20


class Columns(NamedTuple):
    """A matrix's transpose. In a 0/1 matrix, full columns are also held as bytes, to be added 32 at a time."""

    sparse: Sparse
    slot: Indices
    dense: NDArray[np.uint8]

    @classmethod
    def of(cls, transposed: Sparse) -> Columns:
        binary = bool((transposed.values == 1).all())
        full = np.flatnonzero((transposed.lengths > transposed.width * _DENSE_SHARE) & binary)
        slot = np.full(transposed.height, -1, np.int32)
        slot[full] = np.arange(len(full))
        dense = np.zeros((len(full), transposed.width), np.uint8)
        _fill_bytes(transposed, slot, dense)
        return cls(transposed, slot, dense)


class Measure(NamedTuple):
    """How a dot product becomes a similarity. `sizes` are each row's norm, or for Jaccard its count."""

    jaccard: bool
    shrinkage: float
    sizes: Floats
    discounts: Floats


@kernel
def _fill_bytes(matrix: Sparse, slot: Indices, dense: NDArray[np.uint8]) -> None:
    for row in range(len(slot)):
        if slot[row] >= 0:
            for cell in range(unsigned(matrix.indptr[row]), unsigned(matrix.indptr[row + 1])):
                dense[slot[row], unsigned(matrix.indices[cell])] = 1


@kernel
def _add_bytes(dense: NDArray[np.uint8], slots: Indices, counts: NDArray[np.uint8], dots: Floats) -> None:
    for first in range(0, len(slots), 252):  # A byte counts to 255.
        stop = min(first + 252, len(slots))
        grouped = stop - (stop - first) % 4
        for at in range(first, grouped, 4):
            a, b, c, d = dense[slots[at]], dense[slots[at + 1]], dense[slots[at + 2]], dense[slots[at + 3]]
            for other in range(len(counts)):
                counts[other] += a[other] + b[other] + c[other] + d[other]
        for at in range(grouped, stop):
            a = dense[slots[at]]
            for other in range(len(counts)):
                counts[other] += a[other]
        for other in range(len(counts)):
            dots[other] += np.float32(counts[other])
            counts[other] = 0


@kernel
def _add_dots(rows: Sparse, row: int, columns: Columns, slots: Indices, counts: NDArray[np.uint8], dots: Floats) -> int:
    """Add one row's dot product with every row of the matrix to `dots`. Returns the cells it went through."""
    indptr, indices, values, _ = columns.sparse
    held = cells = 0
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
    _add_bytes(columns.dense, slots[:held], counts, dots)
    return cells


@kernel
def gram_rows(rows: Sparse, start: int, columns: Columns, out: Floats) -> None:
    """Add the dot products of the rows from `start` on with every row of the matrix to `out`."""
    slots, counts = np.empty(len(columns.dense), np.int32), np.zeros(out.shape[1], np.uint8)
    for row in range(len(out)):
        _add_dots(rows, start + row, columns, slots, counts, out[row])


@kernel
def _similarity(dot: float, own: float, other: float, jaccard: bool, shrinkage: float) -> float:
    value = dot / ((own + other - dot if jaccard else own * other) + shrinkage)
    return value if dot > 0 else np.float32(np.nan)  # type: ignore[return-value]


@kernel
def nearest(
    rows: Sparse, start: int, sizes: Floats, skip: Indices, columns: Columns, measure: Measure, out: Sparse
) -> None:
    """For the rows from `start` on, the matrix's most similar rows other than `skip`, best first.

    `out` has room for the same number of neighbours in each row, and its `indptr` is rewritten.
    """
    jaccard, shrinkage = measure.jaccard, np.float32(measure.shrinkage)
    others, discounts = measure.sizes, measure.discounts
    indptr, indices, _, width = columns.sparse
    room = len(out.indices) // len(sizes)
    slots, counts = np.empty(len(columns.dense), np.int32), np.zeros(width, np.uint8)
    dots, values, touched = np.zeros(width, np.float32), np.empty(width, np.float32), np.empty(width, np.int32)
    for at in range(len(sizes)):
        row, own, first = start + at, sizes[at], out.indptr[at]
        items, scores = out.indices[first : first + room], out.values[first : first + room]
        cells = _add_dots(rows, row, columns, slots, counts, dots)
        if skip[at] >= 0:
            dots[skip[at]] = 0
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
        out.indptr[at + 1] = first + found
