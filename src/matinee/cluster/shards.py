"""Shards that lie in Ray's object store."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import ray
from numpy.typing import NDArray

from matinee.cluster.tasks import Ref, in_order, submit
from matinee.data.shards import J, R, Shard, Shards, T
from matinee.workers import Workers


class RayShards(Shards[T]):
    """`parts` are references."""

    def _submit(self, work: Callable[[Shard[T]], Any], results: int = 1) -> Iterator[Ref]:
        function = ray.put(lambda part, rows: work(Shard(part, rows, Workers(1))))
        return submit(function, zip(self.parts, self.ranges, strict=True), results)

    def each(self, work: Callable[[Shard[T]], R]) -> Iterator[R]:
        return in_order(self._submit(work))

    def derive(self, work: Callable[[Shard[T]], R]) -> Shards[R]:
        return RayShards(list(self._submit(work)), self.ranges, self.workers)

    def zip(self, other: Shards[J], work: Callable[[T, J], R]) -> Shards[R]:
        refs = submit(ray.put(work), zip(self.parts, other.parts, strict=True))
        return RayShards(list(refs), self.ranges, self.workers)

    def across(self, work: Callable[[Iterable[T], J], R], jobs: Sequence[J]) -> Iterator[R]:
        function = ray.put(lambda refs, job: work(map(ray.get, refs), job))
        return in_order(submit(function, ((list(self.parts), job) for job in jobs)))

    def exchange(
        self, split: Callable[[Shard[T]], list[J]], join: Callable[[list[J]], R], ranges: Sequence[slice]
    ) -> Shards[R]:
        # Ray wraps a lone result differently from several, so there is always a spare one.
        pieces = list(self._submit(lambda shard: [*split(shard), None], len(ranges) + 1))
        jobs = (tuple(refs[at] for refs in pieces) for at in range(len(ranges)))
        return RayShards(list(submit(ray.put(lambda *own: join(list(own))), jobs)), ranges, self.workers)

    def stored(self, work: Callable[[T], NDArray[Any]]) -> NDArray[Any]:
        with TemporaryFile(prefix="matinee") as file:
            for array in self.results(work):
                array.tofile(file)
            return np.asarray(np.memmap(file, array.dtype, "c")) if file.tell() else array.copy()
