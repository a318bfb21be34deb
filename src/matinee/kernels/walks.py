"""Biased random walks over a weighted graph."""

from __future__ import annotations

import numpy as np

from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Doubles, Indices, helper, kernel


@helper
def _first_above(values: Doubles | Indices, low: int, high: int, limit: float) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if values[middle] > limit else (middle + 1, high)
    return low


@kernel
def walk(graph: Sparse, totals: Doubles, back: float, outward: float, rng: np.random.Generator, walks: Indices) -> None:
    """Continue each row of `walks` from its first node. `totals` is the running sum of the weights, from zero.

    A step is `back` times as likely if it returns, and `outward` times if it leaves the last node's
    neighbours. Rejection sampling does that without a table for each edge. Rows of `graph` must be sorted.
    """
    indptr, nodes, _, _ = graph
    ceiling = max(back, outward, 1.0)
    for row in range(len(walks)):
        for step in range(1, walks.shape[1]):
            first, stop = indptr[walks[row, step - 1]], indptr[walks[row, step - 1] + 1]
            while True:
                point = totals[first] + rng.random() * (totals[stop] - totals[first])
                node = walks[row, step] = nodes[_first_above(totals, first + 1, stop, point) - 1]
                if step == 1 or back == outward == 1:
                    break
                last = walks[row, step - 2]
                place = _first_above(nodes, indptr[last], indptr[last + 1], node)
                near = place > indptr[last] and nodes[place - 1] == node
                if rng.random() * ceiling < (back if node == last else 1.0 if near else outward):
                    break
