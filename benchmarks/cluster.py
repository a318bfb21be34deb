"""Training on Ray, beside one machine and beside Spark MLlib on the same cores."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import matinee
from benchmarks import logs, scale
from benchmarks.memory import Run, matinee_run
from benchmarks.timing import THREADS

FACTORS, ITERATIONS, CONFIDENCE = 64, 10, 4.0
# Spark multiplies its penalty by each row's events, of which an item has about 550 here.
SPARK_PENALTY, PENALTY = 0.02, 11.0


def peaks(run: Run) -> str:
    """The largest process of each kind."""
    kinds = {name: max(size for (_, own), size in run.private.items() if own == name) for _, name in run.private}
    return ", ".join(f"{name} {size / 1e9:.2f}" for name, size in sorted(kinds.items()) if size > 5e7)


def pipeline(_: Path, name: str = "10M") -> None:
    folder = scale.generated(name)
    for flags in ((), ("--cluster", "local")):
        with TemporaryDirectory() as out:
            run = matinee_run("train", folder / "log", "--items", folder / "items.parquet", "--out", out, *flags)
            print(f"{name}, {' '.join(flags) or 'one machine'}: {run.seconds:.0f} s, NDCG@10 ", end="")
            print(f"{scale.quality(matinee.load(out), folder):.4f}; private GB: {peaks(run)}", flush=True)


def with_spark(files: Path) -> tuple[float, pl.DataFrame, pl.DataFrame]:
    from pyspark.ml.recommendation import ALS
    from pyspark.sql import SparkSession, functions

    # Spark uses the system's OpenBLAS where there is one, and brings its own threads.
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "SPARK_LOCAL_IP": "127.0.0.1"}
    options = {"spark.driver.memory": "12g", "spark.ui.enabled": "false", "spark.driver.host": "127.0.0.1"}
    options |= {
        "spark.sql.shuffle.partitions": "4",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "ERROR",
    }
    with SparkSession.builder.master(f"local[{THREADS}]").config(map=options).getOrCreate() as spark:
        started = time.perf_counter()
        log = spark.read.parquet(str(files)).select("user", "item", functions.lit(1.0).alias("rating"))
        als = ALS(
            rank=FACTORS, maxIter=ITERATIONS, regParam=SPARK_PENALTY, implicitPrefs=True, alpha=CONFIDENCE, seed=0
        )
        model = als.setNumBlocks(THREADS).fit(log)
        sides = [pl.DataFrame(side.toArrow()) for side in (model.userFactors, model.itemFactors)]
        return time.perf_counter() - started, *sides


def lists(users: pl.DataFrame, items: pl.DataFrame, data: matinee.Dataset, asking: pl.Series) -> pl.DataFrame:
    def table(side: pl.DataFrame, names: pl.Series) -> np.ndarray:
        rows = names.to_frame("id").join(side.cast({"id": str}), on="id", maintain_order="left")
        return rows["features"].list.to_array(FACTORS).to_numpy()

    scores, seen = table(users, asking) @ table(items, data.items.names).T, data.events.take(data.users.find(asking))
    scores[seen.rows, seen.items] = -np.inf
    best, (rows, slots) = np.argsort(-scores)[:, :10], np.indices((len(asking), 10)).reshape(2, -1)
    return pl.DataFrame({"user": asking[rows], "item": data.items.names[best.ravel()], "rank": slots + 1})


def als(_: Path) -> None:
    """From Parquet files to vectors, on a running cluster. Every event counts once."""
    folder = scale.generated("10M")
    hidden = pl.read_parquet(folder / "hidden.parquet").cast({"user": str, "item": str})
    asking = hidden["user"].unique().sort()
    split, times = logs.Split(hidden, hidden["user", "item"], asking), []
    with matinee.Cluster("local") as cluster:
        for _ in range(2):
            started = time.perf_counter()
            data = cluster.read(folder / "log", feedback="events")
            settings = {"iterations": ITERATIONS, "confidence": CONFIDENCE, "regularisation": PENALTY}
            model = matinee.train(data, "als", factors=FACTORS, **settings)
            times.append(time.perf_counter() - started)
    print(
        f"ALS on Ray: {times[0]:.1f} s, then {times[1]:.1f} s, NDCG@10 {split.ndcg(model.recommend(users=asking)):.4f}"
    )
    seconds, *sides = with_spark(folder / "log")
    found = split.ndcg(lists(*sides, data, asking))
    print(f"Spark: {seconds:.1f} s ({seconds / times[0]:.1f}x), NDCG@10 {found:.4f}", flush=True)


def run(data: Path) -> None:
    als(data)
    pipeline(data, "100M")
