"""Answering in a catalogue so wide that a score for every item costs too much."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from matinee.data.queries import Queries
from matinee.kernels import shortlists
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models.base import Model
from matinee.models.picks import Picks
from matinee.workers import batches

WIDE = 60_000
"""Beyond this many items, shortlists are quicker than tables."""

_EVERYTHING = np.empty(0, np.bool_)


def is_wide(width: int) -> bool:
    return width > WIDE


class Shortlisted(Model):
    """In a wide catalogue it works from `_shortlist`, and in any other from `_score`, with the same results."""

    @abstractmethod
    def _shortlist(self, queries: Queries) -> Sparse:
        """Queries by the items that it has an opinion on."""

    def _listed(self, queries: Queries) -> Sparse:
        return queries.once_for(self, lambda: self._shortlist(queries))

    def score(self, queries: Queries, candidates: Indices | None = None) -> Floats:
        if candidates is None or not is_wide(self._width):
            return super().score(queries, candidates)
        return self._score_some(queries, candidates)

    def _score_some(self, queries: Queries, candidates: Indices) -> Floats:
        indptr = np.arange(len(candidates) + 1) * candidates.shape[1]
        return shortlists.look_up(self._listed(queries), indptr, candidates.ravel()).reshape(candidates.shape)

    def retrieve(self, queries: Queries, n: int, allowed: Mask | None = None) -> Picks:
        if not is_wide(self._width):
            return super().retrieve(queries, n, allowed)
        history, listed = queries.history, self._listed(queries)
        return best_of(listed, n, None if self.repeating(queries) else history.matrix(history.values), allowed)

    def _completed(self, picks: Picks, queries: Queries, allowed: Mask | None) -> Picks:
        """For a model whose shortlist is not all that it has an opinion on: the short lists, from the whole table."""
        short = np.flatnonzero((picks.items[:, -1] < 0) & is_wide(self._width))
        for rows in batches(len(short), super().batch_size(self._width)):
            whole = Model.retrieve(self, queries.take(short[rows]), picks.items.shape[1], allowed)
            picks.items[short[rows]], picks.scores[short[rows]] = whole.items, whole.scores
        return picks

    def alike(self, items: Indices, n: int, allowed: Mask | None) -> Picks:
        if not is_wide(self._width):
            return super().alike(items, n, allowed)
        return self.retrieve(Queries.liking(items, self._width).with_repeats(False), n, allowed)

    def batch_size(self, width: int) -> int:
        return 64 if is_wide(width) else super().batch_size(width)


def best_of(scores: Sparse, n: int, hidden: Sparse | None = None, allowed: Mask | None = None) -> Picks:
    picks, hidden = Picks.blank(scores.height, n), hidden or Sparse.empty(scores.height, scores.width)
    shortlists.select_best(scores, hidden, _EVERYTHING if allowed is None else allowed, picks.items, picks.scores)
    return picks


def product(weights: Sparse, matrix: Sparse) -> Sparse:
    """The product of two sparse matrices, as a sparse one."""
    sizes = shortlists.product_sizes(weights, matrix)
    out = Sparse.with_room(weights.height, matrix.width, int(sizes.sum()))
    shortlists.fill_product(weights, matrix, sizes, out)
    return out.between(slice(0, out.height))


def summed(parts: list[Sparse]) -> Sparse:
    return product(picker(len(parts), parts[0].height), Sparse.stack(parts))


def picker(count: int, height: int) -> Sparse:
    """The matrix that adds up `count` stacked matrices of this height."""
    rows = np.arange(count * height, dtype=np.int32).reshape(count, height).T
    return Sparse.of_rows(rows, np.ones(rows.shape, np.float32), count * height)


def opinions(scores: Sparse) -> Sparse:
    """In a sum over links, zero means that nothing led to the item."""
    return scores.keep(scores.values != 0)
