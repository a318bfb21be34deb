"""Threads and progress, shared by everything that does heavy work.

Kernels release the GIL, so a plain thread pool runs them in parallel. Unlike Numba's own threading
layer it is safe under forks and concurrent callers, and Python sees Ctrl-C between blocks.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import cache
from itertools import pairwise
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from matinee.errors import MatineeError

T = TypeVar("T")
R = TypeVar("R")

Progress = Callable[[str, Sequence[Any]], Iterable[Any]]
"""Given a description and some steps, yields the steps while showing how far the work is."""


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy brings a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside. The setting is process-wide, hence the count."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._restore = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._restore.enter_context(_blas().limit(limits=1))
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._restore.close()


_serial_blas = _SerialBlas()


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """Maps a function over blocks of work. Use it in a `with` block, which may be nested."""

    def __init__(self, threads: int | None = None, progress: Progress | None = None) -> None:
        if threads is not None and threads < 1:
            raise MatineeError(f"threads must be 1 or more, not {threads}.")
        self.threads = min(threads or available_cores(), available_cores())
        self._progress = progress
        self._pool: ThreadPoolExecutor | None = None
        self._depth = 0

    def __enter__(self) -> Self:
        _serial_blas.__enter__()
        self._depth += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._depth -= 1
        try:
            if self._pool and not self._depth:
                pool, self._pool = self._pool, None
                pool.shutdown(cancel_futures=True)
        finally:
            _serial_blas.__exit__()

    def stream(self, work: Callable[[T], R], blocks: Sequence[T]) -> Iterator[R]:
        """Results in order, with only a few computed ahead of the reader."""
        if self.threads == 1 or len(blocks) < 2:
            yield from map(work, blocks)
            return
        self._pool = self._pool or ThreadPoolExecutor(self.threads, "matinee")
        running: deque[Future[R]] = deque()
        for block in blocks:
            running.append(self._pool.submit(work, block))
            if len(running) > 4 * self.threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def map(self, work: Callable[[T], R], blocks: Sequence[T]) -> list[R]:
        return list(self.stream(work, blocks))

    def split(self, cumulative_cost: NDArray[Any], block_cost: float) -> list[slice]:
        """Runs of rows that cost about the same, at most `block_cost` each, and equally many per thread."""
        rounds = max(1, int(np.ceil(float(cumulative_cost[-1]) / block_cost / self.threads)))
        return even_runs(cumulative_cost, self.threads * rounds)

    def track(self, description: str, steps: Sequence[T]) -> Iterable[T]:
        return self._progress(description, steps) if self._progress else steps

    def parallel_blas(self) -> AbstractContextManager[Any]:
        """Lends all threads to BLAS, for one large factorisation."""
        return _blas().limit(limits=self.threads)


def even_runs(cumulative_cost: NDArray[Any], count: int) -> list[slice]:
    """At most `count` runs of rows that cost about the same."""
    inner = np.searchsorted(cumulative_cost, np.linspace(0, float(cumulative_cost[-1]), count + 1)[1:-1])
    edges = np.unique([0, *inner, len(cumulative_cost) - 1]).tolist()
    return [slice(start, stop) for start, stop in pairwise(edges)]


def batches(stop: int, size: int, start: int = 0) -> list[slice]:
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]
