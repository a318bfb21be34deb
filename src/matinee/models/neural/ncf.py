"""Neural collaborative filtering, with a chance for each number of stars."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Pairs, Queries
from matinee.kernels.types import Doubles, Floats
from matinee.models.neural.base import Widths
from matinee.models.neural.layers import Array, Arrays, Parameters, softmax, stack
from matinee.models.neural.pooling import PooledNetwork
from matinee.models.ratings.factors import FactorModel, require_ratings
from matinee.models.ratings.levels import star_levels
from matinee.models.ratings.pairwise import PairModel
from matinee.workers import Workers, batches


class NCF(PooledNetwork, PairModel):
    """User and item networks joined by further dense layers, with a softmax over the star levels.

    After He et al. (2017), with the user computed from their ratings and from which items they rated at all.
    The prediction is the expected rating, and `predict` also gives the chance of each level.
    """

    name: ClassVar[str] = "ncf"
    appeal: ClassVar[str] = FactorModel.appeal

    joint_layers: Widths = Field((64,), min_length=1, description="Widths of the layers that join the two networks.")

    _levels: Doubles

    def _fit(self, data: Dataset, workers: Workers) -> None:
        require_ratings(self.name, data)
        super()._fit(data, workers)

    def _build(self, start: Parameters, fixed: Arrays, data: Dataset) -> None:
        super()._build(start, fixed, data)
        levels, self._levels = star_levels(data.histories.values)
        fixed["slopes"] = ((self._levels - self._biases.mean) / self._spread).astype(np.float32)
        start.arrays["shares"] = np.log(np.bincount(levels) / len(levels), dtype=np.float32)
        start.stack("joint", (3 * self.factors + 3, *self.joint_layers, len(self._levels)))

    def _columns(self, data: Dataset) -> dict[str, Floats]:
        return super()._columns(data) | {"level": star_levels(data.histories.values)[0].astype(np.float32)}

    def _chances(self, xp: Any, weights: Arrays, users: Array, moods: Array, items: Array) -> Array:
        """A dot product tilts the usual shares of the levels up or down, and the joint layers reshape them."""
        both, moods, priors = users * items[..., 1:], moods[..., None], items[..., :1]
        tilt = 0.3 * both.sum(axis=-1, keepdims=True) + 1.5 * (moods + priors)
        joint = stack(xp, weights, "joint", xp.concatenate([users, items, both, moods, tilt], axis=-1))
        return softmax(xp, weights["shares"] + tilt * weights["slopes"] + joint)

    def _loss(self, xp: Any, weights: Arrays, batch: Arrays) -> Array:
        inputs, outputs = self._batch_items(xp, weights, batch)
        sums = self._batch_sums(xp, weights, batch, inputs)
        users, moods = self._user(xp, weights, sums, batch, self._dropout(batch))
        chances = self._chances(xp, weights, users, moods, outputs[batch["at"]])
        given = batch["level"][..., None] == xp.arange(chances.shape[-1])
        return -xp.log((chances * given).sum(axis=-1) + 1e-9).mean()

    def distribution(self, queries: Queries, pairs: Pairs) -> dict[float, Floats]:
        return dict(zip(self._levels.tolist(), self._distribution(queries, pairs).T, strict=True))

    def _distribution(self, queries: Queries, pairs: Pairs) -> Floats:
        (users, moods), rows = self._query_user(queries), pairs.rows
        chances = np.empty((len(rows), len(self._levels)), np.float32)
        for part in batches(len(rows), 2048):
            own, items = rows[part], self._outputs[pairs.items[part]]
            chances[part] = self._chances(np, self._weights, users[own], moods[own], items)
        return chances

    def _predict(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        return (self._distribution(queries, pairs) @ self._levels).astype(np.float32)
