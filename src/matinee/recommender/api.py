"""Training, loading and auditing."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.shards import Spread
from matinee.errors import MatineeError
from matinee.files import read_toml
from matinee.models import Model
from matinee.pipeline.audit import find_attacks
from matinee.pipeline.auto import Auto
from matinee.pipeline.registry import make_model
from matinee.pipeline.rules import Rules
from matinee.recommender import folder
from matinee.recommender.facets import Facets
from matinee.recommender.recommender import Recommender
from matinee.recommender.titles import Titles
from matinee.workers import Progress, Workers

ModelSource = Model | str | os.PathLike[str] | dict[str, Any]


def as_dataset(data: Dataset | Any, cluster: Spread | None = None) -> Dataset:
    from matinee.data.reading.log import read

    if cluster:
        return cluster.read(data)
    return data if isinstance(data, Dataset) else read(data)


def train(
    data: Dataset | Any,
    model: ModelSource = "auto",
    *,
    rules: Rules | dict[str, Any] | str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    cluster: Spread | None = None,
    **settings: Any,
) -> Recommender:
    """Fit a model, given as an object, a name or a TOML file, with any `settings` laid over it.

    `data` is a `Dataset`, or anything that `matinee.read` takes as a log. `rules`, and the `[rules]` table of
    a TOML file, apply to every list of this model.
    """
    fresh, data = make_model(model, **settings), as_dataset(data, cluster)
    if not data.size and not isinstance(fresh, Auto):
        raise MatineeError(f"{fresh.name} needs events. A new site starts with the model auto.")
    standing = standing_rules(model).overlaid(rules)
    Facets(data, Titles(data), len(data.items)).shape(standing)  # A mistake in them should not wait for the fit.
    return Recommender(data, fresh.fit(data, Workers(threads, progress)), rules=standing)


def retrain(model: Recommender, *, threads: int | None = None, progress: Progress | None = None) -> Recommender:
    """A new model with the same settings, rules and withdrawals, trained on everything that this one knows."""
    new = train(model.current_data(), model.model, rules=model.rules, threads=threads, progress=progress)
    new.live.withdraw(model.live.withdrawn)
    return new


def standing_rules(model: object) -> Rules:
    is_file = isinstance(model, str | os.PathLike) and str(model).lower().endswith(".toml")
    table = read_toml(str(model)) if is_file else model if isinstance(model, dict) else {}
    return Rules().overlaid(table.get("rules"))


def load(path: str | os.PathLike[str]) -> Recommender:
    """Open a model folder."""
    return Recommender.restored(folder.load(Path(path).expanduser()))


def audit(data: Dataset | Any) -> pl.DataFrame:
    """Suspected fake accounts, as rows of `user, item, title, attack, evidence`. Nothing is changed."""
    data = as_dataset(data)
    titles = Titles(data).names
    rows = [
        (data.users[user], data.items[item], titles[item], direction, evidence)
        for item, direction, users, evidence, _ in find_attacks(data)
        for user in users
    ]
    return pl.DataFrame(rows, dict.fromkeys(("user", "item", "title", "attack", "evidence"), str), orient="row")
