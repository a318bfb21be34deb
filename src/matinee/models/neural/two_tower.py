"""A network for users and one for items, which meet only in a dot product."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Pairs, Queries
from matinee.errors import MatineeError
from matinee.kernels.types import Floats
from matinee.models.base import Model
from matinee.models.neural.base import Negatives
from matinee.models.neural.layers import Array, Arrays, Parameters, unit
from matinee.models.neural.losses import retrieval_loss
from matinee.models.neural.pooling import AHEAD, PooledNetwork
from matinee.models.ratings.factors import as_items, as_users, dots
from matinee.models.vectors import VectorModel
from matinee.workers import Workers


class TwoTower(PooledNetwork, VectorModel):
    """A user tower over history and attributes, and an item tower over id, attributes and text.

    After Yi et al. (2019). Item vectors are computed ahead, and a new item gets one from its features alone.
    By default softmax towers make the lists, and where the log has ratings a second pair predicts the stars.
    """

    name: ClassVar[str] = "two-tower"

    objective: Literal["auto", "softmax", "sigmoid", "squared", "absolute"] = Field(
        "auto", description="Find the next items, tell likes from dislikes, or least error on the feedback."
    )
    product: Literal["cosine", "dot"] = Field("cosine", description="With or without L2-normalising both vectors.")
    negatives: Negatives = 256

    _rated: bool
    _stars: TwoTower | None

    @property
    def _retrieves(self) -> bool:
        return self.objective in ("auto", "softmax")

    def _fit(self, data: Dataset, workers: Workers) -> None:
        histories = data.sample().histories
        alike = histories.liked.all() if self.objective == "sigmoid" else not np.ptp(histories.values)
        if alike and not self._retrieves:
            wanted = "dislikes" if self.objective == "sigmoid" else "ratings or amounts that differ"
            raise MatineeError(f"objective={self.objective} needs {wanted}, and this log has none. Use softmax.")
        super()._fit(data, workers)
        self._rated = data.feedback.rated
        second = self.objective == "auto" and self._rated and np.ptp(histories.values)
        self._stars = self.using(objective="squared").fit(data, workers) if second else None

    def extended(self, data: Dataset) -> Model:
        return super().extended(data).changed(stars=self._stars and self._stars.extended(data))

    def _build(self, start: Parameters, fixed: Arrays, data: Dataset) -> None:
        super()._build(start, fixed, data)
        scale = (8.0 if self._retrieves else 1.5) if self.product == "cosine" else 1.0
        start.arrays["log scale"] = np.log([scale], dtype=np.float32)

    def _columns(self, data: Dataset) -> dict[str, Floats]:
        return super()._columns(data) | {"liked": data.histories.liked.astype(np.float32)}

    def _encode_items(self) -> None:
        super()._encode_items()
        self._set_items(as_items(self._outputs))

    def _item_outputs(self, xp: Any, weights: Arrays, inputs: Array) -> Array:
        vectors = super()._item_outputs(xp, weights, inputs)
        return unit(xp, vectors) if self.product == "cosine" else vectors

    def _scaled(self, xp: Any, weights: Arrays, users: Array) -> Array:
        return (unit(xp, users) if self.product == "cosine" else users) * xp.exp(weights["log scale"])

    def _loss(self, xp: Any, weights: Arrays, batch: Arrays) -> Array:
        inputs, outputs = self._batch_items(xp, weights, batch)
        sums = self._batch_sums(xp, weights, batch, inputs)
        users, moods = self._user(xp, weights, sums, batch, self._dropout(batch))
        users = self._scaled(xp, weights, users)
        if self._retrieves:
            return retrieval_loss(xp, batch, users, outputs, AHEAD if len(sums) > 2 else 1, 0.8)
        own = outputs[batch["at"]]
        scores = own[..., 0] + moods + (users * own[..., 1:]).sum(axis=-1)
        if self.objective == "sigmoid":
            return xp.logaddexp(0, scores * (2 - 4 * batch["liked"])).mean()
        errors = scores - batch["feeling"] - weights["prior"][batch["items"]][batch["at"]]
        return (errors**2 if self.objective == "squared" else xp.abs(errors)).mean()

    def _embed(self, queries: Queries) -> Floats:
        return queries.once_for(self._items, lambda: self._towered(queries))

    def _towered(self, queries: Queries) -> Floats:
        users, moods = self._query_user(queries)
        vectors = as_users(np.column_stack([moods * (not self._retrieves), self._scaled(np, self._weights, users)]))
        if self.objective in ("squared", "absolute"):
            vectors *= self._spread
            vectors[:, -1] += self._biases.mean
        return vectors.astype(np.float32)

    @property
    def predicts(self) -> bool:
        return self._stars is not None or (self._rated and self.objective in ("squared", "absolute"))

    def _predict(self, queries: Queries, pairs: Pairs, workers: Workers) -> Floats:
        towers = self._stars or self
        return dots(pairs.indptr, pairs.items, towers._embed(queries), towers._items)
