"""Requests for lists. A query carries the history, so known users and newcomers take one path."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from matinee.data.events import Events
from matinee.data.feedback import Feedback
from matinee.kernels import histories
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Doubles, Floats, Indices, Mask, Offsets

T = TypeVar("T")

# Events within about this many seconds of a request are all equally fresh.
_MOMENT = 20


@dataclass(frozen=True, eq=False)
class Queries:
    """A batch of requests, a row each."""

    history: Events
    """One event per item, oldest first."""
    moments: Doubles
    """When the request is made, in seconds since 1970."""
    users: Indices
    """The asker's index in the training data, or -1."""
    unchanged: Mask
    """Whether the history is just the one that the model was fitted on."""
    traits: Sparse
    """The asker's attributes, as a row of `Dataset.traits`."""
    unordered: int = 0
    """How many events at the end of each history came as a set, such as a few named favourites."""
    tastes: Mapping[int, float] = field(default_factory=dict)
    """What every asker has said of some of `Dataset.terms`, from -1 for "never" to 1 for "love it"."""
    repeats: bool | None = None
    """Whether seen items may be recommended, where the request overrules the model."""
    _memo: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @classmethod
    def anonymous(cls, history: Events, moment: float) -> Queries:
        count = history.height
        nobody = np.full(count, -1, np.int32)
        return cls(history, np.full(count, moment), nobody, np.zeros(count, np.bool_), Sparse.empty(count, 0))

    @classmethod
    def liking(cls, items: Indices, width: int) -> Queries:
        """For each item, someone who likes that one alone."""
        count = len(items)
        history = Events(np.arange(count + 1), items, np.ones(count, np.float32), np.zeros(count), width, Feedback())
        return cls.anonymous(history, np.inf)

    def once(self, key: Hashable, compute: Callable[[], T]) -> T:
        """What several models, or a score and its explanation, all need is computed once for the batch."""
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def once_for(self, owner: object, compute: Callable[[], T], *key: Hashable) -> T:
        """As `once`, for what only one fitted object needs. It is held on to, so that no other can take its id."""
        return self.once((id(owner), *key), lambda: (owner, compute()))[1]

    def faded(self, weights: Floats, recency: float, staleness: float = 0) -> Sparse:
        """Queries by items: a weight for each event, multiplied by `recency` for every event after it.

        With `staleness`, the latest sitting stands out while it lasts, and less so the longer ago it ended.
        """
        if staleness:
            history, pauses = self.history, np.clip(self.pauses, 0, 1e10)
            behind = np.repeat(np.append(0, history.times)[history.indptr[1:]], history.lengths) - history.times
            weights = (
                weights * (1 + behind / np.repeat(pauses + _MOMENT, history.lengths)).astype(np.float32) ** -staleness
            )
        if recency < 1:
            weights = histories.fade(self.history.indptr, weights, float(recency), self.unordered)
        return self.history.matrix(weights)

    @property
    def pauses(self) -> Doubles:
        """The seconds from each history's last event to the request, or NaN where it has none."""
        history = self.history
        return np.where(history.lengths, self.moments - np.append(0, history.times)[history.indptr[1:]], np.nan)

    def __len__(self) -> int:
        return len(self.moments)

    def __getitem__(self, rows: slice) -> Queries:
        if rows.stop - rows.start == len(self):
            return self
        return self.take(np.arange(rows.start, rows.stop))

    def take(self, rows: Offsets) -> Queries:
        history = self.history.take(rows)
        own = (self.moments[rows], self.users[rows], self.unchanged[rows], self.traits.take(rows))
        return Queries(history, *own, self.unordered, self.tastes, self.repeats)

    def with_repeats(self, repeats: bool | None) -> Queries:
        return self if repeats is None else replace(self, repeats=repeats)

    def without_each(self, events: Offsets) -> Queries:
        """For each of some `events` of the histories, its query without it."""
        rows = self.history.indptr.searchsorted(events, side="right") - 1
        copies = self.take(rows)
        kept = np.ones(len(copies.history.items), np.bool_)
        kept[copies.history.indptr[:-1] + events - self.history.indptr[rows]] = False
        history = copies.history.keep(kept)
        unordered = int(history.lengths.min(initial=self.unordered))
        return replace(copies, history=history, unchanged=copies.unchanged & False, unordered=unordered)

    def followed_by(self, rows: Indices, items: Indices, values: Floats, times: Doubles) -> Queries:
        """With more events in some rows' histories. Those rows ask no earlier than those."""
        known, moments, unchanged = self.history, self.moments.copy(), self.unchanged.copy()
        columns = ((known.rows, rows), (known.items, items), (known.values, values), (known.times, times))
        joined: list[Any] = [np.concatenate([old, new], dtype=old.dtype) for old, new in columns]
        history = Events.group(joined[0], joined[1], joined[2], joined[3], (len(self), known.width), known.feedback)
        np.maximum.at(moments, rows, times)
        unchanged[rows] = False
        return replace(self, history=history.merged(), moments=moments, unchanged=unchanged)


class Pairs(NamedTuple):
    """The items whose stars each query asks for, and when each would be rated, or NaN."""

    indptr: Offsets
    items: Indices
    times: Doubles

    @classmethod
    def undated(cls, indptr: Offsets, items: Indices) -> Pairs:
        return cls(indptr, items, np.full(len(items), np.nan))

    @classmethod
    def everything(cls, count: int, width: int) -> Pairs:
        return cls.undated(np.arange(count + 1) * width, np.tile(np.arange(width, dtype=np.int32), count))

    def keep(self, pairs: Mask) -> Pairs:
        if pairs.all():
            return self
        kept = np.flatnonzero(pairs)
        return Pairs(kept.searchsorted(self.indptr), self.items[kept], self.times[kept])

    @property
    def rows(self) -> Indices:
        return np.repeat(np.arange(len(self.indptr) - 1, dtype=np.int32), self.indptr[1:] - self.indptr[:-1])
