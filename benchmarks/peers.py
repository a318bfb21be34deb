"""The peers that need an environment of their own."""

import subprocess
import tempfile
from pathlib import Path

import polars as pl

from benchmarks.logs import Split
from benchmarks.timing import THREADS

PYTHON = Path(__file__).parents[1] / ".venv-rectools/bin/python"


def rectools(script: str, split: Split) -> tuple[float, float]:
    """The seconds that a script reports, and the NDCG@10 of its lists."""
    with tempfile.TemporaryDirectory() as scratch:
        split.train.write_csv(Path(scratch, "train.csv"))
        command = [PYTHON, Path(__file__).with_name(script), scratch, str(THREADS)]
        seconds = float(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])
        return seconds, split.ndcg(pl.read_csv(Path(scratch, "picks.csv"), schema_overrides={"user": str, "item": str}))
