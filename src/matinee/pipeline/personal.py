"""Two small sources that are of use only inside a pipeline."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.types import Floats, Sparse
from matinee.models.base import Model
from matinee.models.history import Amounts, HistoryModel, times, zero_as_nan
from matinee.workers import Workers

# A group's taste in an item is believed once about this many likes are expected of it.
_PRIOR_LIKES = 10


class Demographic(Model):
    """Popularity, adjusted by how much more than others the user's groups like each item."""

    name: ClassVar[str] = "demographic"
    appeal: ClassVar[str] = "Popular with people like you"

    _popularity: Floats
    _lifts: Sparse

    def _fit(self, data: Dataset, workers: Workers) -> None:
        events = data.histories
        members = data.traits.with_values(np.ones(len(data.traits.indices))).to_scipy()
        likes = Sparse.from_scipy(members.T @ events.matrix(events.liked).to_scipy())
        self._popularity = events.item_totals(events.liked)
        expected = likes.row_sums()[likes.rows] * self._popularity[likes.indices] / max(events.liked.sum(), 1)
        self._lifts = likes.with_values(np.log((likes.values + _PRIOR_LIKES) / (expected + _PRIOR_LIKES)))

    def _score(self, queries: Queries) -> Floats:
        if not queries.traits.width:
            return np.full((len(queries), len(self._popularity)), np.nan, np.float32)
        return np.exp(zero_as_nan(times(queries.traits, self._lifts))) * np.sqrt(self._popularity)


class Favourites(HistoryModel):
    """The user's own items, by how much and how lately they had them."""

    name: ClassVar[str] = "favourites"
    appeal: ClassVar[str] = "One of your favourites"

    amounts: Amounts = 1.0

    def _fit(self, data: Dataset, workers: Workers) -> None:
        """Everything it needs comes with the query."""

    def _score(self, queries: Queries) -> Floats:
        return zero_as_nan(self.weights(queries).dense())
