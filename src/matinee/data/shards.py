"""Work on a table in runs of rows, written once for one machine and for a cluster.

On one machine a log is a single shard, and threads share the work inside it. A cluster keeps many shards on its
workers, and overrides only the methods that run a function.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import reduce
from operator import add
from typing import Any, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from matinee.kernels.sparse import Sparse, offsets
from matinee.kernels.types import Offsets
from matinee.workers import Workers, even_runs

T = TypeVar("T")
R = TypeVar("R")
J = TypeVar("J")


class Shard(NamedTuple, Generic[T]):
    """A `part` of the table, which `rows` it holds, and the threads at hand where it lies."""

    part: T
    rows: slice
    workers: Workers


class Shards(Generic[T]):
    """Functions may run in another process, so they return their results and change nothing."""

    def __init__(self, parts: Sequence[Any], ranges: Sequence[slice], workers: Workers | None = None) -> None:
        self.parts, self.ranges, self.workers = parts, ranges, workers or Workers(1)

    @staticmethod
    def whole(table: R, workers: Workers | None = None) -> Shards[R]:
        return Shards([table], [slice(0, table.height)], workers)  # type: ignore[attr-defined]

    def __len__(self) -> int:
        return len(self.parts)

    @property
    def height(self) -> int:
        return self.ranges[-1].stop

    def using(self, workers: Workers) -> Self:
        other = copy(self)
        other.workers = workers
        return other

    def each(self, work: Callable[[Shard[T]], R]) -> Iterator[R]:
        """A result for each shard, in order."""
        return (work(Shard(part, rows, self.workers)) for part, rows in zip(self.parts, self.ranges, strict=True))

    def derive(self, work: Callable[[Shard[T]], R]) -> Shards[R]:
        """As `each`, but the results stay where they are made."""
        return Shards(list(self.each(work)), self.ranges, self.workers)

    def across(self, work: Callable[[Iterable[T], J], R], jobs: Sequence[J]) -> Iterator[R]:
        """A result for each job. A job reads all the parts, one after another."""
        return self.workers.stream(lambda job: work(self.parts, job), jobs)

    def exchange(
        self, split: Callable[[Shard[T]], list[J]], join: Callable[[list[J]], R], ranges: Sequence[slice]
    ) -> Shards[R]:
        """Each shard is split into a piece for each of the new `ranges`, and each range's pieces are joined."""
        return Shards([join(list(pieces)) for pieces in zip(*self.each(split), strict=True)], ranges, self.workers)

    def zip(self, other: Shards[J], work: Callable[[T, J], R]) -> Shards[R]:
        """For two tables with the same ranges."""
        return Shards(list(map(work, self.parts, other.parts)), self.ranges, self.workers)

    def stored(self, work: Callable[[T], NDArray[Any]]) -> NDArray[Any]:
        """As `joined`, for an array as long as the log, which a cluster leaves on disk."""
        return self.joined(work)

    def map(self, work: Callable[[T], R]) -> Shards[R]:
        return self.derive(lambda shard: work(shard.part))

    def results(self, work: Callable[[T], R]) -> Iterator[R]:
        return self.each(lambda shard: work(shard.part))

    def total(self, work: Callable[[T], R]) -> R:
        return reduce(add, self.results(work))

    def joined(self, work: Callable[[T], NDArray[Any]]) -> NDArray[Any]:
        """The shards' arrays, end to end."""
        return concatenated(self.results(work))


class Spread(Protocol):
    """What the layers below it know of `matinee.Cluster`."""

    @property
    def slots(self) -> int: ...

    def read(self, events: Any) -> Any: ...

    def stream(self, work: Callable[[J], R], jobs: Sequence[J]) -> Iterator[R]: ...


def concatenated(arrays: Iterable[NDArray[Any]]) -> NDArray[Any]:
    """Without a copy where there is only one."""
    first, *others = arrays
    return np.concatenate([first, *others]) if others else first


def column_counts(matrix: Shards[Sparse]) -> Offsets:
    return matrix.total(lambda part: part.column_counts())


def transposed(matrix: Shards[Sparse]) -> Shards[Sparse]:
    ranges = even_runs(offsets(column_counts(matrix) + 1), len(matrix))

    def split(shard: Shard[Sparse]) -> list[Sparse]:
        flipped = shard.part.transposed()
        return [flipped.between(rows) for rows in ranges]

    return matrix.exchange(split, Sparse.side_by_side, ranges)
