"""The simplest predictor of stars, which the others start from and fall back on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from matinee.data.events import Events, mean_of
from matinee.data.shards import Shards
from matinee.kernels.sparse import row_sums
from matinee.kernels.types import Floats

# A bias is shrunk as if this many average ratings were added.
USER_PRIOR, ITEM_PRIOR = 5, 5


class Biases(NamedTuple):
    """A rating is the mean, plus how generous the user is, plus how well liked the item is."""

    mean: float
    items: Floats

    @classmethod
    def of(cls, ratings: Events | Shards[Events]) -> Biases:
        shards = ratings if isinstance(ratings, Shards) else Shards.whole(ratings)
        counts, pivot = shards.total(Events.item_totals), next(shards.results(lambda part: part.feedback.pivot))
        biases = cls(mean_of(shards, lambda part: part.values) if counts.any() else pivot, np.zeros_like(counts))
        for _ in range(4):
            biases = biases._replace(items=shards.total(biases._surplus) / (counts + np.float32(ITEM_PRIOR)))
        return biases

    def _surplus(self, ratings: Events) -> Floats:
        """For each item, the stars that it got above its users' levels."""
        return ratings.item_totals(ratings.values - np.repeat(self.levels(ratings), ratings.lengths))

    def widened(self, width: int) -> Biases:
        return Biases(self.mean, np.pad(self.items, (0, width - len(self.items))))

    def levels(self, ratings: Events) -> Floats:
        """What each row's user would give an average item."""
        rest = row_sums(ratings.indptr, ratings.values - self.items[ratings.items] - np.float32(self.mean))
        return (self.mean + rest / (ratings.lengths + USER_PRIOR)).astype(np.float32)

    def residuals(self, ratings: Events) -> Floats:
        return ratings.values - self.items[ratings.items] - np.repeat(self.levels(ratings), ratings.lengths)

    def unseen(self, ratings: Events, audiences: Floats) -> Floats:
        """The prediction for each trained rating, as it would be had that rating been left out."""
        pull = 1 / (audiences + ITEM_PRIOR)[ratings.items]
        pull += np.repeat(1 / (ratings.lengths + USER_PRIOR), ratings.lengths)
        return ratings.values - self.residuals(ratings) / (1 - pull)
