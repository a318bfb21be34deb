"""Items described like the ones you liked."""

from __future__ import annotations

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.data.shards import Shards
from matinee.kernels import products
from matinee.kernels.shortlists import look_up
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models import similarity
from matinee.models.base import Model, Ranges
from matinee.models.descriptions import rarities, require_catalogue, tf_idf
from matinee.models.history import Disliked, LinkedItems, times, zero_as_nan
from matinee.models.picks import Picks
from matinee.models.shortlists import best_of, is_wide, product
from matinee.workers import Workers

# In a wide catalogue: so many of a profile's terms, with so many items each, find so many items to score.
_TERMS, _POSTINGS, _FOUND = 24, 600, 200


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
    _leads: Sparse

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
            self._links = similarity.nearest_columns(Shards.whole(self._postings, workers), self.neighbours)
        elif is_wide(self._width):
            self._leads = self._best_postings(data)

    def _best_postings(self, data: Dataset) -> Sparse:
        """For each term, the items that it describes best, and of equal ones the most used."""
        postings = self._postings
        merits = postings.values * (1 + 0.05 * np.log1p(data.audiences))[postings.indices]
        long = np.flatnonzero(postings.lengths > _POSTINGS)
        bars = np.zeros(postings.height, np.float32)
        for term in long:
            own = merits[postings.indptr[term] : postings.indptr[term + 1]]
            own *= np.linspace(1, 1.001, len(own), dtype=np.float32)  # Newer items win ties.
            bars[term] = np.partition(own, -_POSTINGS)[-_POSTINGS]
        return postings.keep(merits >= np.repeat(bars, postings.lengths))

    def _sparse_profiles(self, queries: Queries) -> Sparse:
        def compute() -> Sparse:
            profiles = product(self.weights(queries), self._vectors)
            lengths = np.maximum(similarity.sizes(profiles, False), np.float32(1e-15))
            return profiles.with_values(profiles.values / np.repeat(lengths, profiles.lengths))

        return queries.once_for(self, compute, "profiles")

    def _shortlist(self, queries: Queries) -> Sparse:
        """Common terms reach much of a catalogue, so the profile's strongest find some items, to be scored exactly."""
        if self.mode == "items":
            return super()._shortlist(queries)
        terms, weights, _ = best_of(self._sparse_profiles(queries), _TERMS)
        strongest = Sparse.of_rows(terms, weights, self._vectors.width).keep(weights.ravel() > 0)
        items = best_of(product(strongest, self._leads), _FOUND).items
        return Sparse.of_rows(items, self._score_some(queries, items), self._width).keep(items.ravel() >= 0)

    def _score_some(self, queries: Queries, candidates: Indices) -> Floats:
        if self.mode == "items":
            return super()._score_some(queries, candidates)
        vectors = self._vectors.take(candidates.ravel())
        bounds = vectors.indptr[np.arange(len(queries) + 1) * candidates.shape[1]]
        shares = np.nan_to_num(look_up(self._sparse_profiles(queries), bounds, vectors.indices))
        return zero_as_nan(vectors.with_values(vectors.values * shares).row_sums().reshape(candidates.shape))

    def retrieve(self, queries: Queries, n: int, allowed: Mask | None = None) -> Picks:
        picks = super().retrieve(queries, n, allowed)
        return picks if allowed is None and n < _FOUND / 2 else self._completed(picks, queries, allowed)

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
