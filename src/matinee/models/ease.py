"""A linear autoencoder over items, solved in closed form."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels import products
from matinee.kernels.types import Floats, Indices, Sparse
from matinee.models import precision
from matinee.models.base import Ranges
from matinee.models.history import HistoryModel, typical_audience, zero_as_nan
from matinee.workers import Workers


class EASE(HistoryModel):
    """Each item regressed on all the others (Steck, 2019).

    The weights among the `dense_items` most used items are exact. Those of the remaining tail are solved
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

    _head: Indices
    _place: Indices
    _dense: Floats
    _tail: Sparse

    def _fit(self, data: Dataset, workers: Workers) -> None:
        by_item = self.training_matrix(data.histories).transposed()
        counts = by_item.lengths
        used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].astype(np.int32)
        ridge = self.regularisation or default_regularisation(counts)
        penalties = by_item.with_values(by_item.values**2 * (self.dropout / (1 - self.dropout))).row_sums()
        penalties += ridge
        self._head = np.sort(used[: self.dense_items])
        self._place = np.full(len(counts), -1, np.int32)
        self._place[self._head] = np.arange(len(self._head))
        self._dense = precision.dense_weights(by_item.take(self._head), penalties[self._head], workers)
        self._tail = precision.tail_weights(by_item, used[self.dense_items :], penalties, workers)

    def _score(self, queries: Queries) -> Floats:
        weights = self.weights(queries)
        scores = np.zeros((len(queries), weights.width), np.float32)
        products.add_dense_rows(weights, self._place, self._head, self._dense, scores)
        products.add_sparse_rows(weights, self._tail, scores)
        return zero_as_nan(scores)

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        weights = self.weights(queries)
        terms = products.sparse_terms(weights, self._tail, picks)
        products.add_dense_terms(weights, self._place, self._dense, picks, terms)
        return terms


def default_regularisation(counts: NDArray[Any]) -> float:
    return round(10 * typical_audience(counts) ** 0.5, 1)
