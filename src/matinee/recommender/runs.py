"""Where the chunks of a bulk job are worked on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from matinee.data.shards import J, R, Spread
from matinee.recommender.live import Live
from matinee.recommender.updates import Updatable
from matinee.workers import batches

# Rows in one frame of a stream, and the most askers in one task of a cluster.
_FRAME_ROWS, _TASK_ASKERS = 1 << 18, 2048


class Run(NamedTuple):
    """With so many threads here, or on a cluster, whose machines each get a copy of the `model`."""

    model: Updatable
    threads: int | None
    cluster: Spread | None

    def chunks(self, askers: int, rows_each: int) -> list[slice]:
        size = max(1, _FRAME_ROWS // rows_each)
        size = size - size % 1024 or size  # Whole batches, for the models with the largest.
        return batches(askers, min(size, _TASK_ASKERS) if self.cluster else size)

    def __call__(self, work: Callable[[Live, int | None, J], R], jobs: Sequence[J]) -> Iterator[R]:
        model = self.model
        if self.cluster:
            return self.cluster.stream(lambda job: work(model.live, 1, job), jobs)
        return (work(model.live, self.threads, job) for job in jobs)
