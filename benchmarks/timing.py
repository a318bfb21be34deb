"""Timing rivals fairly, and printing the result."""

import time
from collections.abc import Callable
from typing import Any

THREADS = 2


def race(rivals: dict[str, Callable[[], Any]], seconds: float = 6) -> dict[str, tuple[float, Any]]:
    """Each rival's best time and its result. They take turns, so a busy spell hurts all alike."""
    best: dict[str, tuple[float, Any]] = {}
    deadline, rounds = time.perf_counter() + seconds * len(rivals), 0
    while rounds < 2 or (time.perf_counter() < deadline and rounds < 9):
        for name, run in rivals.items():
            time.sleep(0.15)  # The last rival's threads may still be spinning.
            start = time.perf_counter()
            result = run()
            best[name] = (min(time.perf_counter() - start, best.get(name, (float("inf"),))[0]), result)
        rounds += 1
    return best


def report(job: str, results: dict[str, tuple[float, Any]], quality: Callable[[str, Any], str]) -> None:
    ours = results["matinee"][0]
    ratio = min(seconds for name, (seconds, _) in results.items() if name != "matinee") / ours
    print(f"{job}: {ratio:.1f}x the fastest peer")
    for name, (seconds, result) in results.items():
        print(f"  {name:12}{seconds:9.3f} s   {quality(name, result)}", flush=True)
