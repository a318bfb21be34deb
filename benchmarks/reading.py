"""Ten million rows of CSV to a `Dataset`, beside the least that any reader must do."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import matinee
from benchmarks import logs
from benchmarks.timing import race


def bare(path: Path) -> pl.DataFrame:
    """Ids are text, so they are read as text and then numbered."""
    frame = pl.read_csv(path, schema_overrides={"user": pl.String, "item": pl.String})
    return frame.with_columns(
        pl.col(name).cast(pl.Categorical(pl.Categories.random())).to_physical() for name in ("user", "item")
    )


def run(folder: Path) -> None:
    log = logs.generated(10_000_000, 70_000, 10_000)
    log = log.with_columns(rating=np.random.default_rng(0).integers(2, 11, log.height) / 2)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "log.csv")
        for order, rows in (("time", log), ("user and item", log.sort("user", "item"))):
            rows.write_csv(path)
            results = race({"matinee": lambda: matinee.read(path), "polars": lambda: bare(path)})
            ours, theirs = (seconds for seconds, _ in results.values())
            print(f"sorted by {order}: {ours:.2f} s, {ours / theirs:.1f} times the {theirs:.2f} s of bare Polars")
