"""`matinee.tune`."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import tomli_w

from matinee import files
from matinee.data.dataset import Dataset
from matinee.data.queries import Pairs
from matinee.data.shards import Spread
from matinee.errors import MatineeError
from matinee.models import NCF, SVD, Model
from matinee.models.ratings.factors import FactorModel, require_ratings
from matinee.pipeline.registry import MODELS, make_model
from matinee.recommender.api import ModelSource, as_dataset, standing_rules
from matinee.validation.search import Found, search, trials_ndcg
from matinee.validation.splits import Split
from matinee.validation.trials import Splitter
from matinee.workers import Workers

_VISITS = 5_000
# Every run fits the model afresh, and on a cluster each holds its own copy of the data.
_MOST_EVENTS = 20_000_000


def tune(
    data: Dataset | Any,
    model: ModelSource,
    *,
    out: str | os.PathLike[str] | None = None,
    seconds: float = 60,
    runs: int | None = None,
    measure: Literal["ndcg", "rmse"] | None = None,
    threads: int | None = None,
    cluster: Spread | None = None,
    report: Callable[[Found], object] = lambda _: None,
    **settings: Any,
) -> Found:
    """Search a model's ranges on validation data, leaving the given `settings` as they are.

    `out` is a TOML file for `train`. It is rewritten at each gain, so an interruption loses nothing. The
    `measure` is RMSE for a model made for stars, and otherwise NDCG@10. `Found.quality` is negative for RMSE.
    """
    start, rules, data = make_model(model, **settings), standing_rules(model), as_dataset(data, cluster)
    if not start.ranges.keys() - settings.keys():
        tunable = ", ".join(name for name, each in MODELS.items() if each.ranges)
        raise MatineeError(
            f"{start.name} has nothing to tune. auto tunes itself with --effort best; these can: {tunable}."
        )
    stars = measure == "rmse" or (
        measure is None and isinstance(start, FactorModel | SVD | NCF) and data.feedback.rated
    )
    saved: list[Model] = []

    def keep(best: Found) -> None:
        if out and not (saved and saved[-1] is best.model):
            table = {"model": start.name, **best.model.model_dump(mode="json", exclude_defaults=True)}
            table |= {"rules": own} if (own := rules.model_dump(mode="json", exclude_defaults=True)) else {}
            with files.replacing(Path(out)) as draft:
                draft.write_text(tomli_w.dumps(table), encoding="utf-8")
            saved.append(best.model)
        report(best)

    # Without times, the order of a history is an accident of the file.
    fixed = {*settings, *(() if data.timed else ["recency"])}
    with Workers(threads) as workers:
        quality = (_rmse if stars else _ndcg)(data.sample(_MOST_EVENTS), start, Workers(1) if cluster else workers)
        return search(start, quality, runs, seconds, fixed, keep, cluster)


def _ndcg(data: Dataset, start: Model, workers: Workers) -> Callable[[Model], float]:
    """On each user's last events and on replayed visits, since settings that suit only one fail on the other."""
    splitter = Splitter(data, start.repeats, np.random.default_rng(start.seed))
    trials = [splitter.last_events(_VISITS, 5), splitter.replay(_VISITS, 0.85)]
    if not (trials := [trial for trial in trials if len(trial.queries) and len(trial.data.events.items)]):
        raise MatineeError("The log is too small to set validation data aside.")
    return lambda model: trials_ndcg(model, trials, workers)


def _rmse(data: Dataset, start: Model, workers: Workers) -> Callable[[Model], float]:
    require_ratings("RMSE", data)
    trial, askers, hidden, _ = next(Split(split="random", seed=start.seed).exams(data))

    def quality(model: Model) -> float:
        if not model.fit(trial.data, workers).predicts:
            raise MatineeError(f"{model.name} predicts no stars, so it has no RMSE.")
        stars = model.predict(askers, Pairs(hidden.indptr, hidden.items, hidden.times), workers)
        return -float(np.sqrt(np.mean((np.where(np.isnan(stars), hidden.values.mean(), stars) - hidden.values) ** 2)))

    return quality
