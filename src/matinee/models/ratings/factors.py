"""What the factor models of ratings share: the form of a prediction, and folding in a user."""

from __future__ import annotations

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.events import Events, mean_of
from matinee.data.queries import Pairs, Queries
from matinee.errors import MatineeError
from matinee.kernels import factors, histories
from matinee.kernels.sparse import Sparse, offsets
from matinee.kernels.types import Floats, Indices, Offsets
from matinee.models.trending import DAY
from matinee.models.vectors import VectorModel, cosines
from matinee.workers import Workers

Factors = Annotated[int, Field(ge=1, le=256, description="Length of each vector.")]
Iterations = Annotated[int, Field(ge=1, description="Passes over users and items.")]
HalfLife = Annotated[float | None, Field(gt=0, description="Days after which a rating counts half; none by default.")]

_BLOCK_COST = 5e8


def require_ratings(name: str, data: Dataset) -> None:
    if not data.feedback.rated:
        raise MatineeError(
            f"{name} needs ratings, and this log has {data.feedback.describe()}. "
            "Name a column of stars with --rating-col, or choose a model such as auto or als."
        )


def solve(
    targets: Sparse,
    weights: Floats,
    fixed: Floats,
    ridges: NDArray[Any],
    priors: Floats,
    workers: Workers,
    noise: Floats | None = None,
) -> Floats:
    """Each row's bias and factors by ridge regression towards its row of `priors`."""
    solved = priors.copy()
    ridges = np.broadcast_to(ridges, solved.shape).astype(np.float32, order="C")
    draws = np.zeros_like(solved) if noise is None else noise
    size = solved.shape[1]
    cost = (targets.indptr + np.arange(len(targets.indptr)) * size) * size**2

    def work(rows: slice) -> None:
        factors.solve_rows(targets, rows.start, weights, fixed, ridges[rows], draws[rows], solved[rows])

    workers.map(work, workers.split(cost, _BLOCK_COST) if len(solved) > 1 else [slice(0, len(solved))])
    return solved


def dots(indptr: Offsets, items: Indices, users: Floats, vectors: Floats) -> Floats:
    values = np.empty(len(items), np.float32)
    factors.pair_dots(indptr, items, users, vectors, values)
    return values


def as_users(rows: Floats) -> Floats:
    """(bias, factors) as (1, factors, bias), whose dot product with `as_items` is the prediction."""
    vectors = np.concatenate([rows, rows[:, :1]], axis=1)
    vectors[:, 0] = 1
    return vectors


def as_items(rows: Floats) -> Floats:
    return np.concatenate([rows, np.ones((len(rows), 1), np.float32)], axis=1)


class Sides(NamedTuple):
    """One log's cells by user and by item. `order` takes values from the first arrangement to the second."""

    by_user: Sparse
    by_item: Sparse
    order: Offsets

    @classmethod
    def of(cls, cells: Sparse) -> Sides:
        starts = offsets(np.bincount(cells.indices, minlength=cells.width))
        order = histories.group(cells.indices, starts)
        return cls(cells, Sparse(starts, cells.rows[order], cells.values[order], cells.height), order)


class FactorModel(VectorModel):
    """A rating is the mean, a bias for the user and for the item, and the dot product of their vectors.

    Ratings are standardised, so that the settings mean the same on any scale.
    """

    appeal: ClassVar[str] = "You are likely to rate it highly"

    _mean: float
    _spread: float
    _newest: float
    _users: Floats

    @abstractmethod
    def _factorise(self, data: Dataset, workers: Workers) -> tuple[Floats, Floats]:
        """A row of bias and factors for each user, and one for each item."""

    @abstractmethod
    def _ridges(self, counts: Floats) -> NDArray[Any]:
        """The penalties for rows with this much weight of ratings each."""

    def _fit(self, data: Dataset, workers: Workers) -> None:
        require_ratings(self.name, data)
        mean = self._mean = mean_of(data.shards(), lambda ratings: ratings.values)
        self._spread = mean_of(data.shards(), lambda ratings: (ratings.values - np.float32(mean)) ** 2) ** 0.5 or 1.0
        self._newest = data.newest
        self._users, items = self._factorise(data, workers)
        self._set_items(as_items(items))

    def _targets(self, ratings: Events) -> Sparse:
        return ratings.matrix((ratings.values - self._mean) / self._spread)

    def _weights(self, ratings: Events) -> Floats:
        if half_life := getattr(self, "half_life", None):
            return np.exp2(np.clip((ratings.times - self._newest) / (half_life * DAY), -30, 0)).astype(np.float32)
        return np.ones(len(ratings.items), np.float32)

    def _priors(self, queries: Queries) -> Floats:
        """Each user's row before any rating is known."""
        return np.zeros((len(queries), self._items.shape[1] - 1), np.float32)

    def _fold_in(self, queries: Queries) -> Floats:
        targets, weights = self._targets(queries.history), self._weights(queries.history)
        ridges = self._ridges(targets.with_values(weights).row_sums())
        return solve(targets, weights, self._items, ridges, self._priors(queries), Workers(1))

    def _rows(self, queries: Queries) -> Floats:
        """The stored row where the history is the trained one, and otherwise one solved from the history."""
        rows = self._users[queries.users]
        if not queries.unchanged.all():
            changed = np.flatnonzero(~queries.unchanged)
            rows[changed] = self._fold_in(queries.take(changed))
        return rows

    def _embed(self, queries: Queries) -> Floats:
        def compute() -> Floats:
            vectors = as_users(self._rows(queries)) * np.float32(self._spread)
            vectors[:, -1] += self._mean
            return vectors

        return queries.once_for(self._items, compute)

    @property
    def predicts(self) -> bool:
        return True

    def _predict(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        return dots(pairs.indptr, pairs.items, self._embed(queries), self._items)

    def similarity(self, items: Indices, width: int) -> Floats:
        return cosines(self, lambda: self._items[:, 1:-1], items)
