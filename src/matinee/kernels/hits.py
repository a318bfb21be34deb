"""Comparing lists with what was wanted."""

from __future__ import annotations

import numpy as np

from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Indices, Mask, kernel, unsigned


@kernel
def mark_hits(lists: Indices, wanted: Sparse) -> Mask:
    """Whether each pick is among its row's wanted items. Item -1 never is."""
    hits, owner = np.empty(lists.shape, np.bool_), np.zeros(wanted.width, np.int32)
    for row in range(len(lists)):
        for entry in range(wanted.indptr[row], wanted.indptr[row + 1]):
            owner[unsigned(wanted.indices[entry])] = row + 1
        for slot in range(lists.shape[1]):
            hits[row, slot] = lists[row, slot] >= 0 and owner[lists[row, slot]] == row + 1
    return hits
