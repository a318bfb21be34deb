"""Models that predict stars a pair at a time, and score items by those."""

from __future__ import annotations

import numpy as np

from matinee.data.queries import Pairs, Queries
from matinee.kernels.sparse import offsets
from matinee.kernels.types import Floats, Indices
from matinee.models.base import Model
from matinee.workers import Workers


class PairModel(Model):
    """A subclass implements `_predict`."""

    @property
    def predicts(self) -> bool:
        return True

    def score(self, queries: Queries, candidates: Indices | None = None) -> Floats:
        if candidates is None:
            return self._score(queries)
        real, scores = candidates >= 0, np.full(candidates.shape, np.nan, np.float32)
        pairs = Pairs.undated(offsets(real.sum(axis=1)), candidates[real].astype(np.int32))
        scores[real] = self._predict(queries, pairs, Workers(1))
        return scores

    def _score(self, queries: Queries) -> Floats:
        pairs = Pairs.everything(len(queries), queries.history.width)
        return self._predict(queries, pairs, Workers(1)).reshape(len(queries), -1)
