"""The service on MovieLens 1M with one worker, under a load generator on the same machine."""

import asyncio
import itertools
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import matinee
from benchmarks import logs

FRESH = "Cache-Control: no-cache\r\n"


class Server:
    def __init__(self, folder: Path) -> None:
        command = [sys.executable, "-m", "matinee", "serve", folder, "--port", "0"]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        self.port = int(re.search(r":(\d+)/", self.process.stdout.readline())[1])
        while self.process.poll() is None:
            with suppress(OSError):
                self.fetch("/readyz")
                return
            time.sleep(0.05)
        raise SystemExit("matinee serve failed")

    def fetch(self, path: str, body: bytes | None = None) -> bytes:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}{path}", body, {"Content-Type": "application/json"}
        )
        with opener.open(request) as response:
            return response.read()

    def megabytes(self) -> float:
        return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[1]) / 1024

    def load(
        self, make: Callable[[], tuple[bytes, Any]], connections: int, seconds: float, pause: float = 0
    ) -> list[tuple[float, int, Any]]:
        """The seconds, status and tag of every answered request. `make` gives a request and its tag."""
        answers, deadline = [], time.perf_counter() + seconds

        async def connection() -> None:
            with suppress(OSError, asyncio.IncompleteReadError):
                reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
                while time.perf_counter() < deadline:
                    request, tag = make()
                    start = time.perf_counter()
                    writer.write(request)
                    head = await reader.readuntil(b"\r\n\r\n")
                    await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
                    answers.append((time.perf_counter() - start, int(head[9:12]), tag))
                    if pause:
                        await asyncio.sleep(pause)
                writer.close()

        async def all_connections() -> None:
            await asyncio.gather(*(connection() for _ in range(connections)))

        asyncio.run(all_connections())
        return answers

    def rate(self, make: Callable[[], tuple[bytes, Any]], connections: int, seconds: float = 4) -> float:
        start, answers = time.perf_counter(), self.load(make, connections, seconds)
        assert {status for _, status, _ in answers} == {200}
        return len(answers) / (time.perf_counter() - start)


@contextmanager
def serving(model: matinee.Recommender) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        server = Server(Path(folder))
        try:
            yield server
        finally:
            server.process.terminate()
            server.process.wait()


def get(path: str, headers: str = "") -> tuple[bytes, Any]:
    return f"GET {path} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode(), None


def list_for_anyone(headers: str = FRESH, users: int = 6040) -> tuple[bytes, Any]:
    return get(f"/v1/users/{random.randint(1, users)}/recommendations", headers)


_numbers = itertools.count()


def events(count: int) -> tuple[bytes, list[int]]:
    ids = [next(_numbers) for _ in range(count)]
    rows = [{"user": random.randint(1, 6040), "item": random.randint(1, 3952), "rating": 4, "id": id} for id in ids]
    body = json.dumps(rows)
    head = (
        f"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    )
    return f"{head}\r\n\r\n{body}".encode(), ids


def speed(pipeline: matinee.Recommender) -> None:
    with serving(pipeline) as server:
        empty = server.rate(lambda: get("/healthz"), 16)
        print(f"an empty route: {empty:,.0f} a second")
        print(f"fresh lists, 16 connections: {server.rate(list_for_anyone, 16):,.0f} a second")
        for job, make in (
            ("fresh lists", list_for_anyone),
            ("home pages", lambda: get(f"/v1/users/{random.randint(1, 6040)}/home?n=16")),
        ):
            cuts = statistics.quantiles([1000 * seconds for seconds, *_ in server.load(make, 1, 4)], n=100)
            print(f"{job}, one connection: median {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms")
        cached = server.rate(lambda: list_for_anyone("", 100), 16)
        print(f"cached lists: {cached:,.0f} a second, {cached / empty:.0%} of the empty route")
        print(f"single events, 32 connections: {server.rate(lambda: events(1), 32):,.0f} a second")
        print(f"events in batches of 1,000: {1000 * server.rate(lambda: events(1000), 4):,.0f} a second")
    with serving(matinee.train(pipeline.data, "als")) as server:
        empty, plain = server.rate(lambda: get("/healthz"), 16), server.rate(list_for_anyone, 16)
        print(f"fresh als lists: {plain:,.0f} a second, {plain / empty:.0%} of the empty route", flush=True)


def kills(model: matinee.Recommender, count: int = 50) -> None:
    acknowledged = []
    with tempfile.TemporaryDirectory() as folder:
        model.save(folder)
        for _ in range(count):
            server = Server(Path(folder))
            threading.Timer(random.uniform(0.05, 0.4), server.process.kill).start()
            answers = server.load(lambda: events(random.randint(1, 5)), 8, 30)
            acknowledged += [str(id) for _, status, ids in answers if status == 200 for id in ids]
            server.process.wait()
        server = Server(Path(folder))
        stored = Counter(json.loads(line)["id"] for line in server.fetch("/v1/export/events").splitlines())
        server.process.terminate()
        server.process.wait()
    lost, doubled = sum(id not in stored for id in acknowledged), sum(times > 1 for times in stored.values())
    print(f"{count} kills, {len(acknowledged):,} acknowledged events: {lost} lost, {doubled} doubled", flush=True)


def soak(model: matinee.Recommender, minutes: int = 10) -> None:
    """Some 150 requests a second, a fifth of them events, and a retraining asked for every minute."""
    statuses, memory, versions = Counter(), [], set()
    with serving(model) as server:
        for _ in range(minutes):
            answers = server.load(lambda: events(1) if random.random() < 0.2 else list_for_anyone(), 8, 60, pause=0.05)
            statuses.update(status for _, status, _ in answers)
            memory.append(round(server.megabytes()))
            state = json.loads(server.fetch("/v1/model"))
            versions.add(state["version"])
            if not state["retraining"]:
                server.fetch("/v1/model/retrain", b"")
    print(f"soak: statuses {dict(statuses)}, {len(versions) - 1} new models, megabytes by minute {memory}")


def run(folder: Path) -> None:
    data = logs.public(folder, "ml-1m")
    speed(pipeline := matinee.train(data))
    kills(matinee.train(data, "popular"))
    soak(pipeline)
