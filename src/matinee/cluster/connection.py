"""`matinee.Cluster`."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self
from weakref import WeakSet

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.reading import archives, log
from matinee.data.reading.formats import Source, parquet_files
from matinee.data.reading.options import Options
from matinee.data.shards import J, R
from matinee.errors import MatineeError
from matinee.extras import optional
from matinee.workers import available_cores

# Ray reads these when it is imported, and its processes inherit them.
_QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_DISABLE_PROGRESS_BARS": "1"}
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Ray's own default is twenty tries, which takes many minutes to say that an address is wrong.
_IMPATIENT = {"RAY_py_gcs_connect_timeout_s": "5", "RAY_NUM_REDIS_GET_RETRIES": "1"}


class Cluster:
    """A connection to the Ray cluster at `address`, for a `with` block. "local" starts one on this machine.

    In a program that has already called `ray.init`, it uses that connection, and leaves it open.
    """

    def __init__(self, address: str = "local") -> None:
        self.address = address
        self._spread: WeakSet[Dataset] = WeakSet()
        self._shared: tuple[Any, Any] = (None, None)

    def __enter__(self) -> Self:
        local = self.address == "local"
        for name, value in (_QUIET | (_LOOPBACK if local else _IMPATIENT)).items():
            os.environ.setdefault(name, value)
        self._ray = ray = optional("ray", "cluster", "A cluster")
        optional("ray.data", "cluster", "A cluster")
        logging.getLogger("ray.data").setLevel(logging.CRITICAL)
        self._ours = not ray.is_initialized()
        settings = {"num_cpus": available_cores(), "include_dashboard": False} if local else {}
        try:
            with warnings.catch_warnings(action="ignore"):
                if self._ours:
                    ray.init(self.address, logging_level=logging.CRITICAL, log_to_driver=False, **settings)
        except (ConnectionError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
            cause = str(error).strip().splitlines()[0]
            raise MatineeError(
                f"No Ray cluster can be joined at {self.address}: {cause} Give HOST:PORT or local."
            ) from None
        return self

    def __exit__(self, *_: object) -> None:
        for data in self._spread:
            data.gather()
        self._shared = (None, None)
        if self._ours:
            self._ray.shutdown()

    @property
    def slots(self) -> int:
        """How many tasks can run at once."""
        from matinee.cluster import tasks

        return tasks.slots()

    def read(self, events: Source, items: Any = None, users: Any = None, **options: Any) -> Dataset:
        """As `matinee.read`, with the events left on the workers, where training then takes place.

        The workers read a folder of Parquet files themselves. Anything else is read here first.
        """
        from matinee.cluster.reading import read_shards

        folder = Path(events).expanduser() if isinstance(events, str | os.PathLike) else None
        if folder and folder.is_dir() and (files := parquet_files(archives.walk(folder.resolve()))):
            chosen = Options(**options)
            data = read_shards(
                files, str(events), log.side_tables(items, chosen), log.side_tables(users, chosen), chosen
            )
        else:
            data = self._scattered(events if isinstance(events, Dataset) else log.read(events, items, users, **options))
        self._spread.add(data)
        return data

    def _scattered(self, data: Dataset) -> Dataset:
        from matinee.cluster.reading import shard_ranges
        from matinee.cluster.shards import RayShards

        if data in self._spread or not data.size:
            return data
        ranges = shard_ranges(data.events.indptr)
        parts = [self._ray.put(data.events.take(np.arange(rows.start, rows.stop))) for rows in ranges]
        return data.with_shards(RayShards(parts, ranges))

    def stream(self, work: Callable[[J], R], jobs: Sequence[J]) -> Iterator[R]:
        """The results in order. `work` and all that it holds is sent to each machine once."""
        from matinee.cluster import tasks

        if self._shared[0] is not work:
            self._shared = (work, self._ray.put(work))
        return tasks.in_order(tasks.submit(self._shared[1], zip(jobs)))
