"""Matrix factorisation of ratings, solved exactly one side at a time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.shards import Shard, concatenated, transposed
from matinee.kernels.sparse import Sparse, row_sums
from matinee.kernels.types import Floats
from matinee.models.base import Ranges
from matinee.models.ratings.factors import FactorModel, Factors, HalfLife, Iterations, solve
from matinee.workers import Workers

Regularisation = Annotated[float, Field(gt=0, le=1e3, description="Penalty on a vector's square, for each rating.")]


class LeastSquares(FactorModel):
    """Minimises the squared error on the known ratings, plus a penalty on each row that grows with its ratings."""

    ranges: ClassVar[Ranges] = {"factors": (8, 96), "regularisation": (0.005, 0.2), "prior_ratings": (10.0, 1000.0)}

    factors: Factors = 30
    regularisation: Regularisation = 0.03
    prior_ratings: float = Field(250.0, gt=0, description="Penalise every vector as if it had this many more ratings.")
    half_life: HalfLife = None

    def _ridges(self, counts: Floats) -> NDArray[Any]:
        return self.regularisation * (counts[:, None] + self.prior_ratings)

    def _random_rows(self, count: int, rng: np.random.Generator, scale: float) -> Floats:
        rows = rng.standard_normal((count, self.factors + 1), np.float32) * np.float32(scale)
        rows[:, 0] = 0
        return rows


class Weighted(NamedTuple):
    targets: Sparse
    weights: Floats


def _solve(fixed: Floats, ridges: NDArray[Any], priors: Floats, shard: Shard[Weighted]) -> Floats:
    return solve(*shard.part, fixed, ridges[shard.rows], priors[shard.rows], shard.workers)


class Alternating(LeastSquares):
    """Solves one side exactly while the other stands still."""

    iterations: Iterations = 8

    def _alternate(
        self, data: Dataset, pull: Callable[[int, Floats], Floats], workers: Workers
    ) -> tuple[Floats, Floats]:
        """`pull` says what the rows of the items (side 0) or of the users (side 1) are drawn towards next."""
        plain, histories, rng = self.model_copy(), data.shards(workers), np.random.default_rng(self.seed)
        by_user = histories.map(lambda ratings: Weighted(plain._targets(ratings), plain._weights(ratings)))
        by_item = transposed(by_user.map(lambda side: side.targets))
        if self.half_life:
            faded = transposed(by_user.map(lambda side: side.targets.with_values(side.weights)))
            sides = (by_item.zip(faded, lambda targets, weights: Weighted(targets, weights.values)), by_user)
        else:
            sides = (by_item.map(lambda targets: Weighted(targets, np.ones_like(targets.values))), by_user)
        ridges = [self._ridges(side.joined(lambda part: row_sums(part.targets.indptr, part.weights))) for side in sides]
        rows = [self._random_rows(by_item.height, rng, 0), self._random_rows(by_user.height, rng, 0.1)]
        for _ in workers.track(f"Fitting {self.name}", range(self.iterations)):
            for at, side in enumerate(sides):
                rows[at] = concatenated(side.each(partial(_solve, rows[1 - at], ridges[at], pull(at, rows[at]))))
        return rows[1], rows[0]


class ALSRatings(Alternating):
    """Biased matrix factorisation of ratings, by alternating least squares (Zhou et al., 2008)."""

    name: ClassVar[str] = "als-ratings"

    def _factorise(self, data: Dataset, workers: Workers) -> tuple[Floats, Floats]:
        return self._alternate(data, lambda _, rows: np.zeros_like(rows), workers)
