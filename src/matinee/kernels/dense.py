"""Dense linear algebra, and helpers for solving a large symmetric system whole or in blocks."""

from __future__ import annotations

import ctypes
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address

from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices, kernel, unsigned

_TILE = 32


def _call(library: str, name: str, *arguments: Any) -> None:
    """A Fortran routine, which goes by columns and so sees our matrices transposed.

    SciPy's wrappers hold the GIL, which would stall the other threads and Ctrl-C.
    """
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arguments))(address)(*arguments)


def invert(matrix: Floats) -> bool:
    """Invert the upper triangle of a positive definite matrix in place. Returns whether it was one."""
    size, failed = ctypes.byref(ctypes.c_int(len(matrix))), ctypes.c_int(0)
    for name in ("spotrf", "spotri"):
        _call("lapack", name, b"L", size, matrix.ctypes.data, size, ctypes.byref(failed))
        if failed.value:
            return False
    return True


def times_triangle(rows: Floats, triangle: Floats, lower: bool) -> None:
    """rows @= triangle, in half the time. Both must be contiguous."""
    height, width = (ctypes.byref(ctypes.c_int(size)) for size in rows.shape)
    kind, one = (b"L", b"U" if lower else b"L", b"N", b"N"), ctypes.byref(ctypes.c_float(1))
    _call("blas", "strmm", *kind, width, height, one, triangle.ctypes.data, width, rows.ctypes.data, width)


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
