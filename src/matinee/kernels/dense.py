"""Helpers for solving a large symmetric system whole or in blocks."""

from __future__ import annotations

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

from matinee.kernels.types import Floats, Indices, Sparse, kernel, unsigned

_TILE = 32


def invert(matrix: Floats) -> bool:
    """Invert the upper triangle of a positive definite matrix in place. Returns whether it was one.

    SciPy's wrappers of these two calls hold the GIL, which would stall the other threads and Ctrl-C.
    """
    size, failed = ctypes.c_int(len(matrix)), ctypes.c_int(0)
    for name in ("spotrf", "spotri"):
        address = get_cython_function_address("scipy.linalg.cython_lapack", name)
        routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)(address)
        # To LAPACK, which goes by columns, our upper triangle is the lower.
        routine(b"L", ctypes.byref(size), matrix.ctypes.data, ctypes.byref(size), ctypes.byref(failed))
        if failed.value:
            return False
    return True


@kernel
def mirror_and_scale(matrix: Floats, scale: Floats, first: int, every: int) -> None:
    """Copy the upper triangle to the lower and scale the columns, for every so many bands of tiles."""
    size = len(matrix)
    for top in range(first * _TILE, size, every * _TILE):
        for left in range(top, size, _TILE):
            for row in range(top, min(top + _TILE, size)):
                for column in range(unsigned(max(left, row + 1)), unsigned(min(left + _TILE, size))):
                    value = matrix[unsigned(row), column]
                    matrix[unsigned(row), column] = value * scale[column]
                    matrix[column, unsigned(row)] = value * scale[unsigned(row)]


@kernel
def cluster_order(graph: Sparse, items: Indices, size: int) -> Indices:
    """`items` reordered so that each run of `size` is close together in the graph, by breadth-first search."""
    waiting = np.zeros(graph.width, np.bool_)
    for item in items:
        waiting[item] = True
    order = np.empty(len(items), np.int32)
    count = 0
    for seed in items:
        if not waiting[seed]:
            continue
        visited, full = count, (count // size + 1) * size
        order[count], waiting[seed] = seed, False
        count += 1
        while visited < count:
            for link in range(graph.indptr[order[visited]], graph.indptr[order[visited] + 1]):
                other = graph.indices[link]
                if waiting[other] and count < full:
                    order[count], waiting[other] = other, False
                    count += 1
            visited += 1
    return order
