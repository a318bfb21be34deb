"""Searching for a model's best settings."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from matinee.data.shards import Spread
from matinee.errors import MatineeError
from matinee.models.base import Model
from matinee.validation.measures import K, ndcg, trial_lists
from matinee.validation.trials import Trial
from matinee.workers import Workers

_MOST_RUNS = 300


class Found(NamedTuple):
    """The best model so far, unfitted, with its quality and that of the settings it started from."""

    model: Model
    quality: float
    start: float
    runs: int


def trials_ndcg(model: Model, trials: Sequence[Trial], workers: Workers) -> float:
    """Each trial counts equally. The model is left fitted on the last."""
    lists = (trial_lists(model.fit(trial.data, workers), trial, K, workers) for trial in trials)
    return float(np.mean([ndcg(each, trial.wanted).mean() for each, trial in zip(lists, trials, strict=True)]))


def search(
    model: Model,
    quality: Callable[[Model], float],
    runs: int | None,
    seconds: float = math.inf,
    fixed: Collection[str] = (),
    report: Callable[[Found], object] = lambda _: None,
    cluster: Spread | None = None,
) -> Found:
    """Optuna's search of the model's `ranges`, but for the `fixed` ones. `report` hears of every run.

    A cluster takes a round of runs at once, one for each of its cores.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=model.seed, constant_liar=bool(cluster))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    spread, slots = (cluster.stream, cluster.slots) if cluster else (Workers(1).stream, 1)
    started, first = time.monotonic(), next(spread(quality, [model.using()]))
    best, tried, rounds = Found(model.using(), first, first, 1), dict[str, float](), 1
    attempt, most = partial(_or_nothing, quality), runs or _MOST_RUNS * slots
    report(best)
    # A round is begun only if one of the usual length would end in time.
    while best.runs < most and (time.monotonic() - started) * (1 + 1 / rounds) < seconds:
        asked, rounds = [study.ask() for _ in range(min(slots, most - best.runs))], rounds + 1
        models = [_suggested(run, model, fixed) for run in asked]
        fresh = {repr(each): each.using() for each in models if repr(each) not in tried}
        tried |= zip(fresh, spread(attempt, list(fresh.values())), strict=True)
        for run, each in zip(asked, models, strict=True):
            study.tell(run, found := tried[repr(each)])
            best = best._replace(model=each, quality=found) if found > best.quality else best
            report(best := best._replace(runs=best.runs + 1))
    return best


def _suggested(run: Any, model: Model, fixed: Collection[str]) -> Model:
    return model.using(**{name: _suggest(run, name, span) for name, span in model.ranges.items() if name not in fixed})


def _or_nothing(quality: Callable[[Model], float], model: Model) -> float:
    """Some settings diverge, or do not suit the log."""
    try:
        return quality(model)
    except MatineeError:
        return -math.inf


def _suggest(run: Any, name: str, span: tuple[float, float] | list[Any]) -> Any:
    if isinstance(span, list):
        return run.suggest_categorical(name, span)
    low, high = span
    wide = 0 < 10 * low <= high
    if isinstance(low, int) and isinstance(high, int):
        return run.suggest_int(name, low, high, log=wide)
    return float(f"{run.suggest_float(name, low, high, log=wide):.3g}")


def climb(model: Model, ladders: Mapping[str, Sequence[Any]], trial: Trial, workers: Workers) -> Model:
    """The best model found by walking along each setting's ladder while quality rises, fitted on the trial.

    Each ladder holds the model's own value, and the walk starts there. A few fits do, where `search` needs dozens.
    """

    def quality(candidate: Model) -> float:
        return trials_ndcg(candidate, [trial], workers)

    best = quality(model)
    for setting, ladder in ladders.items():
        start = ladder.index(getattr(model, setting))
        for direction in (ladder[start + 1 :], ladder[:start][::-1]):
            for value in direction:
                challenger = model.using(**{setting: value})
                if (score := quality(challenger)) <= best:
                    break
                model, best = challenger, score
            if getattr(model, setting) != ladder[start]:
                break
    return model
