"""A linear autoencoder over items, solved in closed form."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.data.shards import column_counts
from matinee.kernels import products
from matinee.kernels.sparse import Sparse, totals_of
from matinee.kernels.types import Floats, Indices
from matinee.models import precision
from matinee.models.base import Ranges
from matinee.models.history import HistoryModel, paired, times, typical_audience, zero_as_nan
from matinee.models.shortlists import Shortlisted, opinions, product, summed
from matinee.workers import Workers


class EASE(HistoryModel, Shortlisted):
    """Each item regressed on all the others (Steck, 2019).

    The weights among the `dense_items` most used items are exact. Those of the tail beyond are solved
    in small neighbourhoods and kept sparse, so time and memory stay bounded in any catalogue.
    """

    name: ClassVar[str] = "ease"
    ranges: ClassVar[Ranges] = {
        "regularisation": (5.0, 5000.0),
        "dropout": (0.0, 0.7),
        "amounts": (0.0, 1.0),
        "disliked": (-0.3, 1.0),
        "recency": (0.7, 1.0),
    }

    regularisation: float | None = Field(
        None, gt=0, description="Penalty on the weights' squares. By default it grows with the log."
    )
    dropout: float = Field(0.33, ge=0, lt=1, description="Penalise weights from much-used items, as dropout would.")
    dense_items: int = Field(12_000, ge=1, description="Items solved exactly, in 4 x this squared bytes.")
    max_items: int = Field(100_000, ge=1, description="It has no opinion beyond this many of the most used items.")

    _head: Indices
    _place: Indices
    _dense: Floats
    _tail: Sparse

    def needs(self, data: Dataset) -> dict[str, float]:
        used = min(data.used_items, self.max_items)
        dense = min(used, self.dense_items)
        return super().needs(data) | {"lower dense_items": 4.0 * dense**2, "lower max_items": 8000.0 * (used - dense)}

    def _fit(self, data: Dataset, workers: Workers) -> None:
        by_user = data.shards(workers).map(paired).map(self.using().training_matrix)
        counts = column_counts(by_user)
        used = np.argsort(-counts, kind="stable")[: min(int(np.count_nonzero(counts)), self.max_items)].astype(np.int32)
        squares = by_user.total(lambda part: totals_of(part.indices, part.values**2, part.width))
        ridge = self.regularisation or default_regularisation(counts)
        penalties = (ridge + squares * (self.dropout / (1 - self.dropout))).astype(np.float32)
        self._head = np.sort(used[: self.dense_items])
        self._place = np.full(len(counts), -1, np.int32)
        self._place[self._head] = np.arange(len(self._head))
        self._tail = precision.tail_weights(by_user, self._head, used[self.dense_items :], penalties)
        self._dense = precision.dense_weights(by_user, self._head, penalties)

    def _score(self, queries: Queries) -> Floats:
        weights = self.weights(queries)
        scores = times(weights, self._tail)
        products.add_dense_rows(weights, self._place, self._head, self._dense, scores)
        return zero_as_nan(scores)

    def _shortlist(self, queries: Queries) -> Sparse:
        weights, size = self.weights(queries), len(self._head)
        table = np.zeros((len(queries), size), np.float32)
        products.add_dense_rows(weights, self._place, np.arange(size, dtype=np.int32), self._dense, table)
        head = Sparse.of_rows(np.tile(self._head, (len(queries), 1)), table, self._width)
        return opinions(summed([head, product(weights, self._tail)]))

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        weights = self.weights(queries)
        terms = products.sparse_terms(weights, self._tail, picks)
        products.add_dense_terms(weights, self._place, self._dense, picks, terms)
        return terms


def default_regularisation(counts: NDArray[Any]) -> float:
    return round(10 * typical_audience(counts) ** 0.5, 1)
