"""Predicting a user's or an item's row from its features."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from matinee.kernels import factors
from matinee.kernels.simd import aligned
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats


class Regression:
    """Weights from sparse features to rows of `size` numbers, improved a pass at a time."""

    def __init__(self, features: Sparse, size: int) -> None:
        self.features, self._columns = features, features.transposed()
        self.weights = np.zeros((features.width, size), np.float32)

    def improve(self, residuals: Floats, ridges: NDArray[Any], noise: Floats | None = None) -> None:
        """`residuals` are the rows less their prediction, and are updated in place."""
        noise = np.zeros_like(self.weights) if noise is None else noise
        factors.regress(self._columns, ridges.astype(np.float32), noise, self.weights, residuals)

    def predict(self) -> Floats:
        return through(self.features, self.weights)


def through(features: Sparse, weights: Floats) -> Floats:
    """features @ weights. A query from nobody in particular has features of no width."""
    product = aligned(features.height, weights.shape[1])
    factors.add_products(features, np.ascontiguousarray(weights, np.float32), product)
    return product
