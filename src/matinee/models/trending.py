"""What people like just now."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.data.votes import Votes
from matinee.kernels import decay
from matinee.kernels.types import Doubles, Floats, Indices, Offsets
from matinee.models.base import Model, Ranges
from matinee.models.history import zero_as_nan
from matinee.models.popular import DISLIKE_VOTE
from matinee.workers import Workers

DAY = 86_400

# However long a quiet spell, the leading item keeps this many votes, so that one click cannot take over.
_LEADER_FLOOR = 4.0
# A live vote pushes out at most this many old ones.
_DISPLACEMENT = 3.0


class Trending(Model):
    """Each item's share of the likes before the request, with older likes fading.

    A user has one vote for an item. Without times, this is `popular`. After training, new accounts' votes for
    an item count only as far as established accounts' do, so that a burst of them achieves little.
    """

    name: ClassVar[str] = "trending"
    ranges: ClassVar[Ranges] = {"half_life": (0.3, 365.0)}
    appeal: ClassVar[str] = "Trending now"

    half_life: float = Field(7.0, gt=0, description="Days after which a like counts half.")

    _times: Doubles
    _items: Indices
    _votes: Floats
    _fades: Floats
    _stride: int
    _saved: Floats
    _latest: Floats
    _live: Doubles
    _clock: float

    def _fit(self, data: Dataset, workers: Workers) -> None:
        events, order = data.histories, data.chronology
        width = events.width
        self._times, self._items = events.times[order], events.items[order]
        self._votes = np.where(events.liked[order], np.float32(1), np.float32(DISLIKE_VOTE))
        gaps = np.diff(self._times, prepend=self._times[:1]) / (self.half_life * DAY)
        self._fades = decay.fades(self._items, self._votes, gaps, _LEADER_FLOOR, width)
        # Counts are saved every `stride` events, so any moment is a short replay away.
        self._stride = 2 * width
        self._saved = np.zeros((len(order) // self._stride + 1, width), np.float32)
        for block in range(1, len(self._saved)):
            self._saved[block] = self._counts(np.array([block * self._stride]))[0]
        counts = self._counts(np.array([len(order)]))
        self._live, self._clock = np.concatenate([counts, 0 * counts], dtype=np.float64), data.newest
        self._latest = _shares(counts)

    def extended(self, data: Dataset) -> Model:
        more = ((0, 0), (0, len(data.items) - self._width))
        tables = {name: np.pad(self.learned[name], more) for name in ("saved", "latest", "live")}
        return self.changed(**tables, width=len(data.items))

    def with_votes(self, votes: Votes) -> Model:
        live, span = self._live.copy(), self.half_life * DAY
        clocks = np.maximum.accumulate(np.append(self._clock, np.where(votes.trusted, votes.times, -np.inf)))
        weights = np.exp2(np.minimum(votes.times - self._times[-1:].sum(), 0) / span)
        rows = (~votes.trusted).astype(np.int32)
        decay.add_votes(live, rows, votes.items, weights, np.diff(clocks) / span, _DISPLACEMENT)
        trusted, new = live
        counts = trusted + np.minimum(new, trusted) + 0.15 * np.log2(1 + new)
        return self.changed(live=live, clock=float(clocks[-1]), latest=_shares(counts[None].astype(np.float32)))

    def _counts(self, ends: Offsets) -> Floats:
        counts = np.zeros((len(ends), self._saved.shape[1]), np.float32)
        decay.counts_at(ends, self._items, self._votes, self._fades, self._stride, self._saved, counts)
        return counts

    def _score(self, queries: Queries) -> Floats:
        ends = self._times.searchsorted(queries.moments)
        if ends.min() == len(self._times):
            return zero_as_nan(np.repeat(self._latest, len(queries), axis=0))
        return zero_as_nan(_shares(self._counts(ends)))


def _shares(counts: Floats) -> Floats:
    counts /= np.maximum(counts.sum(axis=1, keepdims=True), np.float32(1e-30))
    return counts
