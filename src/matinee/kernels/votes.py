"""What other ratings say of a missing one: those of the nearest neighbours, and those given at the same time."""

from __future__ import annotations

import numpy as np

from matinee.kernels.sparse import Sparse
from matinee.kernels.topk import select
from matinee.kernels.types import Doubles, Floats, Indices, Offsets, kernel, unsigned


@kernel
def vote(
    rows: Sparse,
    start: int,
    skip: Indices,
    columns: Sparse,
    sizes: Floats,
    asked: Sparse,
    voters: Sparse,
    k: int,
    by_k: bool,
) -> None:
    """Fill in the values of `asked`, for the rows from `start` on, with NaN where nobody votes.

    A row is compared, by cosine, with the others whose `columns` and `sizes` are given, except `skip`. Each
    of its entries in `asked` names a row of `voters`, which holds the others that have a rating to offer.
    """
    indptr, indices, values, width = columns
    dots, offers = np.zeros(width, np.float32), np.empty(max(width, 1), np.float32)
    nearest, weights = np.empty(k, np.int32), np.empty(k, np.float32)
    for at in range(len(skip)):
        row, own = start + at, np.float32(0)
        if asked.indptr[row] == asked.indptr[row + 1]:
            continue
        for other in range(width):
            dots[other] = 0
        for entry in range(rows.indptr[row], rows.indptr[row + 1]):
            column, weight = rows.indices[entry], rows.values[entry]
            own += weight * weight
            for cell in range(unsigned(indptr[column]), unsigned(indptr[column + 1])):
                dots[unsigned(indices[cell])] += weight * values[cell]
        if skip[at] >= 0:
            dots[skip[at]] = 0
        own = np.sqrt(own)
        for other in range(width):
            dots[other] = dots[other] / (own * sizes[other]) if dots[other] > 1e-6 else np.float32(np.nan)
        for entry in range(asked.indptr[row], asked.indptr[row + 1]):
            first, stop = voters.indptr[asked.indices[entry]], voters.indptr[asked.indices[entry] + 1]
            for cell in range(stop - first):
                offers[cell] = dots[unsigned(voters.indices[unsigned(first + cell)])]
            found, total, divisor = select(offers[: stop - first], nearest, weights), 0.0, 0.0
            for slot in range(found):
                total += weights[slot] * voters.values[first + nearest[slot]]
                divisor += 1 if by_k else weights[slot]
            asked.values[entry] = total / divisor if found else np.nan


@kernel
def count_before(history: Offsets, times: Doubles, indptr: Offsets, moments: Doubles) -> Offsets:
    """For each row's `moments`, where they would stand among the sorted `times` of its history. NaN stands last."""
    places = np.empty(len(moments), np.int64)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            low, high = history[row], history[row + 1]
            while low < high:
                middle = (low + high) // 2
                low, high = (low, middle) if times[middle] >= moments[entry] else (middle + 1, high)
            places[entry] = low
    return places
