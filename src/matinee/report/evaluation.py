"""`matinee.evaluate`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from matinee.data.dataset import Dataset
from matinee.data.reading.formats import Source
from matinee.data.reading.options import Options
from matinee.data.reading.requests import read_lists
from matinee.errors import MatineeError
from matinee.models import Model
from matinee.pipeline.registry import make_model
from matinee.recommender.api import ModelSource, as_dataset, standing_rules
from matinee.report.comparison import Comparison
from matinee.report.entrants import Answers, hand_in, sit
from matinee.validation.splits import Exam, Split, own_exam, renumbered, shuffled
from matinee.workers import Progress, Workers

DEFAULT_MODELS = ("auto", "ease", "als", "item-knn")
_BASELINES = ("popular", "trending")


def evaluate(
    data: Dataset | Any,
    models: ModelSource | Iterable[ModelSource] | Mapping[str, ModelSource] = DEFAULT_MODELS,
    *,
    test: Dataset | Any = None,
    lists: Mapping[str, Source] | None = None,
    k: int = 10,
    threads: int | None = None,
    progress: Progress | None = None,
    **split: Any,
) -> Comparison:
    """Compare models, and other systems' `lists`, with `popular` and `trending` on one split of a log.

    `models` are names, TOML files or objects, or a mapping from labels to those. `split` takes the keywords
    of `Split`; with `test`, all of `data` is for training. Lists are ranked over the whole catalogue.
    """
    chosen, data = Split(**split), as_dataset(data)
    if not isinstance(k, int) or not 1 <= k <= 1000:
        raise MatineeError(f"k must be a whole number from 1 to 1,000, not {k!r}.")
    if test is not None and chosen.split:
        raise MatineeError("Give a test file or a split, not both.")
    workers, entrants = Workers(threads, progress), dict[str, Callable[[Exam], Answers]]()
    for label, source in _labelled(models).items():
        model = make_model(source)
        model = model.using(seed=model.seed or chosen.seed, repeats=model.repeats or chosen.repeats)
        entrants[label] = partial(sit, model, standing_rules(source), k=k, workers=workers)
    for label, source in (lists or {}).items():
        entrants[_free(label, entrants)] = partial(hand_in, read_lists(source, Options()), k=k, repeats=chosen.repeats)
    if test is None:
        exams = list(chosen.exams(renumbered(data, data.users, shuffled(data.items, chosen.seed))))
    else:
        exams = [own_exam(data, as_dataset(test), chosen.repeats, chosen.seed)]
    with workers:
        results = {label: _attempt(entrants[label], exams) for label in workers.track("Comparing", list(entrants))}
    return Comparison(data, chosen.describe(data) if test is None else "the test file", exams, results, k, chosen.seed)


def _attempt(entrant: Callable[[Exam], Answers], exams: list[Exam]) -> list[Answers] | str:
    """A failure is that row's result, whatever it is, so that the other models still finish."""
    try:
        return [entrant(exam) for exam in exams]
    except MatineeError as error:
        return str(error)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def _labelled(models: Any) -> dict[str, ModelSource]:
    if isinstance(models, Model | str | os.PathLike) or (isinstance(models, Mapping) and "model" in models):
        models = [models]
    labelled = dict(models) if isinstance(models, Mapping) else {}
    for source in () if labelled else models:
        name = make_model(source).name if isinstance(source, Model | dict) else Path(source).name
        labelled[_free(name, labelled)] = source
    return labelled | {name: name for name in _BASELINES if name not in labelled}


def _free(label: str, taken: Mapping[str, Any]) -> str:
    return next(each for each in (label, *(f"{label} {n}" for n in range(2, len(taken) + 2))) if each not in taken)
