"""What most people like."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.types import Floats
from matinee.models.base import Model
from matinee.workers import Workers

# A dislike still shows that an item is known, which breaks ties between equally liked ones.
DISLIKE_VOTE = 1e-3


class Popular(Model):
    """The same list for everyone: the items that the largest share of users liked."""

    name: ClassVar[str] = "popular"
    appeal: ClassVar[str] = "Popular with everyone"

    _shares: Floats

    def _fit(self, data: Dataset, workers: Workers) -> None:
        histories = data.histories
        self._shares = histories.item_totals(np.where(histories.liked, 1, DISLIKE_VOTE) / max(histories.height, 1))

    def _score(self, queries: Queries) -> Floats:
        return np.repeat(self._shares[None], len(queries), axis=0)
