"""What people go on to next."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels import histories
from matinee.kernels.transitions import count_followers
from matinee.kernels.types import Floats, Sparse, offsets
from matinee.models.base import Ranges
from matinee.models.history import Disliked, LinkedItems, Recency
from matinee.models.similarity import BLOCK_COST, best_per_row
from matinee.workers import Workers


class Transitions(LinkedItems):
    """Items that tend to follow the latest ones in the history.

    A pair of events counts 1 / the steps between them. A score is the weighted mean of the logarithms of
    those counts, less a share of the logarithm of popularity. Without times, file order stands in.
    """

    name: ClassVar[str] = "transitions"
    ranges: ClassVar[Ranges] = {
        "window": (3, 60),
        "backward": (0.0, 1.0),
        "popularity_damping": (0.0, 0.8),
        "disliked": (0.0, 1.0),
        "recency": (0.5, 1.0),
    }

    disliked: Disliked = 0.3
    recency: Recency = 0.8
    window: int = Field(20, ge=1, le=1000, description="How many steps apart two events may be.")
    backward: float = Field(0.0, ge=0, le=1, description="Weight of pairs in reverse order; 1 ignores direction.")
    popularity_damping: float = Field(0.4, ge=0, le=2, description="Share of log popularity taken off each score.")
    neighbours: int = Field(1000, ge=1, description="How many followers to keep for each item.")

    _penalties: Floats

    def _fit(self, data: Dataset, workers: Workers) -> None:
        events = data.histories
        sequences, users = events.matrix(np.maximum(self._weigh(events), 0)), events.rows
        counts = np.bincount(events.items, minlength=events.width)
        starts = offsets(counts)
        places = histories.group(events.items, starts)

        def work(block: slice) -> Sparse:
            def fill(out: Sparse) -> None:
                own = starts[block.start : block.stop + 1]
                count_followers(sequences, users, own, places, self.window, self.backward, out)

            return best_per_row(fill, block.stop - block.start, events.width, self.neighbours)

        blocks = workers.split(offsets(counts * 10 * self.window + self.neighbours * 10), BLOCK_COST)
        links = Sparse.stack(workers.map(work, blocks))
        self._links = links.with_values(np.log1p(links.values * 2))
        self._penalties = (self.popularity_damping * np.log1p(counts)).astype(np.float32)

    def weights(self, queries: Queries) -> Sparse:
        return super().weights(queries).normalised()

    def _score(self, queries: Queries) -> Floats:
        scores = super()._score(queries)
        scores -= self._penalties
        return scores
