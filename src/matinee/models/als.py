"""Matrix factorisation for implicit feedback."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.als import LANES, aligned, solver
from matinee.kernels.types import Doubles, Floats, Indices, Sparse
from matinee.models.history import Amounts, HistoryModel, typical_audience
from matinee.workers import Workers, batches

# Enough conjugate-gradient steps to reach a user's vector from nothing.
_FOLD_IN_STEPS = 12
_BLOCK_COST = 5e7


class ALS(HistoryModel):
    """Users and items as vectors, by alternating least squares (Hu, Koren and Volinsky, 2008).

    Each half step works in the basis where the fixed side's regularised Gram matrix is the identity. That
    preconditions the conjugate gradients, so very few steps are needed, and none multiplies by that matrix.
    """

    name: ClassVar[str] = "als"

    factors: int = Field(64, ge=1, le=1024, description="Length of each vector.")
    iterations: int = Field(10, ge=1, description="Passes over users and items.")
    regularisation: float | None = Field(
        None, gt=0, description="Penalty on the vectors' squares. By default it grows with the log."
    )
    confidence: float = Field(4.0, ge=0, le=1e4, description="Extra weight of an event over an empty cell.")
    steps: int = Field(2, ge=1, le=100, description="Conjugate-gradient steps for each vector in each pass.")
    amounts: Amounts = 1.0

    # Both are held in the basis that whitens the items.
    _users: Floats
    _items: Floats
    _unwhiten: Floats

    def _fit(self, data: Dataset, workers: Workers) -> None:
        by_user = self._extra(self.training_matrix(data.histories))
        by_item = by_user.transposed()
        width = -(-self.factors // LANES) * LANES  # The spare columns are zero, and stay so.
        users, items = aligned(by_user.height, width), aligned(by_item.height, width)
        start = np.random.default_rng(self.seed).random((len(users), self.factors), np.float32)
        users[:, : self.factors] = (start - 0.5) * 0.2
        ridge = np.eye(width) * (self.regularisation or self._default_regularisation(by_item))
        white_users, white_items = aligned(*users.shape), aligned(*items.shape)
        gram = users.T @ users
        for _ in workers.track("Fitting als", range(self.iterations)):
            gram = self._half_step(by_item, items, users, white_users, gram + ridge, workers)
            gram = self._half_step(by_user, users, items, white_items, gram + ridge, workers)
        root, _ = _roots(items.T @ items + ridge)
        self._users, self._items, self._unwhiten = users @ root, white_items, root.T.copy()

    def _default_regularisation(self, by_item: Sparse) -> float:
        return ((1 + self.confidence) * typical_audience(by_item.lengths)) ** 0.5 * 1.2

    def _extra(self, weights: Sparse) -> Sparse:
        return weights.with_values(weights.values * np.float32(self.confidence))

    def _half_step(
        self, extra: Sparse, vectors: Floats, fixed: Floats, white: Floats, gram: Doubles, workers: Workers
    ) -> Doubles:
        """Improve `vectors` in place, given the `fixed` side's Gram matrix. Returns their own."""
        root, inverse = _roots(gram)
        width = len(root)
        solve = solver(width)
        workers.map(lambda rows: np.matmul(fixed[rows], inverse.T, out=white[rows]), batches(len(fixed), 16_384))

        def work(rows: slice) -> Doubles:
            block = aligned(rows.stop - rows.start + 3, width)
            np.matmul(vectors[rows], root, out=block[3:])
            solve(extra, rows.start, white, block[3:], block[:3], self.steps)
            solved = np.matmul(block[3:], inverse, out=vectors[rows])
            return (solved.T @ solved).astype(np.float64)

        cost = (extra.indptr + np.arange(len(extra.indptr)) * (width // 2)) * width
        return np.sum(workers.map(work, workers.split(cost, _BLOCK_COST)), axis=0)

    def _vectors(self, queries: Queries) -> Floats:
        """The stored vector where the history is the trained one, and otherwise one solved from the history."""
        stored = queries.unchanged if self.recency == 1 else np.zeros(len(queries), np.bool_)
        vectors = self._users[queries.users]
        if not stored.all():
            weights = self.weights(queries)
            extra = self._extra(weights.keep(weights.values > 0).take(np.flatnonzero(~stored)))
            block = aligned(extra.height + 3, vectors.shape[1])
            solver(vectors.shape[1])(extra, 0, self._items, block[3:], block[:3], _FOLD_IN_STEPS)
            vectors[~stored] = block[3:]
        return vectors

    def _score(self, queries: Queries) -> Floats:
        vectors = self._vectors(queries)
        scores = vectors @ self._items.T
        scores[~vectors.any(axis=1)] = np.nan
        return scores

    def similarity(self, items: Indices, width: int) -> Floats:
        vectors = self._items @ self._unwhiten
        lengths = np.linalg.norm(vectors, axis=1)
        vectors /= np.where(lengths > 0, lengths, np.nan)[:, None]
        return vectors[items] @ vectors.T

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        """The paper's decomposition: a score is a sum over the history of similarities as this user sees them."""
        weights = self.weights(queries)
        extra = self._extra(weights).values.clip(0)
        terms = np.zeros((len(extra), picks.shape[1]), np.float32)
        for query, row in enumerate(picks):
            events = slice(weights.indptr[query], weights.indptr[query + 1])
            seen = self._items[weights.indices[events]]
            system = np.eye(seen.shape[1], dtype=np.float32) + (seen.T * extra[events]) @ seen
            terms[events] = seen @ np.linalg.solve(system, self._items[row].T) * (row >= 0)
        return terms * ((1 + extra) * (weights.values > 0))[:, None]


def _roots(gram: Doubles) -> tuple[Floats, Floats]:
    """The Cholesky factor and its inverse."""
    from scipy.linalg.lapack import dtrtri

    root = np.linalg.cholesky(gram + np.eye(len(gram)) * np.trace(gram) * 1e-7 / len(gram))
    return root.astype(np.float32), dtrtri(root, lower=1)[0].astype(np.float32)
