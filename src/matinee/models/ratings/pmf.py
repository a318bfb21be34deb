"""Probabilistic matrix factorisation with side features."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.types import Floats
from matinee.models.base import Model
from matinee.models.ratings.als import Alternating, Regularisation
from matinee.models.ratings.factors import Iterations, as_items
from matinee.models.ratings.side import Regression, through
from matinee.workers import Workers


class PMF(Alternating):
    """Factorisation in which each vector is pulled towards what its features predict, so none needs ratings.

    It minimises |r - u.v|² + λ|u - Wa|² + λ|v - W'b|² and a penalty on W and W', where a and b are the user's
    and the item's features (Salakhutdinov and Mnih, 2008; Agarwal and Chen, 2009).
    """

    name: ClassVar[str] = "pmf"

    regularisation: Regularisation = 0.035
    iterations: Iterations = 10
    feature_regularisation: float = Field(8.0, gt=0, description="Penalty on the features' weights, relative to λ.")

    _trait_weights: Floats
    _term_weights: Floats

    def _factorise(self, data: Dataset, workers: Workers) -> tuple[Floats, Floats]:
        size = self.factors + 1
        regressions = (Regression(data.terms, size), Regression(data.traits, size))
        self._term_weights, self._trait_weights = (regression.weights for regression in regressions)

        def pull(side: int, rows: Floats) -> Floats:
            residuals = rows - regressions[side].predict()
            for _ in range(2):
                regressions[side].improve(residuals, np.full(size, self.feature_regularisation))
            return rows - residuals

        return self._alternate(data, pull, workers)

    def extended(self, data: Dataset) -> Model:
        added = through(data.terms.take(np.arange(self._width, len(data.items))), self._term_weights)
        other = self.changed(width=len(data.items))
        other._set_items(np.concatenate([self._items, as_items(added)]))
        return other

    def _priors(self, queries: Queries) -> Floats:
        return through(queries.traits, self._trait_weights)
