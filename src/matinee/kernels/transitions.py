"""Counts of which items follow which, in events grouped by user and in time order."""

from __future__ import annotations

import numpy as np

from matinee.kernels.sparse import Sparse
from matinee.kernels.topk import select
from matinee.kernels.types import Indices, Offsets, kernel, unsigned


@kernel
def count_followers(
    events: Sparse,
    users: Indices,
    starts: Offsets,
    places: Offsets,
    window: int,
    backward: float,
    room: int,
    out: Sparse,
) -> None:
    """For a run of items, the `room` strongest others within `window` steps, each pair counting 1 / distance.

    places[starts[i]:starts[i + 1]] are the events of item i. Pairs in reverse order count `backward` times
    as much. The `indptr` of `out` is rewritten.
    """
    indptr, items, weights, width = events
    counts, values, touched = np.zeros(width, np.float32), np.empty(width, np.float32), np.empty(width + 1, np.int32)
    closeness = np.zeros(2 * window + 1, np.float32)
    for distance in range(1, window + 1):
        closeness[window + distance], closeness[window - distance] = 1 / distance, backward / distance
    for row in range(len(starts) - 1):
        held = 0
        for at in range(starts[row], starts[row + 1]):
            place = places[at]
            low = max(place - window, indptr[users[place]]) if backward > 0 else place
            for other in range(low, min(place + window + 1, indptr[users[place] + 1])):
                item = unsigned(items[unsigned(other)])
                weight = closeness[unsigned(other - place + window)] * weights[unsigned(other)]
                touched[unsigned(held)] = item
                held += (counts[item] == 0) & (weight > 0)
                counts[item] += weight
        for slot in range(held):
            values[slot], counts[touched[slot]] = counts[touched[slot]], 0
        first = out.indptr[row]
        best, scores = out.indices[first : first + room], out.values[first : first + room]
        if held <= room:
            for slot in range(held):
                best[slot], scores[slot] = slot, values[slot]
        else:
            held = select(values[:held], best, scores)
        for slot in range(held):
            best[slot] = touched[best[slot]]
        out.indptr[row + 1] = first + held
