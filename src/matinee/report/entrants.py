"""One model, or one other system's lists, sitting one exam."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from matinee.data.queries import Pairs
from matinee.kernels.types import Floats, Indices, Offsets
from matinee.models import Model
from matinee.pipeline.rules import Rules
from matinee.pipeline.two_stage import TwoStage
from matinee.recommender import state
from matinee.recommender.recommender import Recommender
from matinee.validation.splits import Exam
from matinee.validation.trials import Trial
from matinee.workers import Workers, batches

_TIMED_LISTS, _IMPORTANCE_VISITS = 30, 200


@dataclass
class Answers:
    """`stars` and `matches` are for the exam's hidden ratings, and `recalls` count the hits among candidates."""

    lists: Indices
    costs: dict[str, float] = field(default_factory=dict)
    stars: Floats | None = None
    matches: Offsets | None = None
    recalls: Counter[str] = field(default_factory=Counter)
    importances: dict[str, float] = field(default_factory=dict)


def sit(model: Model, rules: Rules, exam: Exam, k: int, workers: Workers) -> Answers:
    """The lists are those that the trained model would give: with its rules, and filled up with popular items."""
    trial, started = exam.trial, time.perf_counter()
    fitted = model.using().fit(trial.data, workers)
    seconds, recommender = time.perf_counter() - started, Recommender(trial.data, fitted, rules=rules)
    present = recommender.live.now()
    lister, shape = present.lister, present.shelf.facets.shape(rules)

    def ask(rows: slice) -> tuple[Indices, Counter[str]]:
        queries, wanted = trial.queries[rows], trial.wanted.take(np.arange(rows.start, rows.stop))
        recalls = fitted.recalls(queries, wanted) if isinstance(fitted, TwoStage) else {}
        return lister.lists(queries, k, shape).items, Counter(recalls)

    lists, recalls = zip(
        *workers.map(ask, batches(len(trial.queries), fitted.batch_size(trial.wanted.width))), strict=True
    )
    size = sum(array.nbytes for array in state.pack(fitted)[1].values())
    costs = {"fit_seconds": seconds, "latency_ms": _latency(recommender, trial, k), "size_mb": size / 1e6}
    answers = Answers(np.concatenate(lists), costs)
    for part in recalls:
        answers.recalls.update(part)
    if isinstance(fitted, TwoStage):
        sample = np.random.default_rng(0).permutation(len(trial.queries))[
            : min(_IMPORTANCE_VISITS, 4 * fitted.batch_size(trial.wanted.width))
        ]
        answers.importances = fitted.importances(trial.queries.take(sample))
    if fitted.predicts:
        hidden, matcher = exam.hidden, present.shelf.matcher
        pairs = Pairs(hidden.indptr, hidden.items, np.where(trial.data.timed, hidden.times, np.nan))
        answers.stars = matcher.stars(fitted, exam.askers, pairs, workers)
        answers.matches = matcher.percent(answers.stars) if fitted.expects_stars else None
    return answers


def _latency(recommender: Recommender, trial: Trial, k: int) -> float:
    times = []
    for user in np.random.default_rng(0).choice(trial.queries.users, _TIMED_LISTS):
        started = time.perf_counter()
        recommender.recommend(trial.data.users[user], k, reasons=False)
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))


def hand_in(lists: pl.DataFrame, exam: Exam, k: int, repeats: bool) -> Answers:
    """Each visit gets its user's list, less what they have seen by then. An unknown item keeps its slot, as a miss."""
    data, queries = exam.trial.data, exam.trial.queries
    numbered = pl.DataFrame({"user": data.users.find(lists["user"]), "item": data.items.find(lists["item"])})
    visits = pl.DataFrame({"user": queries.users}).with_row_index("row")
    picks = visits.join(numbered, on="user", maintain_order="left_right")
    seen = queries.history.matrix(queries.history.values).holds(picks["row"].to_numpy(), picks["item"].to_numpy())
    picks = (
        picks.filter(repeats | ~seen).with_columns(slot=pl.int_range(pl.len()).over("row")).filter(pl.col("slot") < k)
    )
    table = np.full((len(queries), k), -1, np.int32)
    table[picks["row"], picks["slot"]] = picks["item"]
    return Answers(table)
