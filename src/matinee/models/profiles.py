"""Models in which a user is the weighted mean of their items' vectors."""

from __future__ import annotations

import numpy as np

from matinee.data.queries import Queries
from matinee.kernels.types import Floats, Indices
from matinee.models.history import HistoryModel
from matinee.models.ratings.side import through
from matinee.models.vectors import VectorModel


class ProfileModel(VectorModel, HistoryModel):
    """A subclass sets `_tastes`: what each item says of someone who had it."""

    _tastes: Floats

    def _embed(self, queries: Queries) -> Floats:
        vectors = through(self.weights(queries).normalised(), self._tastes)
        vectors[~vectors.any(axis=1)] = np.nan
        return vectors

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        weights = self.weights(queries).normalised()
        terms = np.zeros((len(weights.values), picks.shape[1]), np.float32)
        for query, row in enumerate(picks):
            events = slice(weights.indptr[query], weights.indptr[query + 1])
            terms[events] = self._tastes[weights.indices[events]] @ self._items[row].T * (row >= 0)
        return terms * weights.values[:, None]


def directions(vectors: Floats) -> Floats:
    """Less their mean, which all share, and of length one. A row of zeros stays so."""
    known = vectors.any(axis=1, keepdims=True)
    centred = (vectors - vectors.sum(axis=0) / max(int(known.sum()), 1)) * known
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), np.float32(1e-9))
