"""Two small sources that are of use only inside a pipeline."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats
from matinee.models.history import Amounts, HistoryModel, times, zero_as_nan
from matinee.models.shortlists import Shortlisted, is_wide, opinions, product
from matinee.workers import Workers

# A group's taste in an item is believed once about this many likes are expected of it.
_PRIOR_LIKES = 10
# In a wide catalogue it has an opinion on this many of the most liked items.
_MOST_ITEMS = 5000


class Demographic(Shortlisted):
    """Popularity, adjusted by how much more than others the user's groups like each item."""

    name: ClassVar[str] = "demographic"
    appeal: ClassVar[str] = "Popular with people like you"

    _popularity: Floats
    _lifts: Sparse

    def _fit(self, data: Dataset, workers: Workers) -> None:
        data = data.sample()
        events = data.histories
        members = data.traits.with_values(np.ones(len(data.traits.indices))).to_scipy()
        likes = Sparse.from_scipy(members.T @ events.matrix(events.liked).to_scipy())
        self._popularity = events.item_totals(events.liked)
        group_likes = likes.row_sums()
        if is_wide(self._width):
            likes = likes.keep(np.isin(likes.indices, np.argsort(-self._popularity, kind="stable")[:_MOST_ITEMS]))
        expected = group_likes[likes.rows] * self._popularity[likes.indices] / max(events.liked.sum(), 1)
        self._lifts = likes.with_values(np.log((likes.values + _PRIOR_LIKES) / (expected + _PRIOR_LIKES)))

    def _score(self, queries: Queries) -> Floats:
        if not queries.traits.width:
            return np.full((len(queries), len(self._popularity)), np.nan, np.float32)
        return np.exp(zero_as_nan(times(queries.traits, self._lifts))) * np.sqrt(self._popularity)

    def _shortlist(self, queries: Queries) -> Sparse:
        lifts = opinions(product(queries.traits, self._lifts))
        return lifts.with_values(np.exp(lifts.values) * np.sqrt(self._popularity[lifts.indices]))


class Favourites(HistoryModel, Shortlisted):
    """The user's own items, by how much and how lately they had them."""

    name: ClassVar[str] = "favourites"

    amounts: Amounts = 1.0

    def _fit(self, data: Dataset, workers: Workers) -> None:
        """Everything it needs comes with the query."""

    def _score(self, queries: Queries) -> Floats:
        return zero_as_nan(self.weights(queries).dense())

    def _shortlist(self, queries: Queries) -> Sparse:
        return opinions(self.weights(queries))
