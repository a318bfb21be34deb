"""Models whose score is the dot product of a vector for the user and one for the item."""

from __future__ import annotations

from abc import abstractmethod

import numpy as np

from matinee.data.queries import Queries
from matinee.kernels import topk
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models.base import Model
from matinee.models.picks import Picks

_TILE_CELLS = 1 << 17


class VectorModel(Model):
    """A subclass passes its item vectors to `_set_items`, and implements `_embed`."""

    _items: Floats
    _order: Indices
    _ranks: Indices
    _lengths: Floats

    @abstractmethod
    def _embed(self, queries: Queries) -> Floats:
        """A vector for each query, or NaN where there is nothing to go by."""

    def _set_items(self, vectors: Floats) -> None:
        self._items, self._lengths = vectors, np.sqrt(np.vecdot(vectors, vectors))
        self._order = np.argsort(-self._lengths, kind="stable").astype(np.int32)
        self._ranks = np.argsort(self._order).astype(np.int32)

    def _score(self, queries: Queries) -> Floats:
        return self._embed(queries) @ self._items.T

    def _best(self, queries: Queries, n: int, allowed: Mask | None) -> Picks:
        """Exact, but from the longest item vectors down, so a query is done once no shorter one could win."""
        if len(queries) * len(self._items) <= _TILE_CELLS:
            return super()._best(queries, n, allowed)
        vectors, history = self._embed(queries), queries.history
        reach = np.sqrt(np.vecdot(vectors, vectors)) * np.float32(1.001)
        hidden = np.full_like(history.items, -1) if self.repeats else self._ranks[history.items]
        places, scores, _ = Picks.blank(len(queries), n)
        rows, first = np.arange(len(queries)), 0
        while len(rows) and first < len(self._order):
            items = self._order[first : first + np.clip(_TILE_CELLS // len(rows), 256, max(first, 512))]
            tile = vectors[rows] @ self._items[items].T
            if allowed is not None:
                tile[:, ~allowed[items]] = np.nan
            topk.offer_tile(tile, rows, first, history.indptr, hidden, places, scores)
            rows, first = rows[reach[rows] * self._lengths[items[-1]] >= scores[rows, 0]], first + len(items)
        topk.sort_rows(places, scores)
        return Picks(np.where(places < 0, places, self._order[places]), scores)

    def batch_size(self, width: int) -> int:
        return 512


def cosines(vectors: Floats, rows: Indices) -> Floats:
    """Between some rows and all. A vector of zeros is like no other."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    lengths[lengths == 0] = np.nan
    return vectors[rows] / lengths[rows, None] @ vectors.T / lengths
