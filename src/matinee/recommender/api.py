"""Training and loading."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from matinee.data.dataset import Dataset
from matinee.models import Model
from matinee.pipeline.registry import make_model
from matinee.recommender import folder
from matinee.recommender.recommender import Recommender
from matinee.workers import Progress, Workers


def train(
    data: Dataset | Any,
    model: Model | str | os.PathLike[str] = "auto",
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Recommender:
    """Fit a model, given as an object, a name or a TOML file, with any `settings` laid over it.

    `data` is a `Dataset`, or anything that `matinee.read` takes as a log.
    """
    from matinee.data.reading.log import read

    fresh = make_model(model, **settings)
    data = data if isinstance(data, Dataset) else read(data)
    return Recommender(data, fresh.fit(data, Workers(threads, progress)))


def load(path: str | os.PathLike[str]) -> Recommender:
    """Open a model folder."""
    return Recommender(*folder.load(Path(path).expanduser()))
