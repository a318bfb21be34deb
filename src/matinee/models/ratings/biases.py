"""The simplest predictor of stars, which the others start from and fall back on."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from matinee.data.events import Events
from matinee.kernels.types import Floats, row_sums

# A bias is shrunk as if this many average ratings were added.
USER_PRIOR, ITEM_PRIOR = 5, 5


class Biases(NamedTuple):
    """A rating is the mean, plus how generous the user is, plus how well liked the item is."""

    mean: float
    items: Floats

    @classmethod
    def of(cls, ratings: Events) -> Biases:
        mean = ratings.values.mean(dtype=np.float64) if len(ratings.values) else ratings.feedback.pivot
        biases = cls(float(mean), np.zeros(ratings.width, np.float32))
        counts = ratings.item_totals() + np.float32(ITEM_PRIOR)
        for _ in range(4):
            biases.items[:] = ratings.item_totals(ratings.values - np.repeat(biases.levels(ratings), ratings.lengths))
            biases.items[:] /= counts
        return biases

    def widened(self, width: int) -> Biases:
        return Biases(self.mean, np.pad(self.items, (0, width - len(self.items))))

    def levels(self, ratings: Events) -> Floats:
        """What each row's user would give an average item."""
        rest = row_sums(ratings.indptr, ratings.values - self.items[ratings.items] - np.float32(self.mean))
        return (self.mean + rest / (ratings.lengths + USER_PRIOR)).astype(np.float32)

    def residuals(self, ratings: Events) -> Floats:
        return ratings.values - self.items[ratings.items] - np.repeat(self.levels(ratings), ratings.lengths)

    def unseen(self, ratings: Events) -> Floats:
        """The prediction for each trained rating, as it would be had that rating been left out."""
        pull = 1 / (ratings.item_totals() + ITEM_PRIOR)[ratings.items]
        pull += np.repeat(1 / (ratings.lengths + USER_PRIOR), ratings.lengths)
        return ratings.values - self.residuals(ratings) / (1 - pull)
