"""Every model, command and route, on a small and a large generated log that nothing was tuned on."""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import polars as pl

import matinee
from benchmarks import generator
from benchmarks.memory import matinee_run
from benchmarks.service import Server
from matinee.pipeline.registry import MODELS

SIZES = {"small": (40_000, 1500, 900), "large": (1_500_000, 40_000, 25_000)}
# One pass shows the cost of any number.
BRIEFLY = {"epochs": 1, "sweeps": 10, "effort": "quick"}


def seconds(work: Callable[[], object], times: int = 1) -> float:
    spent = []
    for _ in range(times):
        start = time.perf_counter()
        work()
        spent.append(time.perf_counter() - start)
    return statistics.median(spent)


def one_model(name: str, data: matinee.Dataset, out: Path) -> dict[str, float]:
    settings = {key: value for key, value in BRIEFLY.items() if key in MODELS[name].model_fields}
    settings |= {"models": "pmf,item-knn"} if name == "ratings" else {}
    held = []
    found = {"train": seconds(lambda: held.append(matinee.train(data, name, **settings)))}
    found["save"] = seconds(lambda: held.pop().save(out))
    found["load"] = seconds(lambda: held.append(matinee.load(out)))
    model, users = held.pop(), iter(data.users.names)
    found["first list"] = seconds(lambda: model.recommend(1))
    found["list"] = seconds(lambda: model.recommend(next(users)), 31)
    found["200 lists"] = seconds(lambda: model.recommend(users=data.users.names.head(200)))
    found["similar"] = seconds(lambda: model.similar(1), 5)
    found["explain"] = seconds(lambda: model.explain(1, 2), 3)
    if model.model.predicts:
        found["10,000 stars"] = seconds(partial(model.predict, pairs(data)))
    model.add_items([{"item": "new", "genres": "genre1"}])
    return found | {"new item": seconds(lambda: model.recommend(1))}


def pairs(data: matinee.Dataset) -> pl.DataFrame:
    sides = {"user": data.users.names.head(500), "item": data.items.names}
    return pl.DataFrame({role: ids.sample(10_000, with_replacement=True, seed=len(ids)) for role, ids in sides.items()})


def models(folder: Path) -> None:
    data = matinee.read(folder / "log", items=folder / "items.parquet")
    for name in MODELS:
        with TemporaryDirectory() as out:
            found = one_model(name, data, Path(out))
        print(f"  {name:19}{', '.join(f'{job} {1000 * spent:,.1f}' for job, spent in found.items())} ms", flush=True)


def commands(folder: Path, out: Path) -> None:
    log, model = (folder / "log", "--items", folder / "items.parquet"), out / "model"
    for command in (
        ("models",),
        ("inspect", *log),
        ("audit", *log),
        ("train", *log, "--effort", "quick", "--out", model),
        ("recommend", model, "--user", 1),
        ("recommend", model, "--like", "Title 5"),
        ("recommend", model, "--all", "--out", out / "all.parquet"),
        ("similar", model, 5),
        ("similar", model, "--all", "--out", out / "similar.parquet"),
        ("predict", model, folder / "hidden.parquet", "--out", out / "stars.csv"),
        ("preferences", model, "--user", 1),
        ("explain", model, 5, "--user", 1),
        ("embeddings", model, "--out", out / "vectors.parquet"),
        ("update", model, "--withdraw", 9),
        ("evaluate", *log, "--model", "als", "--report", out / "report.html"),
        ("tune", *log, "--model", "als", "--runs", 3, "--out", out / "als.toml"),
    ):
        flags = " ".join(str(part) for part in command if not isinstance(part, Path))
        print(f"  {flags:45}{matinee_run(*command)}", flush=True)


def routes(model: Path) -> None:
    started, server = time.perf_counter(), Server(model)
    print(f"  serve is ready in {time.perf_counter() - started:.1f} s")
    reads = ("users/1/recommendations?diversity=0.5", "users/1/home", "users/1/events", "items/5", "items/5/similar")
    reads += ("items?q=title+12", "model", "model/clicks", "model/audit", "activity")
    bodies = {"events": [{"user": "1", "item": "7", "rating": 5}], "recommendations": {"likes": ["5", "6"]}}
    bodies |= {"onboarding": {"likes": ["5"]}, "predictions": {"user": "1", "items": ["5"]}}
    bodies |= {"explanations": {"user": "1", "item": "5"}}
    try:
        for path, body in (dict.fromkeys(reads) | bodies).items():
            fetch = partial(server.fetch, f"/v1/{path}", body and json.dumps(body).encode())
            print(
                f"  {path:45}first {1000 * seconds(fetch):.1f} ms, then {1000 * seconds(fetch, 9):.1f} ms", flush=True
            )
    finally:
        server.process.terminate()
        server.process.wait()


def run(_: Path, sizes: tuple[str, ...] = tuple(SIZES)) -> None:
    for size in sizes:
        folder = generator.write(Path(gettempdir(), "matinee-benchmarks", size), *SIZES[size], seed=1)
        print(size)
        models(folder)
        with TemporaryDirectory() as out:
            commands(folder, Path(out))
            routes(Path(out, "model"))
