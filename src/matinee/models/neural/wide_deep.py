"""A wide part that memorises, and a deep part that generalises."""

from __future__ import annotations

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.types import Floats, Indices
from matinee.models.base import gather
from matinee.models.neural.base import Negatives
from matinee.models.neural.layers import Array, Arrays, Dropout, Parameters, dense, shifted
from matinee.models.neural.losses import sampled_softmax
from matinee.models.neural.pooling import AHEAD, PooledNetwork
from matinee.models.neural.stream import Layout
from matinee.models.text import word_table
from matinee.workers import batches

_WORDS, _VOCABULARY, _WORD_SIZE = 32, 4096, 16
_CROSS_BITS = 18
_CROSSED_FEATURES = 32
# The wide part's weights get the same steps as the deep part's, but hundreds of them add up in one score.
_WIDE_SCALE = 0.3


class WideDeep(PooledNetwork):
    """A linear part over crossed features, added to a network over embeddings (Cheng et al., 2016).

    Wide: each history item with the candidate, hashed, and the user's attributes and categories with the
    candidate's. Deep: ids, description words, TF-IDF and SVD features, through a layer that joins user and item.
    """

    name: ClassVar[str] = "wide-deep"

    joint_width: int = Field(16, ge=1, le=256, description="Width of the layer that joins user and item.")
    words: Literal["pooled", "ordered"] = Field("pooled", description="Average the words, or read them three by three.")
    negatives: Negatives = 64

    @property
    def _retrieves(self) -> bool:
        return True

    def _layout(self, data: Dataset) -> Layout:
        return super()._layout(data)._replace(events=1024, length=64)

    def _build(self, start: Parameters, fixed: Arrays, data: Dataset) -> None:
        super()._build(start, fixed, data)
        fixed["text"] = word_table(data.catalogue, len(data.items), _WORDS, _VOCABULARY)
        start.table("words", _VOCABULARY, _WORD_SIZE, scale=0.1)
        start.dense("read", _WORD_SIZE, self.factors, 0.3)
        if self.words == "ordered":
            start.dense("phrases", 3 * _WORD_SIZE, _WORD_SIZE)
        crossed = min(fixed["features"].shape[1], _CROSSED_FEATURES)
        start.table("pairs", 2**_CROSS_BITS // 256, 256)
        start.dense("crosses", data.traits.width + crossed, crossed, 0)
        for side in ("user", "item"):
            start.dense(f"joint {side}", self.factors, self.joint_width)
        start.table("joint", self.joint_width, scale=0.1)

    def _item_inputs(self, xp: Any, weights: Arrays, items: Array, named: Array) -> Array:
        """The embedding, and then the features that the wide part crosses."""
        text = weights["text"][items]
        words, real = weights["words"][text], (text > 0)[..., None]
        if self.words == "ordered":
            trios = xp.concatenate([shifted(xp, words * real, by) for by in (0, 1, 2)], axis=-1)
            words = xp.maximum(dense(weights, "phrases", trios), 0)
        read = (words * real).sum(axis=1) / xp.sqrt(real.sum(axis=1, dtype=np.float32) + 1)
        embedded = super()._item_inputs(xp, weights, items, named) + dense(weights, "read", read)
        return xp.concatenate([embedded, weights["features"][items][:, :_CROSSED_FEATURES]], axis=1)

    def _item_outputs(self, xp: Any, weights: Arrays, inputs: Array) -> Array:
        deep = super()._item_outputs(xp, weights, inputs[:, : self.factors])
        return xp.concatenate([deep, inputs[:, self.factors :], dense(weights, "joint item", deep)], axis=1)

    def _asker(self, xp: Any, weights: Arrays, sums: list[Array], facts: Arrays, drop: Dropout) -> Array:
        """Laid out as an item's outputs are: 1, the deep vector, the crosses, and the joint layer's input."""
        deep = self._user(xp, weights, sums, facts, drop)[0]
        usual = sums[-2][..., self.factors : -1] / (sums[-2][..., -1:] + 1)
        crosses = dense(weights, "crosses", xp.concatenate([facts["traits"], usual], axis=-1))
        return xp.concatenate([xp.ones_like(deep[..., :1]), deep, crosses, dense(weights, "joint user", deep)], axis=-1)

    def _joined(self, xp: Any, weights: Arrays, users: Array, items: Array) -> Array:
        joint = slice(-self.joint_width, None)
        return (xp.maximum(users[..., joint] + items[..., joint], 0) * weights["joint"]).sum(axis=-1)

    def _against(self, xp: Any, weights: Arrays, users: Array, items: Array) -> Array:
        """Each user's score for each of a list of items, but for the hashed pairs."""
        direct = slice(-self.joint_width)
        return users[..., direct] @ items[:, direct].T + self._joined(xp, weights, users[..., None, :], items)

    def _loss(self, xp: Any, weights: Arrays, batch: Arrays) -> Array:
        inputs, outputs = self._batch_items(xp, weights, batch)
        sums = self._batch_sums(xp, weights, batch, inputs)
        users, own = self._asker(xp, weights, sums, batch, self._dropout(batch)), outputs[batch["at"]]
        ids = weights["id"][batch["items"]] * batch["named"]
        had, pooling = ids[batch["at"]], self._pooling(weights, batch)[-2]
        pooling = pooling * _WIDE_SCALE / xp.sqrt(pooling.sum(axis=-1, keepdims=True) + 1)
        among, positives = _pairs(weights, had[:, None, :], had[:, :, None]), []
        for step in range(AHEAD if len(sums) > 2 else 1):
            items, direct = shifted(xp, own, -step), slice(-self.joint_width)
            deep = (users[..., direct] * items[..., direct]).sum(axis=-1) + self._joined(xp, weights, users, items)
            positives.append(deep + (pooling * shifted(xp, among, -step)).sum(axis=-1))
        wide = pooling @ _pairs(weights, had[..., None], ids[batch["negatives"]])
        negatives = self._against(xp, weights, users, outputs[batch["negatives"]]) + wide
        return sampled_softmax(xp, batch, positives, negatives, 0.8)

    def score(self, queries: Queries, candidates: Indices | None = None) -> Floats:
        if candidates is None:
            return self._score(queries)
        items, places = np.unique(candidates, return_inverse=True)
        return gather(self._scores(queries, items), np.where(candidates < 0, -1, places))

    def _score(self, queries: Queries) -> Floats:
        return self._scores(queries, np.arange(len(self._outputs), dtype=np.int32))

    def _scores(self, queries: Queries, items: Indices) -> Floats:
        weights, ones = self._weights, np.ones(len(queries.history.items), np.float32)
        users = self._asker(np, weights, self._query_sums(queries), self._query_facts(queries), Dropout())
        history = queries.faded(ones, float(weights["recency"][-2]))
        scores = np.empty((len(queries), len(items)), np.float32)
        for row, user in enumerate(users):
            events = slice(max(history.indptr[row], history.indptr[row + 1] - 64), history.indptr[row + 1])
            had, pooling = weights["id"][history.indices[events]], history.values[events]
            pooling = pooling * np.float32(_WIDE_SCALE / np.sqrt(pooling.sum() + 1))
            for part in batches(len(items), 4096):
                wide = pooling @ _pairs(weights, had[:, None], weights["id"][items[part]])
                scores[row, part] = self._against(np, weights, user, self._outputs[items[part]]) + wide
        return scores


def _pairs(weights: Arrays, had: Array, candidates: Array) -> Array:
    """The weight of each pair of ids. Pairs share a table by hashing, so its size is fixed."""
    mixed = (had.astype(np.uint32) * np.uint32(2_654_435_761)) >> np.uint32(32 - _CROSS_BITS)
    return weights["pairs"].reshape(-1)[(mixed.astype(np.int32) + candidates) & (2**_CROSS_BITS - 1)]
