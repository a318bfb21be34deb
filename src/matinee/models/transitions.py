"""What people go on to next."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.queries import Queries
from matinee.kernels import histories
from matinee.kernels.sparse import Sparse, offsets
from matinee.kernels.transitions import count_followers
from matinee.kernels.types import Floats, Indices, Offsets
from matinee.models.base import Ranges
from matinee.models.history import Disliked, LinkedItems, Recency
from matinee.models.shortlists import best_of, summed
from matinee.models.similarity import BLOCK_COST, PARTIAL_CELLS, affordable_links, filled
from matinee.workers import Workers


class Sequences(NamedTuple):
    """A shard's weighted events and their users. places[starts[i]:starts[i + 1]] are the events of item i."""

    events: Sparse
    users: Indices
    starts: Offsets
    places: Offsets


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
    scale: float = Field(1.0, gt=0, le=1000, description="Counts are multiplied by this before their logarithm.")
    neighbours: int | None = Field(
        None, ge=1, description="How many followers to keep for each item; 1000, or fewer in a large catalogue."
    )

    _penalties: Floats

    def _kept(self, data: Dataset) -> int:
        return min(self.neighbours or affordable_links(1000, data.used_items), len(data.items))

    def needs(self, data: Dataset) -> dict[str, float]:
        links = np.minimum(data.audiences * 2 * self.window, self._kept(data)).sum()
        return super().needs(data) | {"lower neighbours": 20.0 * links}

    def _fit(self, data: Dataset, workers: Workers) -> None:
        plain, counts, kept = self.using(), data.audiences.astype(np.int64), self._kept(data)
        shards = data.shards(workers).map(plain._sequences)

        def whole(parts: Iterable[Sequences], block: slice) -> Sparse:
            return plain._followers(next(iter(parts)), block, kept)

        def from_shards(parts: Iterable[Sequences], block: slice) -> Sparse:
            pairs = summed([plain._followers(part, block, len(counts)) for part in parts])
            items, scores, _ = best_of(pairs, kept)
            return Sparse.of_rows(items, scores, len(counts)).keep(items.ravel() >= 0)

        if len(shards) == 1:
            found = shards.across(whole, workers.split(offsets(10 * (counts * self.window + kept)), BLOCK_COST))
        else:
            cells = np.minimum(2 * counts * self.window, len(counts) * len(shards)) + kept
            found = shards.across(from_shards, workers.split(offsets(cells), PARTIAL_CELLS))
        self._links = Sparse.stack([links.with_values(np.log1p(links.values * (2 * self.scale))) for links in found])
        self._penalties = (self.popularity_damping * np.log1p(counts * self.scale)).astype(np.float32)

    def _sequences(self, events: Events) -> Sequences:
        weighted = events.matrix(np.maximum(self._weigh(events), 0))
        starts = offsets(weighted.column_counts())
        return Sequences(weighted, events.rows, starts, histories.group(events.items, starts))

    def _followers(self, part: Sequences, block: slice, most: int) -> Sparse:
        own = part._replace(starts=part.starts[block.start : block.stop + 1])
        room = int(np.minimum(np.diff(own.starts) * 2 * self.window, most).sum())
        fill = partial(count_followers, *own, self.window, self.backward, most)
        return filled(fill, block.stop - block.start, part.events.width, room)

    def weights(self, queries: Queries) -> Sparse:
        return super().weights(queries).normalised()

    def _score(self, queries: Queries) -> Floats:
        scores = super()._score(queries)
        scores -= self._penalties
        return scores

    def _shortlist(self, queries: Queries) -> Sparse:
        listed = super()._shortlist(queries)
        return listed.with_values(listed.values - self._penalties[listed.indices])
