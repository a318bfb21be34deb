"""Models that weigh the events of a history, and the simplest kind: a sum of one row per event."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from matinee.data.events import Events
from matinee.data.queries import Queries
from matinee.kernels import products
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices
from matinee.models.base import Model
from matinee.models.shortlists import Shortlisted, opinions, product

# Pairs of items are counted among this many of a user's latest events, since they grow with the square.
_PAIRED_EVENTS = 5000

Disliked = Annotated[float, Field(ge=-1, le=1, description="Weight of a disliked item, where a liked one has 1.")]
Amounts = Annotated[float, Field(ge=0, le=2, description="How much large amounts count; at 0 all are alike.")]
Recency = Annotated[float, Field(gt=0, le=1, description="Weight of each event relative to the one after it.")]


class HistoryModel(Model):
    """A model that computes the user from a weighted history."""

    disliked: Disliked = 0.0
    amounts: Amounts = 0.0
    recency: Recency = 1.0
    staleness: float = Field(
        0.0, ge=0, le=2, description="An event counts 1 / its age to this power, against the newest."
    )

    def _weigh(self, events: Events) -> Floats:
        liked = events.strengths**self.amounts if self.amounts else np.float32(1)
        return np.where(events.liked, liked, np.float32(self.disliked))

    def training_matrix(self, events: Events) -> Sparse:
        """Users by items, holding the events with a positive weight."""
        weights = self._weigh(events)
        return events.matrix(weights).keep(weights > 0)

    def weights(self, queries: Queries) -> Sparse:
        """Queries by items, with an entry for every event."""
        key = (self.disliked, self.amounts)
        plain = queries.once(key, lambda: self._weigh(queries.history))
        return queries.once((*key, *self._fading), lambda: queries.faded(plain, *self._fading))

    @property
    def _fading(self) -> tuple[float, float]:
        return self.recency, self.staleness


class LinkedItems(HistoryModel, Shortlisted):
    """Scores an item by its links from the items in the history."""

    _links: Sparse

    def _score(self, queries: Queries) -> Floats:
        return zero_as_nan(times(self.weights(queries), self._links))

    def _shortlist(self, queries: Queries) -> Sparse:
        return opinions(product(self.weights(queries), self._links))

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        return products.sparse_terms(self.weights(queries), self._links, picks)


def paired(events: Events) -> Events:
    return events.latest(_PAIRED_EVENTS)


def times(weights: Sparse, matrix: Sparse) -> Floats:
    """The product of two sparse matrices, as a dense one."""
    product = np.zeros((weights.height, matrix.width), np.float32)
    products.add_sparse_rows(weights, matrix, product)
    return product


def zero_as_nan(table: Floats) -> Floats:
    """In a sum over links, zero means that nothing led to the item."""
    products.blank_zeros(table)
    return table


def typical_audience(counts: NDArray[Any]) -> float:
    """How many users the item of a random event has. The best regularisation grows with its square root."""
    if len(counts) > 100:  # One or two items that everyone has say nothing of the others.
        counts = np.minimum(counts, 2 * np.partition(counts, -3)[-3])
    return max(float(np.square(counts, dtype=np.float64).sum() / max(counts.sum(), 1)), 1.0)
