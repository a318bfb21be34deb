"""Items described like the ones you liked."""

from __future__ import annotations

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels import products
from matinee.kernels.types import Floats, Indices, Sparse
from matinee.models import similarity
from matinee.models.base import Model, Ranges
from matinee.models.descriptions import rarities, require_catalogue, tf_idf
from matinee.models.history import Disliked, LinkedItems, times, zero_as_nan
from matinee.workers import Workers


class Content(LinkedItems):
    """TF-IDF over everything in the catalogue, so an item needs no events to be recommended.

    In `profile` mode a score is the cosine between the item and the weighted sum of the history. In `items`
    mode it is the sum of cosines to the history's items, each counting only for its nearest neighbours.
    """

    name: ClassVar[str] = "content"
    ranges: ClassVar[Ranges] = {"mode": ["profile", "items"], "disliked": (-0.3, 1.0), "recency": (0.7, 1.0)}

    mode: Literal["profile", "items"] = Field("profile", description="Compare with the user's profile, or items.")
    neighbours: int = Field(100, ge=1, description="In items mode, how many neighbours to keep for each item.")
    disliked: Disliked = -0.25

    _rarity: Floats
    _vectors: Sparse
    _postings: Sparse

    def _fit(self, data: Dataset, workers: Workers) -> None:
        require_catalogue(self.name, data)
        self._rarity = rarities(data.terms)
        self._describe(data, workers)

    def extended(self, data: Dataset) -> Model:
        other = self.changed(width=len(data.items))
        other._describe(data, Workers(1))
        return other

    def shared_terms(self, query: Queries, item: int) -> tuple[Indices, Floats]:
        """An item's terms, and what each adds to its cosine with one person's profile."""
        (profile, scale), own = self._profiles(self.weights(query)), self._vectors.take(np.array([item]))
        return own.indices, own.values * profile[0, own.indices] * scale

    def _describe(self, data: Dataset, workers: Workers) -> None:
        self._vectors = tf_idf(data.terms, self._rarity)
        self._postings = self._vectors.transposed()
        if self.mode == "items":
            measure = similarity.measure_for(self._vectors)
            self._links = similarity.nearest_others(self._vectors, self._postings, measure, self.neighbours, workers)

    def _profiles(self, weights: Sparse) -> tuple[Floats, Floats]:
        """Each query's sum of item vectors, and the factor that gives it length one."""
        profiles = times(weights, self._vectors)
        return profiles, 1 / np.maximum(np.sqrt(np.vecdot(profiles, profiles)), np.float32(1e-15))

    def _score(self, queries: Queries) -> Floats:
        if self.mode == "items":
            return super()._score(queries)
        profiles, scale = self._profiles(self.weights(queries))
        profiles *= scale[:, None]
        return zero_as_nan(times(Sparse.from_dense(profiles), self._postings))

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        if self.mode == "items":
            return super().contributions(queries, picks)
        weights = self.weights(queries)
        scale = np.repeat(self._profiles(weights)[1], queries.history.lengths)
        return products.overlap_terms(weights.with_values(weights.values * scale), self._vectors, picks)
