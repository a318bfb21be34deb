"""Events grouped by user, oldest first."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from matinee.data.feedback import Feedback
from matinee.data.shards import Shards
from matinee.kernels import histories
from matinee.kernels.sparse import Sparse, bounds, counts_of, kept, kept_offsets, offsets, row_sums, spans, totals_of
from matinee.kernels.types import Doubles, Floats, Indices, Mask, Offsets
from matinee.workers import Workers, batches


@dataclass(frozen=True, eq=False)
class Events:
    """Row r holds the events indptr[r]:indptr[r + 1]. Times are seconds since 1970, or all zero if unknown."""

    indptr: Offsets
    items: Indices
    values: Floats
    times: Doubles
    width: int
    feedback: Feedback

    @classmethod
    def group(
        cls, users: Indices, items: Indices, values: Floats, times: Doubles, shape: tuple[int, int], feedback: Feedback
    ) -> Events:
        """From one entry per event, in any order. Events with equal times keep their order."""
        indptr = offsets(counts_of(users, shape[0]))
        order = histories.group(users, indptr)
        histories.sort_by_time(indptr, order, times)
        return cls(indptr, _taken(items, order), _taken(values, order), _taken(times, order), shape[1], feedback)

    @classmethod
    def empty(cls, height: int, width: int, feedback: Feedback) -> Events:
        return cls(*Sparse.empty(height, width)[:3], np.empty(0), width, feedback)

    @classmethod
    def of_shards(cls, shards: Shards[Events]) -> Events:
        items, values, times = (shards.stored(attrgetter(name)) for name in ("items", "values", "times"))
        width, feedback = next(shards.results(attrgetter("width", "feedback")))
        return cls(offsets(shards.joined(attrgetter("lengths"))), items, values, times, width, feedback)

    @property
    def height(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def lengths(self) -> Offsets:
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def rows(self) -> Indices:
        """The row of each event."""
        return np.repeat(np.arange(self.height, dtype=np.int32), self.lengths)

    @cached_property
    def strengths(self) -> Floats:
        return self.feedback.strength(self.values)

    @cached_property
    def liked(self) -> Mask:
        return self.strengths > 0

    def matrix(self, values: NDArray[Any]) -> Sparse:
        """Rows by items, with one of `values` for each event."""
        return Sparse(self.indptr, self.items, values.astype(np.float32, copy=False), self.width)

    def item_totals(self, values: NDArray[Any] | None = None) -> Floats:
        if values is None:
            return counts_of(self.items, self.width).astype(np.float32)
        return totals_of(self.items, values.astype(np.float32, copy=False), self.width).astype(np.float32)

    def centred(self, values: Floats) -> Floats:
        """One value for each event, less the mean of its row's."""
        means = row_sums(self.indptr, values) / np.maximum(self.lengths, 1).astype(np.float32)
        return values - np.repeat(means, self.lengths)

    def debuts(self) -> Doubles:
        """The time of each item's first event, or infinity."""
        debuts = np.full(self.width, np.inf)
        np.minimum.at(debuts, self.items, self.times)
        return debuts

    def firsts(self) -> Mask:
        """Which events are the first of their user and item."""
        return histories.repeats(self.indptr, self.items, self.values, self.width)[0]

    def merged(self) -> Events:
        """One event per user and item, at the latest time. The later rating stands; amounts add up."""
        _, last, totals = histories.repeats(self.indptr, self.items, self.values, self.width)
        if last.all():
            return self
        values = self.values if self.feedback.rated else totals
        return Events(self.indptr, self.items, values, self.times, self.width, self.feedback).keep(last)

    def keep(self, events: Mask) -> Events:
        items, values, times = (kept(column, events) for column in (self.items, self.values, self.times))
        return Events(kept_offsets(self.indptr, events), items, values, times, self.width, self.feedback)

    def take(self, rows: NDArray[Any]) -> Events:
        """The given rows, where -1 stands for an empty one."""
        return self.between(*bounds(self.indptr, rows))

    def latest(self, count: int) -> Events:
        """At most this many events of each row."""
        if self.lengths.max(initial=0) <= count:
            return self
        older = np.maximum(self.lengths - count, 0)
        runs = np.column_stack([older, self.lengths - older]).ravel()
        return self.keep(np.repeat(np.tile([False, True], self.height), runs))

    def between(self, starts: Offsets, stops: Offsets) -> Events:
        """A row for each range of events. Ranges that follow one another need no copy."""
        if len(starts) and (starts[1:] == stops[:-1]).all():
            return self.select(np.append(starts, stops[-1]) - starts[0], slice(starts[0], stops[-1]))
        return self.select(*spans(starts, stops))

    def select(self, indptr: Offsets, events: Offsets | slice) -> Events:
        return Events(indptr, self.items[events], self.values[events], self.times[events], self.width, self.feedback)


def mean_of(shards: Shards[Events], values: Callable[[Events], NDArray[Any]]) -> float:
    """The mean over all events, or zero."""
    total, count = shards.total(lambda part: np.array([values(part).sum(dtype=np.float64), len(part.items)]))
    return float(total / max(count, 1))


def _taken(column: NDArray[Any], order: Offsets) -> NDArray[Any]:
    """column[order]. That mostly waits for memory, so threads share a long one."""
    if len(order) <= 1 << 20:
        return column[order]
    taken = np.empty_like(column)
    with Workers() as workers:
        workers.map(lambda rows: column.take(order[rows], out=taken[rows], mode="clip"), batches(len(order), 1 << 20))
    return taken
