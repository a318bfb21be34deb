"""The inner solver of implicit alternating least squares."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from matinee.kernels.simd import dot, load, prefetch, store
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, kernel, unsigned

_CHUNK = 24


@cache
def solver(width: int) -> Callable[[Sparse, int, Floats, Floats, int, float], None]:
    """The solver for one number of factors, which it must know at compile time."""

    @kernel
    def solve(extra: Sparse, start: int, fixed: Floats, vectors: Floats, steps: int, stride: float) -> None:
        """Improve `vectors`, which belong to the rows from `start` on, by conjugate gradients.

        Each row solves (I + sum of c y y') x = sum of (1 + c) y, where y runs over its rows of `fixed`
        and c over its values in `extra`. It then moves `stride` times as far as the steps led.
        """
        indptr, indices, values, _ = extra
        last, alongs = len(indices) - 1, np.empty(_CHUNK, np.float32)
        for row in range(len(vectors)):
            first, stop = indptr[start + row], indptr[start + row + 1]
            x = (stop > first) * load(vectors, row, width)
            direction, residual, move, norm = x, x, 0 * x, np.float32(1)
            # Step 0 finds the residual at x. Each later one multiplies a search direction by the system.
            for step in range(steps + 1):
                target = np.float32(step == 0)
                product, curvature = direction, dot(direction, direction)
                # Dots and sums take turns in chunks, since each needs most of the registers.
                for chunk in range(first, stop, _CHUNK):
                    size = min(_CHUNK, stop - chunk)
                    for at in range(size):
                        if step == 0:
                            prefetch(fixed, indices[unsigned(min(chunk + at + _CHUNK, last))], width)
                        alongs[at] = dot(load(fixed, indices[unsigned(chunk + at)], width), direction)
                    for at in range(size):
                        weight = values[unsigned(chunk + at)] * (alongs[at] - target) - target
                        curvature += weight * alongs[at]
                        alongs[at] = weight
                    for at in range(size if step < steps else 0):  # The last step needs only the curvature.
                        product = product + alongs[at] * load(fixed, indices[unsigned(chunk + at)], width)
                if step == 0:
                    direction = residual = -1 * product
                    norm = dot(residual, residual)
                else:
                    move = move + norm / curvature * direction
                    residual = residual - norm / curvature * product
                    previous, norm = norm, dot(residual, residual)
                    direction = residual + norm / previous * direction
                if norm < 1e-14:
                    break
            store(vectors, row, x + stride * move)

    return solve


@kernel
def flush(vectors: Floats) -> None:
    """Set tiny values to zero. Factors that regularisation kills would turn subnormal, and slow."""
    for row in range(len(vectors)):
        for column in range(vectors.shape[1]):
            value = vectors[row, column]
            vectors[row, column] = np.float32(0) if abs(value) < np.float32(1e-15) else value
