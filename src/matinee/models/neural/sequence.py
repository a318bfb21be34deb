"""A causal transformer over the history."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.types import Floats
from matinee.models.neural.base import Decay, Epochs, Negatives, Network, Rate
from matinee.models.neural.layers import Array, Arrays, Dropout, Parameters, dense, normalised, shifted, softmax, stack
from matinee.models.neural.losses import retrieval_loss
from matinee.models.neural.stream import GAPS, Layout, gap_levels
from matinee.models.vectors import VectorModel
from matinee.workers import batches

_HEADS = 2
_AHEAD = 3


class Sequence(Network, VectorModel):
    """Self-attention over the latest events in their order, after SASRec (Kang and McAuley, 2018).

    It departs from the paper in a sampled softmax over unseen items, positions as learned biases by distance,
    and inputs that also carry each item's features, how it was rated, and the pause that followed.
    """

    name: ClassVar[str] = "sequence"
    appeal: ClassVar[str] = "Follows on from your latest picks"

    length: int = Field(64, ge=2, le=1024, description="How many of the latest events it sees.")
    blocks: int = Field(2, ge=1, le=12, description="Layers of attention.")
    negatives: Negatives = 384
    epochs: Epochs = 30
    learning_rate: Rate = 0.004
    regularisation: Decay = 0.1

    def _layout(self, data: Dataset) -> Layout:
        return Layout(2048, self.length, self.negatives, True, self.factors)

    def _build(self, start: Parameters, fixed: Arrays, data: Dataset) -> None:
        size = self.factors
        start.dense("traits", data.traits.width, size, 0.1)
        start.table("gaps", GAPS, size, scale=0.02)
        start.table("felt", 2, size, scale=0.02)
        for block in range(self.blocks):
            start.dense(f"ask {block}", size, 3 * size, 0.7)
            start.dense(f"mix {block}", size, size, 0.3)
            start.stack(f"think {block}", (size, 2 * size, size))
            start.arrays[f"nearness {block}"] = (
                -np.outer([1.0, 0.3], np.log1p(np.arange(self.length))).astype("f").ravel()
            )
        start.dense("out", size, size, 0.7)

    def _states(self, xp: Any, weights: Arrays, inputs: Array, batch: Arrays, drop: Dropout, first: int = 0) -> Array:
        """The user's vector just before each event from place `first` on. `inputs` are the events' items."""
        turn, feeling = batch["turn"], batch["feeling"][..., None]
        events = inputs * (1 + feeling * weights["felt"][0]) + feeling * weights["felt"][1]
        x = shifted(xp, events, 1) * (shifted(xp, turn, 1, -1) == turn)[..., None]
        x = drop(normalised(xp, x + weights["gaps"][batch["gap"]] + dense(weights, "traits", batch["traits"])))
        distances = np.subtract.outer(*[np.arange(turn.shape[1])] * 2)
        hidden = xp.where((turn[:, :, None] == turn[:, None, :]) & (distances >= 0), 0, np.float32(-1e4))
        for block in range(self.blocks):
            wanted = slice(first if block == self.blocks - 1 else 0, None)
            nearness = weights[f"nearness {block}"].reshape(_HEADS, -1)[:, np.abs(distances[wanted])]
            asked = dense(weights, f"ask {block}", normalised(xp, x))
            heard = _attend(xp, asked, nearness + hidden[:, None, wanted], wanted)
            x = x[:, wanted] + drop(dense(weights, f"mix {block}", heard))
            x = x + drop(stack(xp, weights, f"think {block}", normalised(xp, x)))
        return dense(weights, "out", normalised(xp, x))

    def _loss(self, xp: Any, weights: Arrays, batch: Arrays) -> Array:
        inputs, outputs = self._batch_items(xp, weights, batch)
        users = self._states(xp, weights, inputs[batch["at"]], batch, self._dropout(batch))
        return retrieval_loss(xp, batch, users, outputs, _AHEAD, 0.5)

    def _encode_items(self) -> None:
        super()._encode_items()
        self._set_items(self._outputs)

    def _embed(self, queries: Queries) -> Floats:
        states = np.concatenate([self._latest(queries[rows]) for rows in batches(len(queries), 16)])
        return np.pad(states, ((0, 0), (1, 0)), constant_values=1).astype(np.float32)

    def _latest(self, queries: Queries) -> Floats:
        """Each history's last events as a row, with the request as one more."""
        history = queries.history
        length = min(self.length, history.lengths.max() + 1)
        places = history.indptr[1:, None] + np.arange(1 - length, 1)
        real = places >= history.indptr[:-1, None]
        places = places * real
        times = np.where(real, np.append(history.times, 0)[places], np.nan)
        times[:, -1] = np.minimum(queries.moments, 1e12)
        batch = {
            "turn": real.astype(np.int32),
            "feeling": np.append(self._feelings(history), np.float32(0))[places],
            "gap": gap_levels(np.diff(times, prepend=np.nan)),
            "traits": self._traits(queries)[:, None],
        }
        inputs = self._inputs[np.append(history.items, 0)[places]]
        return self._states(np, self._weights, inputs, batch, Dropout(), length - 1)[:, 0]


def _attend(xp: Any, asked: Array, biases: Array, wanted: slice) -> Array:
    """`asked` holds each place's queries, keys and values. Only the `wanted` places get an answer."""
    rows, length, size = asked.shape
    queries, keys, values = asked.reshape(rows, length, 3, _HEADS, -1).transpose(2, 0, 3, 1, 4)
    shares = softmax(xp, queries[:, :, wanted] @ keys.transpose(0, 1, 3, 2) * keys.shape[-1] ** -0.5 + biases)
    return (shares @ values).transpose(0, 2, 1, 3).reshape(rows, -1, size // 3)
