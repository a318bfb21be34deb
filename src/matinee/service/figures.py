"""Counts and latencies: for Prometheus, and minute by minute for the operator's page."""

from __future__ import annotations

import os
import time
from collections import deque
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_MINUTES, _SAMPLES = 60, 1000


@dataclass
class _Minute:
    start: int
    events: int = 0
    lists: int = 0
    seconds: deque[float] = field(default_factory=lambda: deque(maxlen=_SAMPLES))


class Figures:
    def __init__(self) -> None:
        self._registry = prometheus.CollectorRegistry()
        seconds = prometheus.Histogram(
            "matinee_request_seconds", "Time to answer.", ["route", "status"], registry=self._registry, buckets=_BUCKETS
        )
        self._seconds = cache(seconds.labels)
        self._events = prometheus.Counter("matinee_events", "Events acknowledged.", registry=self._registry)
        self._minutes: deque[_Minute] = deque(maxlen=_MINUTES)

    def _now(self) -> _Minute:
        start = int(time.time()) // 60 * 60
        if not self._minutes or self._minutes[-1].start != start:
            self._minutes.append(_Minute(start))
        return self._minutes[-1]

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._seconds(route, status).observe(seconds)
        if route.endswith(("/recommendations", "/home")):
            minute = self._now()
            minute.lists += 1
            minute.seconds.append(seconds)

    def stored(self, events: int) -> None:
        self._events.inc(events)
        self._now().events += events

    def by_minute(self) -> list[dict[str, Any]]:
        """This worker's last hour."""
        known, now = {minute.start: minute for minute in self._minutes}, self._now().start
        minutes = (known.get(start) or _Minute(start) for start in range(now - 60 * (_MINUTES - 1), now + 1, 60))
        return [
            {"minute": each.start, "events": each.events, "lists": each.lists}
            | {"median_ms": 1000 * float(np.median(each.seconds)) if each.seconds else None}
            for each in minutes
        ]

    def exposition(self) -> bytes:
        """Of all workers, where there are several."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return prometheus.generate_latest(self._registry)
        registry = prometheus.CollectorRegistry()
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return prometheus.generate_latest(registry)
