"""The neural, text and graph models, and the approximate index."""

import time
from pathlib import Path

import numpy as np
import polars as pl

import matinee
from benchmarks import logs, peers
from benchmarks.ratings import Fold
from benchmarks.timing import THREADS, race, report
from matinee.data.queries import Queries
from matinee.models import Node2Vec
from matinee.models.vectors import VectorModel
from matinee.workers import Workers

ACCURACY = {
    ("ml-100k", "next"): ("two-tower", "wide-deep", "sequence", "node2vec"),
    ("ml-1m", "next"): ("two-tower", "sequence"),
    ("ml-1m", "last"): ("sequence",),
}


def timed(data: matinee.Dataset, model: str | VectorModel, **settings: object) -> tuple[matinee.Recommender, float]:
    start = time.perf_counter()
    return matinee.train(data, model, threads=THREADS, **settings), time.perf_counter() - start


def accuracy(folder: Path) -> None:
    for (name, protocol), models in ACCURACY.items():
        split, data = logs.public_split(folder, name, protocol)
        for model in models:
            trained, seconds = timed(data, model)
            quality = split.ndcg(trained.recommend(visits=split.visits))
            print(f"{name}, {protocol}, {model}: NDCG@10 {quality:.4f} in {seconds:.0f} s", flush=True)


def stars(folder: Path) -> None:
    fold = Fold(folder, "ml-1m")
    for model, settings in (("ncf", {}), ("two-tower", {"objective": "squared"})):
        trained, seconds = timed(matinee.read(fold.train, **fold.sides), model, **settings)
        print(f"ml-1m, {model}: {fold.rmse(trained.predict(fold.test)['rating'])} in {seconds:.0f} s", flush=True)


def new_films(folder: Path) -> None:
    split, data, new = logs.new_films(folder)
    for model, settings in (
        ("content", {}),
        ("doc2vec", {}),
        ("doc2vec", {"text": "sentences"}),
        ("two-tower", {"objective": "softmax"}),
    ):
        picks = timed(data, model, **settings)[0].recommend(
            visits=split.visits, exclude=set(data.items.names) - set(new)
        )
        print(f"new films, {model} {settings or ''}: NDCG@10 {split.ndcg(picks):.4f}", flush=True)


def walks(folder: Path) -> None:
    data = logs.public(folder, "ml-1m")
    for model in (Node2Vec(), Node2Vec(p=2, q=0.5)):
        graph = model.graph(data)
        with Workers(THREADS) as workers:
            seconds = race({"walks": lambda: model.walks(graph, workers)}, 1)["walks"][0]  # noqa: B023
        print(f"node2vec, p={model.p} q={model.q}: walks take {seconds:.2f} s of {timed(data, model)[1]:.1f} s")


class Planted(VectorModel):
    """A million vectors of uneven length in overlapping clusters, and users near them."""

    def _fit(self, data: matinee.Dataset, workers: Workers) -> None:
        rng = np.random.default_rng(0)
        centres = rng.standard_normal((1000, 64), np.float32)
        self._users, items = (
            centres[rng.integers(1000, size=count)] + rng.standard_normal((count, 64), np.float32)
            for count in (len(data.users), len(data.items))
        )
        self._set_items(items * rng.lognormal(0, 0.1, (len(items), 1)).astype(np.float32))

    def _embed(self, queries: Queries) -> np.ndarray:
        return self._users[queries.users]


def index(_: Path) -> None:
    data = matinee.read(pl.DataFrame({"user": np.arange(10**6) % 50_000, "item": np.arange(10**6)}))
    exact, start = matinee.Recommender(data, Planted(index="exact").fit(data)), time.perf_counter()
    rough = matinee.Recommender(data, Planted().fit(data))
    print(f"building the index: {time.perf_counter() - start:.0f} s")

    def singly(model: matinee.Recommender) -> pl.DataFrame:
        return pl.concat(model.recommend(user, reasons=False) for user in range(100))

    for job, ask in (
        ("100 single lists", singly),
        ("2,000 lists at once", lambda model: model.recommend(users=range(2000))),
    ):
        results = race({"matinee": lambda: ask(rough), "exact": lambda: ask(exact)}, 1)  # noqa: B023
        truth = results["exact"][1]
        report(job, results, lambda _, found: f"recall {found.join(truth, ['user', 'item']).height / truth.height:.3f}")  # noqa: B023


def against_sasrec(folder: Path) -> None:
    """The peer trains for a fixed number of passes, and Matinee for as few as it takes to pass its accuracy."""
    split, _ = logs.public_split(folder, "ml-1m", "last")
    seconds, theirs = peers.rectools("sasrec_peer.py", split)
    print(f"RecTools SASRec: NDCG@10 {theirs:.4f} in {seconds:.0f} s")
    for epochs in (1, 2, 4, 8, 16):
        trained, own = timed(matinee.read(split.train), "sequence", epochs=epochs)
        ours = split.ndcg(trained.recommend(visits=split.visits))
        print(f"sequence, {epochs} passes, no side tables: NDCG@10 {ours:.4f} in {own:.0f} s", flush=True)
        if ours >= theirs:
            return


def run(folder: Path) -> None:
    for job in (index, walks, new_films, stars, accuracy, against_sasrec):
        job(folder)
