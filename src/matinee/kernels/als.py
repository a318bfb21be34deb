"""The inner solver of implicit alternating least squares."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from matinee.kernels.types import Floats, Sparse, kernel, unsigned

LANES = 8


def aligned(rows: int, width: int) -> Floats:
    """A matrix of zeros that starts on a cache line, so that no vector load straddles two."""
    memory = np.zeros(rows * width + 16, np.float32)
    skip = -memory.ctypes.data % 64 // 4
    return memory[skip : skip + rows * width].reshape(rows, width)


@cache
def solver(width: int) -> Callable[[Sparse, int, Floats, Floats, Floats, int], None]:
    """The solver for one number of factors. Knowing it at compile time unrolls every inner loop."""

    @kernel
    def solve(extra: Sparse, start: int, fixed: Floats, vectors: Floats, scratch: Floats, steps: int) -> None:
        """Improve `vectors`, which belong to the rows from `start` on, by conjugate gradients.

        Each row solves (I + sum of c y y') x = sum of (1 + c) y, where y runs over its rows of `fixed`
        and c over its values in `extra`. `scratch` has three rows.
        """
        indptr, indices, values, _ = extra
        residual, direction, product = scratch[0], scratch[1], scratch[2]
        zero, one = np.float32(0), np.float32(1)
        for row in range(len(vectors)):
            first, stop = indptr[start + row], indptr[start + row + 1]
            for f in range(width):
                direction[f] = vectors[row, f] if stop > first else zero
                vectors[row, f] = direction[f]
            norm = zero
            # Step 0 finds the residual; each later one multiplies a search direction by the system.
            for step in range(steps + 1):
                target = one if step == 0 else zero
                curvature = zero
                for f in range(width):
                    product[f] = direction[f]
                    curvature += direction[f] * direction[f]
                for at in range(first, stop, 4):
                    # Four rows a pass. Past the end, the last row stands in with no weight.
                    e0, e1 = unsigned(at), unsigned(min(at + 1, stop - 1))
                    e2, e3 = unsigned(min(at + 2, stop - 1)), unsigned(min(at + 3, stop - 1))
                    a, b = unsigned(indices[e0]), unsigned(indices[e1])
                    c, d = unsigned(indices[e2]), unsigned(indices[e3])
                    da = db = dc = dd = zero
                    for f in range(width):
                        da += fixed[a, f] * direction[f]
                        db += fixed[b, f] * direction[f]
                        dc += fixed[c, f] * direction[f]
                        dd += fixed[d, f] * direction[f]
                    wa = values[e0] * (da - target) - target
                    wb = values[e1] * (db - target) - target if at + 1 < stop else zero
                    wc = values[e2] * (dc - target) - target if at + 2 < stop else zero
                    wd = values[e3] * (dd - target) - target if at + 3 < stop else zero
                    curvature += wa * da + wb * db + wc * dc + wd * dd
                    if step < steps:  # The last step needs only the curvature.
                        for f in range(width):
                            product[f] += wa * fixed[a, f] + wb * fixed[b, f] + wc * fixed[c, f] + wd * fixed[d, f]
                if step == 0:
                    for f in range(width):
                        residual[f] = -product[f]
                        direction[f] = -product[f]
                        norm += product[f] * product[f]
                else:
                    length, previous, norm = norm / curvature, norm, zero
                    for f in range(width):
                        vectors[row, f] += length * direction[f]
                        residual[f] -= length * product[f]
                        norm += residual[f] * residual[f]
                    for f in range(width):
                        direction[f] = residual[f] + norm / previous * direction[f]
                if norm < 1e-14:
                    break

    return solve
