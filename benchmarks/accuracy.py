"""NDCG@10 of default settings on public logs."""

import time
from pathlib import Path

import matinee
from benchmarks import logs
from benchmarks.timing import THREADS

SPLITS = [*((name, "next") for name in logs.FOLDERS), ("ml-1m", "cut"), ("tweets", "cut")]
MODELS = ("popular", "als", "ease", "auto")


def run(folder: Path) -> None:
    for name, protocol in SPLITS:
        split, data = logs.public_split(folder, name, protocol)
        print(f"{name}, {protocol}")
        for model in MODELS:
            start = time.perf_counter()
            trained = matinee.train(data, model, threads=THREADS)
            line = f"  {model:12}{time.perf_counter() - start:7.1f} s   "
            line += f"NDCG@10 {split.ndcg(trained.recommend(visits=split.visits)):.4f}"
            if protocol == "cut":
                line += f", {split.ndcg(trained.recommend(users=split.visits['user'])):.4f} without the visits' times"
            print(line, flush=True)
