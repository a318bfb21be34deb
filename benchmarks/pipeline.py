"""The default pipeline on MovieLens 1M, as a user meets it: from a fresh install to one list."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import matinee
from benchmarks import logs


def command(*arguments: object, cache: Path) -> tuple[float, float]:
    """Seconds and peak gigabytes of one run of the command line."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "matinee", *map(str, arguments)],
        env={**os.environ, "NUMBA_CACHE_DIR": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"matinee {arguments[0]} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def latency(model: matinee.Recommender, **request: object) -> str:
    times = []
    for user in model.users.sample(1000, seed=0):
        start = time.perf_counter()
        model.recommend(user, **request)
        times.append(1000 * (time.perf_counter() - start))
    return f"median {statistics.median(times):.2f} ms, p99 {statistics.quantiles(times, n=100)[-1]:.2f} ms"


def run(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        cache, out = Path(scratch, "kernels"), Path(scratch, "model")
        training = ("train", folder / logs.FOLDERS["ml-1m"], "--out", out)
        first, _ = command(*training, cache=cache)
        seconds, peak = command(*training, cache=cache)
        print(f"train: {seconds:.1f} s and {peak:.2f} GB; compiling adds {first - seconds:.1f} s to the first run")
        for arguments in (["--help"], ["recommend", out, "--user", 1], ["recommend", out, "--like", "Alien"]):
            median = statistics.median(command(*arguments, cache=cache)[0] for _ in range(5))
            print(f"{' '.join(str(part) for part in arguments if part != out)}: {median:.2f} s")
        model = matinee.load(out)
    print(f"one list with reasons: {latency(model)}")
    print(f"one list without: {latency(model, reasons=False)}")
    rules = {"where": "year >= 1980", "boost": {"genres = Comedy": 1.5}, "cap": {"genres": 4}, "diversity": 0.5}
    print(f"one list with reasons, a filter, a boost, a cap and diversity: {latency(model, **rules)}")
