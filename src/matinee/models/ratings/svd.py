"""The truncated singular value decomposition."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.queries import Pairs, Queries
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices
from matinee.models.base import Ranges
from matinee.models.ratings.biases import Biases
from matinee.models.ratings.factors import as_items, as_users, dots
from matinee.models.ratings.side import through
from matinee.models.vectors import VectorModel, cosines
from matinee.workers import Workers


class SVD(VectorModel):
    """The best low-rank approximation R = U S V' of the whole matrix, in which a missing cell is zero.

    A user's row of U S is their row of R times V, so anyone is folded in exactly. It also takes plays or clicks.
    """

    name: ClassVar[str] = "svd"
    ranges: ClassVar[Ranges] = {"factors": (2, 100)}

    factors: int | None = Field(None, ge=1, le=256, description="Directions kept; by default up to 20, none of noise.")
    centre: bool = Field(True, description="Take user and item biases off ratings first. Off suits lists, not stars.")

    _rated: bool
    _biases: Biases | None
    _basis: Floats
    _singular_values: Floats

    def _fit(self, data: Dataset, workers: Workers) -> None:
        from sklearn.utils.extmath import randomized_svd

        self._rated = data.feedback.rated
        self._biases = Biases.of(data.histories) if self.centre and self._rated else None
        matrix = self._matrix(data.histories).to_scipy()
        _, values, basis = randomized_svd(matrix, self.factors or 20, n_iter=8, random_state=self.seed)
        # A random matrix of this size and energy has singular values up to this (Marchenko and Pastur, 1967).
        edge = np.sqrt(matrix.data @ matrix.data / np.prod(matrix.shape)) * np.sqrt(matrix.shape).sum()
        rank = self.factors or max(1, np.count_nonzero(values > edge))
        self._singular_values, self._basis = values[:rank], np.ascontiguousarray(basis[:rank].T)
        offsets = self._biases.items if self._biases else np.zeros(len(self._basis), np.float32)
        self._set_items(as_items(np.column_stack([offsets, self._basis])))

    def _matrix(self, events: Events) -> Sparse:
        if self._biases:
            return events.matrix(self._biases.residuals(events))
        return events.matrix(events.values if self._rated else events.strengths)

    def _embed(self, queries: Queries) -> Floats:
        history = queries.history
        levels = self._biases.levels(history) if self._biases else np.where(history.lengths, 0, np.nan)
        return as_users(np.column_stack([levels.astype(np.float32), through(self._matrix(history), self._basis)]))

    @property
    def predicts(self) -> bool:
        return self._rated

    @property
    def expects_stars(self) -> bool:
        return self._biases is not None

    def _predict(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        return dots(pairs.indptr, pairs.items, self._embed(queries), self._items)

    def similarity(self, items: Indices, width: int) -> Floats:
        return cosines(self, lambda: self._basis * self._singular_values, items)
