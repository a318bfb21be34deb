"""Passes over events that are grouped by user and stand in time order."""

from __future__ import annotations

import numpy as np

from matinee.kernels.types import Doubles, Floats, Indices, Mask, Offsets, kernel, unsigned

# An event that recency has faded below this is left out, so a long history costs no more than a short one.
FAINT = 2e-3


@kernel
def group(keys: Indices, indptr: Offsets) -> Offsets:
    """The stable order that groups rows by key, given where each key's group starts."""
    cursor = indptr.copy()
    order = np.empty(len(keys), np.int64)
    for row in range(len(keys)):
        key = unsigned(keys[row])
        order[unsigned(cursor[key])] = row
        cursor[key] += 1
    return order


@kernel
def sort_by_time(indptr: Offsets, order: Offsets, times: Doubles) -> None:
    """Stably sort each group of `order` by time: a merge sort, skipped where the group is in order already."""
    for user in range(len(indptr) - 1):
        rows = order[indptr[user] : indptr[user + 1]]
        count = len(rows)
        ordered = True
        for at in range(1, count):
            ordered &= times[rows[at - 1]] <= times[rows[at]]
        run = count if ordered else 1
        while run < count:
            source = rows.copy()
            for start in range(0, count, 2 * run):
                left, right = start, min(start + run, count)
                middle, stop = right, min(start + 2 * run, count)
                for at in range(start, stop):
                    take_left = right == stop or (left < middle and times[source[left]] <= times[source[right]])
                    rows[at] = source[left if take_left else right]
                    left += take_left
                    right += not take_left
            run *= 2


@kernel
def repeats(indptr: Offsets, items: Indices, values: Floats, width: int) -> tuple[Mask, Mask, Floats]:
    """For each event: is it the first of its user and item, is it the last, and the pair's total so far."""
    first, last = np.empty(len(items), np.bool_), np.empty(len(items), np.bool_)
    totals = values.copy()
    latest = np.zeros(width, np.int64)
    for user in range(len(indptr) - 1):
        for event in range(indptr[user], indptr[user + 1]):
            previous = latest[unsigned(items[event])] - 1
            first[event], last[event] = previous < indptr[user], True
            if not first[event]:
                last[previous] = False
                totals[event] += totals[previous]
            latest[unsigned(items[event])] = event + 1
    return first, last, totals


@kernel
def fade(indptr: Offsets, weights: Floats, recency: float, unordered: int) -> Floats:
    """Multiply each weight by `recency` once for every later event of the same user.

    The last `unordered` events of each user share their factors equally.
    """
    faded = np.zeros(len(weights), np.float32)
    for user in range(len(indptr) - 1):
        factor, ordered = recency**unordered, indptr[user + 1] - unordered
        for event in range(ordered, indptr[user + 1]):
            faded[event] = weights[event] * (1 - factor) / (1 - recency) / unordered
        for event in range(ordered - 1, indptr[user] - 1, -1):
            faded[event] = weights[event] * factor
            factor *= recency
            if factor < FAINT:
                break
    return faded
