"""Boosted trees, evaluated for many rows at once without branches.

After QuickScorer (Lucchese et al., 2015): every split that sends a row right rules out the leaves on its
left, and the row's leaf is the leftmost that remains. One split is one vector comparison over the rows.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from matinee.kernels.types import Floats, Indices, kernel, unsigned

MAX_LEAVES = 32
SPLITS_A_PASS = 4
_ROWS = 192


class Forest(NamedTuple):
    """A row per tree. `rules_out` has a bit set for each leaf left of a split, and none for a spare split."""

    columns: Indices
    thresholds: Floats
    rules_out: NDArray[np.uint32]
    leaves: Floats


@kernel
def add_forest(forest: Forest, features: Floats, out: Floats) -> None:
    """Add the trees' values to `out`. `features` has a row per feature and a column per entry of `out`."""
    columns, thresholds, rules_out, leaves = forest
    gone, none = np.zeros(_ROWS, np.uint32), np.uint32(0)
    block = np.zeros((len(features), _ROWS), np.float32)
    for start in range(0, len(out), _ROWS):
        count = min(_ROWS, len(out) - start)
        # A copy stays in cache, and can be read to a whole number of vectors.
        padded = (count + 31) & ~31
        for feature in range(len(features)):
            for row in range(count):
                block[feature, row] = features[feature, unsigned(start + row)]
        for tree in range(len(columns)):
            for split in range(0, columns.shape[1], SPLITS_A_PASS):
                a, b = unsigned(columns[tree, split]), unsigned(columns[tree, split + 1])
                c, d = unsigned(columns[tree, split + 2]), unsigned(columns[tree, split + 3])
                ta, tb = thresholds[tree, split], thresholds[tree, split + 1]
                tc, td = thresholds[tree, split + 2], thresholds[tree, split + 3]
                ra, rb = rules_out[tree, split], rules_out[tree, split + 1]
                rc, rd = rules_out[tree, split + 2], rules_out[tree, split + 3]
                for row in range(padded):
                    gone[row] |= (
                        (ra if block[a, row] > ta else none)
                        | (rb if block[b, row] > tb else none)
                        | (rc if block[c, row] > tc else none)
                        | (rd if block[d, row] > td else none)
                    )
            for row in range(count):
                out[unsigned(start + row)] += leaves[tree, unsigned(trailing_zeros(np.uint32(~gone[row])))]
            for row in range(padded):
                gone[row] = 0


@kernel
def add_linear(weights: Floats, features: Floats, out: Floats) -> None:
    """Unlike a BLAS product, this gives a row the same sum whatever batch it is in."""
    for feature in range(len(weights)):
        weight = weights[feature]
        for row in range(len(out)):
            out[row] += weight * features[feature, row]
