"""Which of a batch's sampled items a user has had, so that they do not count as items passed over."""

from __future__ import annotations

import numpy as np

from matinee.kernels.types import Indices, Mask, Offsets, kernel, unsigned


@kernel
def mark_unseen(items: Indices, starts: Offsets, stops: Offsets, slots: Indices, out: Mask) -> None:
    """Row r of `out` says which sampled items are not among items[starts[r]:stops[r]].

    `slots` is each item's column, or -1. A row whose range extends the one before it costs only the extension.
    """
    for row in range(len(out)):
        extends = row > 0 and starts[row] == starts[row - 1] and stops[row] >= stops[row - 1]
        for column in range(out.shape[1]):
            out[row, column] = out[row - 1, column] if extends else np.True_
        for event in range(stops[row - 1] if extends else starts[row], stops[row]):
            if slots[unsigned(items[event])] >= 0:
                out[row, slots[items[event]]] = False
