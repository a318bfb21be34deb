"""The parts of the Gibbs sampler behind `bayesian`. Each draws its own unknowns given all the others."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from matinee.kernels import factors
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Doubles, Floats, Indices
from matinee.models.ratings.factors import solve
from matinee.models.ratings.levels import star_levels
from matinee.models.ratings.side import Regression
from matinee.workers import Workers, batches

_CUT_SAMPLE = 200_000


def _precision(values: Floats, rng: np.random.Generator) -> NDArray[Any]:
    """Of each column of zero-mean values, under a weak prior."""
    squares = np.einsum("i...,i...->...", values, values)
    return np.asarray(rng.gamma((len(values) + 2) / 2, 2 / (squares + 0.1)), np.float32)


class Side:
    """The users' or the items' rows. Each is Gaussian around what its groups of features predict."""

    def __init__(self, count: int, size: int, groups: list[Sparse], rng: np.random.Generator) -> None:
        (self._rng,) = rng.spawn(1)  # The two sides draw on different threads.
        self.rows = self._noise(count, size) * np.float32(0.1)
        self.centre, self.precisions = np.zeros(size, np.float32), np.full(size, 10, np.float32)
        self.regressions = [Regression(features, size) for features in groups]
        self._expected = np.zeros_like(self.rows)
        self._ridges = [np.full(size, 10, np.float32) for _ in groups]

    def _noise(self, *shape: int) -> Floats:
        return self._rng.standard_normal(shape, np.float32)

    def draw_rows(self, targets: Sparse, weights: Floats, other: Side, workers: Workers) -> None:
        noise = self._noise(*self.rows.shape)
        self.rows = solve(targets, weights, other.rows, self.precisions, self._expected, workers, noise)

    def draw_priors(self) -> None:
        rest, scales = self.rows - self._expected, 1 / np.sqrt(self.precisions)
        shift = rest.mean(axis=0) + self._noise(len(scales)) * scales / np.float32(len(rest) ** 0.5)
        self.centre += shift
        rest -= shift
        for regression, ridges in zip(self.regressions, self._ridges, strict=True):
            if len(regression.weights):
                regression.improve(rest, ridges / self.precisions, self._noise(*regression.weights.shape) * scales)
                ridges[:] = _precision(regression.weights, self._rng)
        self.precisions, self._expected = _precision(rest, self._rng), self.rows - rest


class Effect:
    """An offset for each group of ratings, such as one user's on one day."""

    def __init__(self, keys: NDArray[np.int64], rng: np.random.Generator) -> None:
        self.keys, groups = np.unique(keys, return_inverse=True)
        self._groups: Indices = groups.astype(np.int32)
        self.values, self._ridge, self._rng = np.zeros(len(self.keys), np.float32), 30.0, rng

    def draw(self, rest: Floats, weights: Floats) -> None:
        noise = self._rng.standard_normal(len(self.values), np.float32)
        factors.draw_effects(self._groups, weights, self._ridge, noise, self.values, rest)
        self._ridge = float(_precision(self.values, self._rng))


class Probit:
    """A rating is the level into which a hidden, noisy liking falls (Albert and Chib, 1993)."""

    def __init__(self, ratings: Floats, rng: np.random.Generator) -> None:
        self.levels, self.stars = star_levels(ratings)
        self._shares, self._rng = np.cumsum(np.bincount(self.levels))[:-1] / len(ratings), rng
        self.cuts: Doubles = np.zeros(len(self._shares))

    def draw(self, expected: Floats, scales: Floats, workers: Workers) -> Floats:
        """The hidden likings. First the cuts move to where the model gives each level its true share."""
        from scipy.special import ndtr, ndtri

        sample = self._rng.integers(len(expected), size=min(20 * len(expected), _CUT_SAMPLE))
        imagined = np.sort(expected[sample] + scales[sample] * self._rng.standard_normal(len(sample), np.float32))
        self.cuts = imagined[(self._shares * len(sample)).astype(int)].astype(np.float64)
        bounds = np.concatenate([[-np.inf], self.cuts, [np.inf]]).astype(np.float32)
        hidden = self._rng.random(len(expected), np.float32)

        def work(block: slice) -> None:
            low, high = (bounds[shift:].take(self.levels[block]) for shift in (0, 1))
            below, above = (ndtr((bound - expected[block]) / scales[block]) for bound in (low, high))
            chance = np.clip(below + hidden[block] * (above - below), 1e-6, 1 - 1e-6)
            hidden[block] = np.clip(expected[block] + scales[block] * ndtri(chance), low, high)

        workers.map(work, batches(len(hidden), 1 << 15))
        return hidden
