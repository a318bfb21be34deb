"""Models whose score is the dot product of a vector for the user and one for the item."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Literal, Self

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels import sieve, topk
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models.base import Model
from matinee.models.index import Cells
from matinee.models.picks import Picks
from matinee.models.shortlists import is_wide
from matinee.workers import Workers

_TILE_CELLS = 1 << 17
# The sieve pays for its copy of the items only in bulk work, with at least this many queries to a batch.
_SIEVED_QUERIES, _SIEVED_ITEMS = 64, 4096
_LARGE, _PROBED_USERS, _MOST_SPARE = 200_000, 300, 100


class VectorModel(Model):
    """A subclass passes its item vectors to `_set_items`, and implements `_embed`."""

    index: Literal["auto", "exact", "approximate"] = Field(
        "auto", description="How to search. auto uses FAISS, if installed, where that is several times quicker."
    )

    _cells: Cells | None
    _items: Floats
    _order: Indices
    _ranks: Indices
    _lengths: Floats

    @abstractmethod
    def _embed(self, queries: Queries) -> Floats:
        """A vector for each query, or NaN where there is nothing to go by."""

    def fit(self, data: Dataset, workers: Workers | None = None) -> Self:
        super().fit(data, workers)
        if self.index == "approximate" or (self.index == "auto" and len(data.items) >= _LARGE and _has_faiss()):
            users = np.random.default_rng(self.seed).permutation(len(data.users))[:_PROBED_USERS]
            queries = data.queries(users.astype(np.int32))
            cells = Cells.of(self._items, self._embed(queries), self._exact(queries, 10, None).items, self.seed)
            self._cells = cells if self.index == "approximate" or 10 * cells.probes < len(cells.centres) else None
        return self

    def embeddings(self, queries: Queries | None = None) -> Floats:
        """The items' vectors, or those of some queries. A dot product of the two is the score."""
        return self._items if queries is None else self._embed(queries)

    def _set_items(self, vectors: Floats) -> None:
        cells = self.learned.get("cells")
        self._cells = cells and cells.extended(vectors)
        self._items, self._lengths = vectors, np.sqrt(np.vecdot(vectors, vectors))
        self._order = np.argsort(-self._lengths, kind="stable").astype(np.int32)
        self._ranks = np.argsort(self._order).astype(np.int32)

    def score(self, queries: Queries, candidates: Indices | None = None) -> Floats:
        if candidates is None:
            return self._score(queries)
        scores = np.vecdot(self._embed(queries)[:, None], self._items[candidates])
        return np.where(candidates < 0, np.float32(np.nan), scores)

    def _score(self, queries: Queries) -> Floats:
        return self._embed(queries) @ self._items.T

    def retrieve(self, queries: Queries, n: int, allowed: Mask | None = None) -> Picks:
        if self._cells is None or not _has_faiss():
            return self._exact(queries, n, allowed)
        cells, vectors, history = self._cells, self._embed(queries), queries.history
        index = self.derived("index", lambda: cells.filled(self._items))
        spare = 0 if self.repeating(queries) else min(int(history.lengths.max()), _MOST_SPARE)
        items, scores, _ = cells.search(index, vectors, n + spare, allowed)
        if spare:
            scores[history.matrix(history.values).holds(np.arange(len(queries))[:, None], items)] = np.nan
        picks = Picks.best(scores, n).among(items)
        # The cells searched may hold too few items that are allowed and unseen.
        if len(short := np.flatnonzero(picks.items[:, -1] < 0)):
            picks.items[short], picks.scores[short], _ = self._exact(queries.take(short), n, allowed)
        return picks

    @property
    def _prunes(self) -> bool:
        """Whether the catalogue is wide and most vectors are short, as those of a long tail are."""
        order, lengths = self._order, self._lengths
        return is_wide(len(order)) and bool(lengths[order[len(order) // 4]] < lengths[order[0]] / 10)

    def _exact(self, queries: Queries, n: int, allowed: Mask | None) -> Picks:
        """From the longest item vectors down, so a query is done once no shorter one could win."""
        # For a few queries, gathering the vectors in order would cost more than it saves.
        if (len(queries) < 16 and not self._prunes) or len(queries) * len(self._items) <= _TILE_CELLS:
            return super().retrieve(queries, n, allowed)
        vectors, history = self._embed(queries), queries.history
        reach = np.sqrt(np.vecdot(vectors, vectors)) * np.float32(1.001)
        hidden = np.full_like(history.items, -1) if self.repeating(queries) else self._ranks[history.items]
        places, scores, _ = Picks.blank(len(queries), n)
        rows, first = np.arange(len(queries)), 0
        rounded = self._rounded(vectors) if len(queries) >= _SIEVED_QUERIES and sieve.available() else None
        while len(rows) and first < len(self._order):
            lists = (rows, first, history.indptr, hidden, places, scores)
            if rounded and first:
                items = self._order[first : first + min(2 * first, _SIEVED_ITEMS)]
                open_to_all = np.ones(len(items), np.bool_) if allowed is None else allowed[items]
                sieve.offer_sieved((vectors, self._items), rounded, self._order, open_to_all, *lists)
            else:
                size = min(max(_TILE_CELLS // len(rows), 256), max(first, 512)) // sieve.PANEL * sieve.PANEL
                items = self._order[first : first + size]
                tile = vectors[rows] @ self._items[items].T
                if allowed is not None:
                    tile[:, ~allowed[items]] = np.nan
                topk.offer_tile(tile, *lists)
            rows, first = rows[reach[rows] * self._lengths[items[-1]] >= scores[rows, 0]], first + len(items)
        topk.sort_rows(places, scores)
        return Picks(np.where(places < 0, places, self._order[places]), scores)

    def _rounded(self, queries: Floats) -> tuple[sieve.Rounded, sieve.Rounded]:
        items = self.derived("rounded", lambda: sieve.Rounded.of_items(self._items, self._order))
        return sieve.Rounded.of_queries(queries), items

    def batch_size(self, width: int) -> int:
        return 512


@cache
def _has_faiss() -> bool:
    return find_spec("faiss") is not None


def cosines(model: Model, vectors: Callable[[], Floats], rows: Indices) -> Floats:
    """Between some of a model's item `vectors` and all."""
    units = model.derived("units", lambda: _units(vectors()))
    return units[rows] @ units.T


def _units(vectors: Floats) -> Floats:
    """Of length one. A vector of zeros is like no other, and becomes NaN."""
    lengths = np.sqrt(np.vecdot(vectors, vectors))
    lengths[lengths == 0] = np.nan
    return vectors / lengths[:, None]
