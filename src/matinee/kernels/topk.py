"""The best few of many scores. NaN is never chosen, and of equal scores the lower index wins."""

from __future__ import annotations

import numpy as np

from matinee.kernels.types import Floats, Indices, Offsets, helper, kernel, unsigned

_LANES = 32


@helper
def sink(items: Indices, scores: Floats, size: int, item: int, score: float) -> None:
    """Replace the root of a heap that keeps its worst entry there."""
    at = 0
    while True:
        child = 2 * at + 1
        if child >= size:
            break
        if child + 1 < size:
            left, right = unsigned(child), unsigned(child + 1)
            tied = (scores[right] == scores[left]) & (items[right] > items[left])
            child += (scores[right] < scores[left]) | tied
        worst = unsigned(child)
        if scores[worst] > score or (scores[worst] == score and items[worst] < item):
            break
        items[unsigned(at)], scores[unsigned(at)] = items[worst], scores[worst]
        at = child
    items[unsigned(at)], scores[unsigned(at)] = item, score


@helper
def _floor(row: Floats, count: int) -> float:
    """A value below the best `count` of `row`, and as a rule above nearly all the rest.

    The row is dealt into a few more piles than `count`. Each pile's maximum is a different entry, so at
    least `count` entries reach the count-th highest of those maxima.
    """
    piles = (2 * count + _LANES - 1) // _LANES * _LANES
    floor = np.float32(-np.inf)
    if piles * piles > 32 * len(row) or 4 * piles > len(row):
        return floor
    maxima = np.empty(piles, np.float32)
    for pile in range(piles):
        maxima[pile] = floor
    for start in range(0, len(row) - 4 * piles + 1, 4 * piles):
        for pile in range(piles):
            highest = maxima[pile]
            for deal in range(4):
                value = row[unsigned(start + deal * piles + pile)]
                highest = value if value > highest else highest
            maxima[pile] = highest
    for pile in range(piles):
        reached = np.int32(0)
        for other in range(piles):
            reached = np.int32(reached + np.int32(maxima[other] >= maxima[pile]))
        floor = max(floor, maxima[pile] if reached >= count else floor)
    return np.nextafter(floor, np.float32(-np.inf))


@helper
def _offer(row: Floats, first: int, items: Indices, scores: Floats) -> None:
    """Let the entries of `row`, numbered from `first`, into a heap of the best. Entry 0 starts a new heap."""
    size, floor = len(items), scores[0]
    if first == 0:
        for slot in range(size):
            items[slot], scores[slot] = -1, -np.inf
        floor = _floor(row, size)
    whole = len(row) - len(row) % _LANES
    for start in range(0, len(row), _LANES):
        # Most blocks hold nothing above the floor, and this test of a whole block compiles to vector code.
        if start < whole:
            above = np.int32(0)
            for lane in range(_LANES):
                above = np.int32(above + np.int32(row[unsigned(start + lane)] > floor))
            if above == 0:
                continue
        for item in range(start, min(start + _LANES, len(row))):
            if row[unsigned(item)] > floor:
                sink(items, scores, size, first + item, row[unsigned(item)])
                floor = max(floor, scores[0])


@helper
def _sort(items: Indices, scores: Floats) -> int:
    found = 0
    for last in range(len(items) - 1, -1, -1):
        item, score = items[0], scores[0]
        sink(items, scores, last, np.int64(items[last]), scores[last])
        items[last], scores[last] = item, score if item >= 0 else np.nan
        found += item >= 0
    return found


@helper
def select(row: Floats, items: Indices, scores: Floats) -> int:
    """Fill `items` and `scores` with the best of `row`, best first, padded with -1. Returns how many."""
    _offer(row, np.int64(0), items, scores)
    return _sort(items, scores)


@kernel
def select_rows(table: Floats, items: Indices, scores: Floats) -> None:
    """`select` for each row of a table."""
    for row in range(len(table)):
        select(table[row], items[row], scores[row])


@kernel
def hide(table: Floats, indptr: Offsets, columns: Indices) -> None:
    """Set the given columns of each row to NaN."""
    for row in range(len(table)):
        for entry in range(indptr[row], indptr[row + 1]):
            table[row, unsigned(columns[unsigned(entry)])] = np.nan


@kernel
def offer_tile(
    tile: Floats, rows: Offsets, first: int, indptr: Offsets, hidden: Indices, items: Indices, scores: Floats
) -> None:
    """Select from a table in pieces, left to right: `tile` holds some of its `rows` from column `first` on.

    Each row's `hidden` columns are passed over. Until `sort_rows`, scores[:, 0] is the score to beat.
    """
    for at in range(len(rows)):
        for entry in range(indptr[rows[at]], indptr[rows[at] + 1]):
            column = unsigned(hidden[unsigned(entry)] - first)
            if column < unsigned(tile.shape[1]):
                tile[at, column] = np.nan
        _offer(tile[at], first, items[rows[at]], scores[rows[at]])


@kernel
def sort_rows(items: Indices, scores: Floats) -> None:
    for row in range(len(items)):
        _sort(items[row], scores[row])
