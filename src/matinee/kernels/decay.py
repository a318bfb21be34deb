"""Counts that fade with time, readable as of any point in the log."""

from __future__ import annotations

import numpy as np

from matinee.kernels.types import Doubles, Floats, Indices, Offsets, kernel, unsigned


@kernel
def fades(items: Indices, votes: Floats, half_lives: Doubles, floor: float, width: int) -> Floats:
    """By what factor all counts shrink just before each event, `half_lives` after the one before it.

    Shrinking stops when the leading item is down to `floor` votes.
    """
    factors = np.empty(len(items), np.float32)
    counts, stamps = np.zeros(width), np.zeros(width)
    leader = clock = 0.0
    for event in range(len(items)):
        step = min(half_lives[event], np.log2(max(leader / floor, 1.0)))
        factors[event] = np.exp2(-step)
        clock += step
        item = items[event]
        counts[item] = counts[item] * np.exp2(stamps[item] - clock) + votes[event]
        stamps[item] = clock
        leader = max(leader * factors[event], counts[item])
    return factors


@kernel
def add_votes(
    counts: Doubles, rows: Indices, items: Indices, weights: Doubles, half_lives: Doubles, displacement: float
) -> None:
    """Add each vote to a row of `counts`, after fading all of them for the `half_lives` since the one before.

    A vote in row 0 displaces at most `displacement` times its own weight, and one in another row nothing, so
    however long the pause, old counts give way only as new ones come.
    """
    scale, mass = 1.0, counts[0].sum()
    for vote in range(len(items)):
        weight = weights[vote] * (rows[vote] == 0)
        factor = max(np.exp2(-half_lives[vote]), mass / (mass + displacement * weight + 1e-30), 1e-3) if mass else 1.0
        scale, mass = scale * factor, mass * factor + weight
        counts[rows[vote], items[vote]] += weights[vote] / scale
        if scale < 1e-100 or vote == len(items) - 1:
            for row in range(len(counts)):
                for item in range(counts.shape[1]):
                    counts[row, item] *= scale
            scale = 1.0


@kernel
def counts_at(
    ends: Offsets, items: Indices, votes: Floats, factors: Floats, stride: int, saved: Floats, out: Floats
) -> None:
    """Add the faded counts after the first `ends[row]` events to `out`. saved[k] is those after k * stride."""
    for row in range(len(ends)):
        counts, block = out[row], max(ends[row] - 1, 0) // stride
        factor = np.float32(1)
        for event in range(ends[row] - 1, block * stride - 1, -1):
            counts[unsigned(items[unsigned(event)])] += factor * votes[unsigned(event)]
            factor *= factors[unsigned(event)]
            if factor < 1e-20:
                factor = np.float32(0)
                break
        for item in range(len(counts)):
            counts[item] += factor * saved[block, item]
