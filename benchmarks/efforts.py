"""`--effort quick` beside RecTools' two-stage model, and `--effort best` beside the published records."""

import time
from pathlib import Path

import polars as pl

import matinee
from benchmarks import accuracy, logs, peers
from benchmarks.timing import THREADS


def quick(folder: Path) -> None:
    """From a log in memory to a list for every user."""
    # Neither side's imports and compiling count.
    matinee.train(logs.generated(20_000, 500, 300), effort="quick").recommend(users=[1, 2])
    for name in ("ml-100k", "tweets", "ml-1m"):
        split, _ = logs.public_split(folder, name, "next")
        seconds, theirs = peers.rectools("two_stage_peer.py", split)
        start = time.perf_counter()
        model = matinee.train(split.train, effort="quick", threads=THREADS)
        picks = model.recommend(users=model.users, threads=THREADS)
        own = time.perf_counter() - start
        print(
            f"{name}: quick {own:.1f} s, NDCG@10 {split.ndcg(picks):.4f}; RecTools {seconds:.1f} s, {theirs:.4f}",
            flush=True,
        )


def trained(name: str, data: matinee.Dataset) -> matinee.Recommender:
    start = time.perf_counter()
    model = matinee.train(data, effort="best", threads=THREADS)
    gains = ", ".join(f"{part.source} {part.gain:.1%}" for part in model.validation.contributions)
    print(f"{name}: best in {time.perf_counter() - start:.0f} s. The loss without each source: {gains}")
    return model


def best(folder: Path) -> None:
    for name, protocol in (*accuracy.SPLITS, ("ml-1m", "last")):
        split, data = logs.public_split(folder, name, protocol)
        picks = trained(f"{name}, {protocol}", data).recommend(visits=split.visits)
        print(f"  NDCG@10 {split.ndcg(picks):.4f}", flush=True)


def gowalla(folder: Path) -> None:
    def pairs(name: str) -> pl.DataFrame:
        lines = pl.read_csv(next((folder / "gowalla").glob(f"{name}*")), has_header=False).to_series()
        ids = lines.str.strip_chars().str.split(" ")
        return pl.DataFrame({"user": ids.list.first(), "item": ids.list.slice(1)}).explode("item").drop_nulls()

    wanted = pairs("test")
    picks = trained("gowalla", matinee.read(pairs("train"))).recommend(users=wanted["user"].unique(), n=20)
    found = (
        wanted.join(picks, on=["user", "item"], how="left").group_by("user").agg(pl.col("rank").is_not_null().mean())
    )
    print(f"  Recall@20 {found['rank'].mean():.4f}")


def run(folder: Path) -> None:
    for job in (quick, best, gowalla):
        job(folder)
