"""What people like just now."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.queries import Queries
from matinee.data.votes import Votes
from matinee.kernels import decay
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Doubles, Floats, Indices, Offsets
from matinee.models.base import Model, Ranges, gather
from matinee.models.history import zero_as_nan
from matinee.models.popular import votes
from matinee.models.shortlists import Shortlisted, is_wide
from matinee.workers import Workers, batches

DAY = 86_400

# However long a quiet spell, the leading item keeps this many votes, so that one click cannot take over.
_LEADER_FLOOR = 4.0
# A live vote pushes out at most this many old ones.
_DISPLACEMENT = 3.0
_MOST_FOLLOWED, _KNOTS = 10_000, 4096


class Trending(Shortlisted):
    """Each item's share of the likes before the request, with older likes fading.

    A user has one vote for an item. Without times, this is `popular`. After training, new accounts' votes for
    an item count only as far as established accounts' do, so that a burst of them achieves little.
    """

    name: ClassVar[str] = "trending"
    ranges: ClassVar[Ranges] = {"half_life": (0.3, 365.0)}
    appeal: ClassVar[str] = "Trending now"

    half_life: float = Field(7.0, gt=0, description="Days after which a like counts half.")

    # The tables have a column for each followed item, and `_place` is an item's column or -1.
    _followed: Indices
    _place: Indices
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
        """Shares at past moments come from a sample of a long log. Those at its end count every event."""
        sample, span = data.sample(), self.half_life * DAY
        self._followed, self._place = _followed(sample, span), np.full(self._width, -1, np.int32)
        width = len(self._followed)
        self._place[self._followed] = np.arange(width)
        events = sample.histories
        order = sample.chronology[self._place[events.items[sample.chronology]] >= 0]
        self._times, self._items = events.times[order], self._place[events.items[order]]
        self._votes = votes(events)[order]
        gaps = np.diff(self._times, prepend=self._times[:1]) / span
        self._fades = decay.fades(self._items, self._votes, gaps, _LEADER_FLOOR, width)
        # Counts are saved every `stride` events, so any moment is a short replay away.
        self._stride = 2 * width
        self._saved = np.zeros((len(order) // self._stride + 1, width), np.float32)
        for block in range(1, len(self._saved)):
            self._saved[block] = self._counts(np.array([block * self._stride]))[0]
        counts = self._counts(np.array([len(order)])) if sample is data else self._all_counts(data)
        self._live, self._clock = np.concatenate([counts, 0 * counts], dtype=np.float64), data.newest
        self._latest = _shares(counts)

    def _all_counts(self, data: Dataset) -> Floats:
        """Every vote, faded as much as one of the sample's from the same time is."""
        worth = np.append(np.cumprod(self._fades[:0:-1], dtype=np.float64)[::-1], 1)
        first = min(int(worth.searchsorted(1e-9)), len(worth) - 1)
        knots = np.linspace(first, len(worth) - 1, _KNOTS).astype(np.int64)
        times, worth = self._times[knots], worth[knots]

        def count(events: Events) -> Floats:
            weights = votes(events)
            for rows in batches(len(weights), 1 << 22):
                weights[rows] *= np.interp(events.times[rows], times, worth)
            return events.item_totals(weights)

        return data.shards().total(count)[None, self._followed]

    def extended(self, data: Dataset) -> Model:
        width = len(data.items)
        other = self.changed(place=np.pad(self._place, (0, width - self._width), constant_values=-1), width=width)
        return other if is_wide(width) else other._following(np.arange(self._width, width, dtype=np.int32))

    def _following(self, items: Indices) -> Trending:
        if not len(new := np.unique(items[self._place[items] < 0])):
            return self
        place = self._place.copy()
        place[new] = len(self._followed) + np.arange(len(new))
        tables = {name: np.pad(self.learned[name], ((0, 0), (0, len(new)))) for name in ("latest", "live")}
        return self.changed(**tables, place=place, followed=np.append(self._followed, new))

    def with_votes(self, votes: Votes) -> Model:
        other, span = self._following(votes.items), self.half_life * DAY
        clocks = np.maximum.accumulate(np.append(self._clock, np.where(votes.trusted, votes.times, -np.inf)))
        weights = np.exp2(np.minimum(votes.times - self._times[-1:].sum(), 0) / span)
        live, rows = other._live.copy(), (~votes.trusted).astype(np.int32)
        decay.add_votes(live, rows, other._place[votes.items], weights, np.diff(clocks) / span, _DISPLACEMENT)
        trusted, new = live
        counts = trusted + np.minimum(new, trusted) + 0.15 * np.log2(1 + new)
        return other.changed(live=live, clock=float(clocks[-1]), latest=_shares(counts[None].astype(np.float32)))

    def _counts(self, ends: Offsets) -> Floats:
        counts = np.zeros((len(ends), self._saved.shape[1]), np.float32)
        decay.counts_at(ends, self._items, self._votes, self._fades, self._stride, self._saved, counts)
        return counts

    def _table(self, queries: Queries) -> Floats:
        table, ends = np.repeat(self._latest, len(queries), axis=0), self._times.searchsorted(queries.moments)
        if len(past := np.flatnonzero(ends < len(self._times))):
            trained = self._saved.shape[1]
            table[past, :trained], table[past, trained:] = _shares(self._counts(ends[past])), 0
        return zero_as_nan(table)

    def _score(self, queries: Queries) -> Floats:
        table = self._table(queries)
        return np.where(self._place < 0, np.nan, table.take(self._place, axis=1)) if is_wide(self._width) else table

    def _shortlist(self, queries: Queries) -> Sparse:
        return Sparse.of_rows(np.tile(self._followed, (len(queries), 1)), self._table(queries), self._width)

    def _score_some(self, queries: Queries, candidates: Indices) -> Floats:
        table = self._listed(queries).values.reshape(len(queries), -1)
        return gather(table, np.where(candidates < 0, candidates, self._place[candidates]))


def _followed(data: Dataset, span: float) -> Indices:
    """All items, or in a wide catalogue the leading ones, of late and of all time."""
    events = data.histories
    if not is_wide(events.width):
        return np.arange(events.width, dtype=np.int32)
    totals = np.stack([events.item_totals(np.exp2((events.times - data.newest) / span)), data.audiences])
    return np.sort(np.argsort(-_shares(totals).sum(axis=0), kind="stable")[:_MOST_FOLLOWED]).astype(np.int32)


def _shares(counts: Floats) -> Floats:
    counts /= np.maximum(counts.sum(axis=1, keepdims=True), np.float32(1e-30))
    return counts
