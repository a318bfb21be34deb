"""Networks that see a history as a few weighted sums of its items' vectors."""

from __future__ import annotations

from typing import Any

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.types import Floats
from matinee.models.neural.base import Network, Widths
from matinee.models.neural.layers import Array, Arrays, Dropout, Parameters, dense, normalised, stack
from matinee.models.neural.stream import GAPS, Layout, gap_levels
from matinee.models.ratings.biases import USER_PRIOR
from matinee.models.ratings.side import through

AHEAD = 4
"""With times, a place's targets are this many events from it on."""

# How fast each sum fades. The last is weighted by how much each item was liked, and the others count any event.
_IN_ORDER, _ANY_ORDER = (0.55, 0.85, 0.97, 0.97), (1.0, 1.0)


class PooledNetwork(Network):
    """An item's vector holds its features, so a sum of them is also a histogram of genres, actors and the like.

    To rank a log with times, an event is predicted from the earlier ones. Otherwise, from all the others.
    """

    user_layers: Widths = Field((128,), description="Widths of the user network's hidden layers.")
    item_layers: Widths = Field((64,), description="Widths of the item network's hidden layers.")

    @property
    def _retrieves(self) -> bool:
        """Whether it learns which items come next, as opposed to how they will be rated."""
        return False

    def _layout(self, data: Dataset) -> Layout:
        in_order = self._retrieves and data.timed
        negatives = getattr(self, "negatives", 0) * self._retrieves
        return Layout(2048, 64 if in_order else 256, negatives, in_order, self.factors)

    def _priors(self, data: Dataset) -> Floats:
        return super()._priors(data) if self._retrieves else self._biases.items / np.float32(self._spread)

    def _build(self, start: Parameters, fixed: Arrays, data: Dataset) -> None:
        layout, size = self._layout(data), self.factors
        fixed["recency"] = np.array(_IN_ORDER if layout.in_order else _ANY_ORDER, np.float32)
        steps = np.subtract.outer(*[np.arange(layout.length, dtype=np.float32)] * 2)
        counted = steps > 0 if layout.in_order else steps != 0
        fixed["pooling"] = fixed["recency"][:, None, None] ** np.maximum(steps - 1, 0) * counted
        inputs = (len(fixed["recency"]) + 1) * size + 2
        start.dense("traits", data.traits.width, size, 0.3)
        start.table("gaps", GAPS, size)
        start.dense("user", inputs, size, 0.5)
        start.stack("user", (inputs, *self.user_layers, size))
        start.stack("item", (size, *self.item_layers, size))

    def _item_outputs(self, xp: Any, weights: Arrays, inputs: Array) -> Array:
        return inputs + stack(xp, weights, "item", inputs)

    def _user(self, xp: Any, weights: Arrays, sums: list[Array], facts: Arrays, drop: Dropout) -> tuple[Array, Array]:
        """The user's vector, and how generous they are. The last column of a sum is its total weight."""
        plain, felt = sums[-2:]
        mood = felt[..., -1:] / (plain[..., -1:] + USER_PRIOR)
        parts = [drop(normalised(xp, each[..., : self.factors])) for each in (*sums[:-1], felt - mood * plain)]
        who = dense(weights, "traits", facts["traits"]) + weights["gaps"][facts["gap"] * (len(sums) > 2)]
        x = xp.concatenate([*parts, drop(who), mood, xp.log1p(facts["known"])[..., None] / 2 - 1], axis=-1)
        return dense(weights, "user", x) + stack(xp, weights, "user", x), mood[..., 0]

    def _pooling(self, weights: Arrays, batch: Arrays) -> Array:
        """For each sum, each row's weights from every place to every other."""
        return weights["pooling"][:, None] * (batch["turn"][:, :, None] == batch["turn"][:, None, :])

    def _batch_sums(self, xp: Any, weights: Arrays, batch: Arrays, inputs: Array) -> list[Array]:
        own = xp.pad(inputs, ((0, 0), (0, 1)), constant_values=1)[batch["at"]]
        *plain, felt = self._pooling(weights, batch)
        return [*(each @ own for each in plain), felt @ (own * batch["feeling"][..., None])]

    def _query_sums(self, queries: Queries) -> list[Floats]:
        table = self.derived("table", lambda: np.pad(self._inputs, ((0, 0), (0, 1)), constant_values=1))
        *recencies, last = self._weights["recency"].tolist()
        ones = np.ones(len(queries.history.items), np.float32)
        weights = [
            *(queries.faded(ones, each) for each in recencies),
            queries.faded(self._feelings(queries.history), last),
        ]
        return [through(each, table) for each in weights]

    def _query_facts(self, queries: Queries) -> Arrays:
        return {
            "known": queries.history.lengths.astype(np.float32),
            "gap": gap_levels(queries.pauses),
            "traits": self._traits(queries),
        }

    def _query_user(self, queries: Queries) -> tuple[Floats, Floats]:
        return self._user(np, self._weights, self._query_sums(queries), self._query_facts(queries), Dropout())
