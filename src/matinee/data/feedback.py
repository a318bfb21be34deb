"""What the numbers in a log mean."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from matinee.kernels.types import Floats

Kind = Literal["ratings", "thumbs", "amounts", "events"]

LIKED_SHARE = 0.7
"""By default a rating is a like from this share of the scale's top."""


@dataclass(frozen=True)
class Feedback:
    """Ratings say how much someone liked an item, amounts how much they used it, events only that they did.

    `pivot` is the lowest rating that counts as liked, or the amount that a typical user gives an item.
    """

    kind: Kind = "events"
    low: float = 1.0
    high: float = 1.0
    pivot: float = 1.0

    @property
    def rated(self) -> bool:
        return self.kind in ("ratings", "thumbs")

    @property
    def like(self) -> float:
        """The value that stands for "I like this" when no number is given."""
        return self.high if self.rated else self.pivot

    @property
    def dislike(self) -> float:
        return min(self.low, self.pivot - 1) if self.rated else 0.0

    @property
    def look(self) -> float:
        """In a log of ratings, what stands for a view or a click: the mildest like, and never a real rating."""
        return self.pivot + 1e-4 * max(abs(self.pivot), 1)

    def strength(self, values: Floats) -> Floats:
        """Zero for a dislike, one for a like or a typical amount, and growing with the logarithm beyond."""
        if self.rated:
            return (values >= np.float32(self.pivot)).astype(np.float32)
        return np.log2(1 + np.maximum(values, 0) / np.float32(self.pivot))

    def describe(self) -> str:
        if self.kind == "thumbs":
            return "thumbs up and down"
        if self.rated:
            return f"ratings from {self.low:g} to {self.high:g}, liked from {self.pivot:g}"
        if self.kind == "amounts":
            return f"amounts from {self.low:g} to {self.high:g}, typically {self.pivot:g}"
        return "events without a rating or an amount"
