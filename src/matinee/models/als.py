"""Matrix factorisation for implicit feedback."""

from __future__ import annotations

from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.data.shards import Shard, Shards, transposed
from matinee.kernels.als import flush, solver
from matinee.kernels.dense import times_triangle
from matinee.kernels.simd import aligned, padded
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Doubles, Floats, Indices
from matinee.models.base import Ranges
from matinee.models.history import Amounts, HistoryModel, typical_audience
from matinee.models.vectors import VectorModel, cosines
from matinee.workers import Workers, batches

# Enough conjugate-gradient steps to reach a user's vector from nothing.
_FOLD_IN_STEPS = 12
# Overshooting each half step anticipates the other side's answer to it.
_OVERSHOOT = 1.3
_BLOCK_COST = 1e8


class ALS(VectorModel, HistoryModel):
    """Users and items as vectors, by alternating least squares (Hu, Koren and Volinsky, 2008).

    Each half step works in the basis where the fixed side's regularised Gram matrix is the identity, which
    preconditions the conjugate gradients. Between passes the two sides are rebalanced to the same scale.
    """

    name: ClassVar[str] = "als"
    ranges: ClassVar[Ranges] = {
        "factors": [16, 32, 64, 128],
        "regularisation": (1.0, 500.0),
        "confidence": (0.3, 60.0),
        "amounts": (0.0, 1.5),
        "disliked": (0.0, 1.0),
        "recency": (0.8, 1.0),
    }

    factors: int = Field(64, ge=1, le=512, description="Length of each vector.")
    iterations: int = Field(10, ge=1, description="Passes over users and items.")
    regularisation: float | None = Field(
        None, gt=0, le=1e9, description="Penalty on the vectors' squares. By default it grows with the log."
    )
    confidence: float = Field(4.0, ge=0, le=1e4, description="Extra weight of an event over an empty cell.")
    amounts: Amounts = 1.0

    # Both sides are held in the basis that whitens the items.
    _users: Floats
    _unwhiten: Floats

    def _fit(self, data: Dataset, workers: Workers) -> None:
        plain = self.using()
        by_user = data.shards(workers).map(lambda events: plain._extra(plain.training_matrix(events)))
        by_item = transposed(by_user)
        width = _row_length(self.factors)  # The spare columns are zero, and stay so.
        start = aligned(by_user.height, width)
        np.random.default_rng(self.seed).random(dtype=np.float32, out=start)
        start -= 0.5
        start *= np.float32(0.1) * (np.arange(width) < self.factors)
        users = _Side(by_user, start, np.eye(width), (start.T @ start).astype(np.float64), lower=True)
        items = _Side(by_item, aligned(by_item.height, width), np.eye(width), users.gram, lower=False)
        counts = by_item.joined(lambda part: part.lengths)
        ridge = self.regularisation or 1.2 * ((1 + self.confidence) * typical_audience(counts)) ** 0.5
        # High confidence makes the systems harder to solve.
        steps = 1 + int(self.confidence > 8) + int(self.confidence > 80)
        white, balance = aligned(max(by_user.height, by_item.height), width), np.eye(width)
        for turn in workers.track("Fitting als", range(self.iterations)):
            last = turn == self.iterations - 1
            stride = _OVERSHOOT if turn and not last else 1.0
            balance = _balance(users.gram, items.gram, ridge / 100)
            items = _half_step(items, users, white, users.gram + ridge * np.linalg.inv(balance), steps, stride)
            users = _half_step(users, items, white, items.gram + ridge * balance, steps + last, stride)
        self._users = users.vectors
        self._set_items(white[: by_item.height].copy())
        self._unwhiten = (np.linalg.inv(users.basis).T @ _power(balance, -0.5)).astype(np.float32)

    def _extra(self, weights: Sparse) -> Sparse:
        return weights.with_values(weights.values * np.float32(self.confidence))

    def embeddings(self, queries: Queries | None = None) -> Floats:
        if queries is None:
            return (self._items @ self._unwhiten)[:, : self.factors]
        return np.linalg.solve(self._unwhiten, self._embed(queries).T).T[:, : self.factors]

    def _embed(self, queries: Queries) -> Floats:
        """The stored vector where the history is the trained one, and otherwise one solved from the history."""
        return queries.once_for(self._users, lambda: self._folded_in(queries), self.disliked, self._fading)

    def _folded_in(self, queries: Queries) -> Floats:
        vectors = self._users[queries.users]
        changed = np.flatnonzero(~queries.unchanged | (self._fading != (1, 0)))
        if len(changed):
            weights = self.weights(queries)
            extra = self._extra(weights.keep(weights.values > 0).take(changed))
            solved = np.zeros((len(changed), vectors.shape[1]), np.float32)
            solver(vectors.shape[1])(extra, 0, self._items, solved, _FOLD_IN_STEPS, 1.0)
            vectors[changed] = solved
        vectors[~vectors.any(axis=1)] = np.nan
        return vectors

    def similarity(self, items: Indices, width: int) -> Floats:
        return cosines(self, self.embeddings, items)

    def contributions(self, queries: Queries, picks: Indices) -> Floats:
        """The paper's decomposition: a score is a sum over the history of similarities as this user sees them."""
        from scipy.linalg.lapack import sposv

        weights = self.weights(queries)
        terms = np.zeros((len(weights.values), picks.shape[1]), np.float32)
        for query, row in enumerate(picks):
            events = np.arange(weights.indptr[query], weights.indptr[query + 1])
            events = events[weights.values[events] > 0]
            seen, extra = self._items[weights.indices[events]], weights.values[events] * np.float32(self.confidence)
            system = np.eye(seen.shape[1], dtype=np.float32) + (seen.T * extra) @ seen
            terms[events] = seen @ sposv(system.T, self._items[row].T)[1] * (1 + extra[:, None]) * (row >= 0)
        return terms


def _row_length(factors: int) -> int:
    """Whole cache lines, but for the shortest rows."""
    return padded(factors) if factors <= 24 else 2 * padded(-(-factors // 2))


class _Side(NamedTuple):
    """`vectors` stay in the basis they were solved in. The real ones are `vectors @ basis`, and have this `gram`.

    One side's basis is `lower` triangular and the other's upper, which makes every change of basis triangular.
    """

    extra: Shards[Sparse]
    vectors: Floats
    basis: Doubles
    gram: Doubles
    lower: bool


def _half_step(side: _Side, fixed: _Side, white: Floats, system: Doubles, steps: int, stride: float) -> _Side:
    """Improve one side's vectors in place, given the `fixed` side's regularised Gram matrix."""
    root, inverse = _roots(system, side.lower)
    extra, vectors, width, white = side.extra, side.vectors, len(root), white[: len(fixed.vectors)]
    into, whiten = (side.basis @ root).astype(np.float32), (fixed.basis @ inverse.T).astype(np.float32)
    lower = side.lower

    def whitened(rows: slice) -> None:
        white[rows] = fixed.vectors[rows]
        times_triangle(white[rows], whiten, not lower)

    extra.workers.map(whitened, batches(len(white), min(4096, len(white) // extra.workers.threads + 1)))

    def improve(shard: Shard[Sparse]) -> tuple[Floats, Doubles]:
        part, own = shard.part, np.require(vectors[shard.rows], requirements="W")

        def work(rows: slice) -> Doubles:
            block = own[rows]
            times_triangle(block, into, lower)
            solver(width)(part, rows.start, white, block, steps, stride)
            flush(block)
            return (block.T @ block).astype(np.float64)

        cost = (part.indptr + np.arange(len(part.indptr)) * (width // 2)) * width
        return own, np.sum(shard.workers.map(work, shard.workers.split(cost, _BLOCK_COST)), axis=0)

    gram = np.zeros((width, width))
    for rows, (own, share) in zip(extra.ranges, extra.each(improve), strict=True):
        vectors[rows], gram = own, gram + share
    return side._replace(basis=inverse, gram=inverse.T @ gram @ inverse)


def _balance(user_gram: Doubles, item_gram: Doubles, slack: float) -> Doubles:
    """S such that S U S = V.

    Multiplying the users by its root and dividing the items by it leaves every score alone and makes the
    penalty least. Penalising the users by S and the items by its inverse does the same without moving them.
    """
    spare = np.eye(len(user_gram)) * (slack + 1e-6 * max(user_gram.max(), item_gram.max()))
    root, inverse = _roots(user_gram + spare, lower=True)
    return inverse.T @ _power(root.T @ (item_gram + spare) @ root, 0.5) @ inverse


def _power(symmetric: Doubles, exponent: float) -> Doubles:
    values, basis = np.linalg.eigh(symmetric)
    return (basis * values**exponent) @ basis.T


def _roots(system: Doubles, lower: bool) -> tuple[Doubles, Doubles]:
    """A triangular R such that R R' is the system, and its inverse."""
    from scipy.linalg.lapack import dtrtri

    if not lower:
        root, inverse = _roots(np.flip(system), lower=True)
        return np.flip(root), np.flip(inverse)
    root = np.linalg.cholesky(system + np.eye(len(system)) * system.max() * 1e-6)
    return root, dtrtri(root, lower=1)[0]
