"""Building lists a slot at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Doubles, Floats, Indices, helper, kernel


@kernel
def interleave(lists: Indices, quotas: Floats, width: int, items: Indices, authors: Indices) -> None:
    """Each slot goes to the list that is furthest behind its quota. `lists` is models by queries by picks."""
    taken = np.zeros(width, np.bool_)
    for query in range(len(items)):
        places, turns, slot = np.zeros(len(lists), np.int64), np.zeros(len(lists)), 0
        while slot < items.shape[1]:
            author, least = -1, np.inf
            for model in range(len(lists)):
                left = places[model] < lists.shape[2] and lists[model, query, places[model]] >= 0
                if left and (turns[model] + 0.5) / quotas[model] < least:
                    author, least = model, (turns[model] + 0.5) / quotas[model]
            if author < 0:
                break
            item = lists[author, query, places[author]]
            places[author] += 1
            if not taken[item]:
                items[query, slot], authors[query, slot], taken[item] = item, author, True
                turns[author], slot = turns[author] + 1, slot + 1
        for filled in range(slot):
            taken[items[query, filled]] = False


class Aims(NamedTuple):
    """What a list should be besides relevant. Each matrix has a row for each item."""

    groups: Sparse
    limits: Indices
    """The most picks that may belong to each of `groups`."""
    likeness: Sparse
    variety: float
    """The price of each unit of dot product between two picks' rows of `likeness`."""
    genres: Sparse
    fidelity: float
    """The worth of the list's log likelihood under the user's own shares of `genres`."""


@helper
def _gain(aims: Aims, item: int, used: Floats, alike: Floats, wanted: Floats, given: Floats) -> float:
    """What taking an item does for the aims, or NaN if it would break a limit."""
    gain = 0.0
    for cell in range(aims.groups.indptr[item], aims.groups.indptr[item + 1]):
        if used[aims.groups.indices[cell]] >= aims.limits[aims.groups.indices[cell]]:
            return np.nan
    for cell in range(aims.likeness.indptr[item], aims.likeness.indptr[item + 1]):
        gain -= aims.variety * aims.likeness.values[cell] * alike[aims.likeness.indices[cell]]
    for cell in range(aims.genres.indptr[item], aims.genres.indptr[item + 1]):
        genre = aims.genres.indices[cell]
        gain += aims.fidelity * wanted[genre] * np.log1p(aims.genres.values[cell] / (given[genre] + 0.1))
    return gain


@helper
def _add_row(matrix: Sparse, row: int, totals: Floats) -> None:
    for cell in range(matrix.indptr[row], matrix.indptr[row + 1]):
        totals[matrix.indices[cell]] += matrix.values[cell]


@kernel
def choose(
    items: Indices, chances: Doubles, kinds: Indices, room: Indices, aims: Aims, wanted: Floats, chosen: Indices
) -> None:
    """Greedily fill each row of `chosen` with columns of that query's `items`, and pad it with -1.

    A column has one of `kinds`. Kinds from 1 up go first, each to its `room`, and kind 0 fills the rest.
    An item is worth its chance, discounted by its slot, plus what it does for the `aims`.
    """
    for query in range(len(items)):
        used, alike = np.zeros(aims.groups.width, np.float32), np.zeros(aims.likeness.width, np.float32)
        given, open_ = np.zeros(aims.genres.width, np.float32), items[query].copy()
        count = 0
        for kind in range(room.shape[1] - 1, -1, -1):
            for slot in range(min(room[query, kind], chosen.shape[1] - count)):
                best, highest, discount = -1, -np.inf, 1 / np.log2(slot + 2)
                for column in range(len(open_)):
                    if open_[column] >= 0 and kinds[column] == kind:
                        gain = _gain(aims, open_[column], used, alike, wanted[query], given)
                        worth = chances[query, column] * discount + (gain if kind == 0 else 0 * gain)
                        if worth > highest:
                            best, highest = column, worth
                if best < 0:
                    break
                item, chosen[query, count], count = open_[best], best, count + 1
                _add_row(aims.groups, item, used)
                _add_row(aims.likeness, item, alike)
                _add_row(aims.genres, item, given)
                for column in range(len(open_)):
                    open_[column] = -1 if open_[column] == item else open_[column]
        for slot in range(count, chosen.shape[1]):
            chosen[query, slot] = -1
