"""Functions as Ray tasks. A task whose worker dies is run again, and gives the same result."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import ray

from matinee.errors import MatineeError
from matinee.workers import Workers

Ref = Any


@lru_cache(maxsize=1)
def _function(ref: Ref) -> Any:
    """Unpacked once in each process. Its arrays stay in the node's shared memory."""
    return ray.get(ref)


@ray.remote(max_retries=10)
def _task(function: list[Ref], *arguments: Any) -> Any:
    with Workers(1):
        return _function(function[0])(*arguments)


def slots() -> int:
    return max(1, int(ray.cluster_resources().get("CPU", 1)))


def submit(function: Ref, jobs: Iterable[tuple[Any, ...]], results: int = 1) -> Iterator[Ref]:
    """`function` is a reference too. Ray turns any reference among a job's arguments into its value."""
    task = _task.options(num_returns=results)
    return (task.remote([function], *job) for job in jobs)


def in_order(refs: Iterable[Ref]) -> Iterator[Any]:
    """The values, with only enough tasks begun ahead to keep the cluster busy."""
    running, ahead = deque[Ref](), 2 * slots()
    with plain_errors():
        for ref in refs:
            running.append(ref)
            if len(running) > ahead:
                yield ray.get(running.popleft())
        while running:
            yield ray.get(running.popleft())


@contextmanager
def plain_errors() -> Iterator[None]:
    """A user's mistake reads the same whichever machine met it."""
    try:
        yield
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, MatineeError):
            raise error.cause from None
        raise
    except ray.exceptions.RayError as error:
        raise MatineeError(f"The cluster could not finish the job: {str(error).strip().splitlines()[0]}") from None
