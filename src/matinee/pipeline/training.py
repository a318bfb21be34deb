"""Teaching the ranker: fit the sources on part of the log, and label their candidates from the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from matinee.data.dataset import Dataset
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Mask
from matinee.models import Model
from matinee.pipeline import context
from matinee.pipeline.efforts import Effort
from matinee.pipeline.plans import Plan, only
from matinee.pipeline.ranker import Examples, Ranker, boost, deepen, fit_weights
from matinee.pipeline.selection import Contribution, contributions
from matinee.pipeline.sources import ESSENTIAL
from matinee.pipeline.stage import Stage
from matinee.pipeline.visits import Visits
from matinee.validation.search import climb, search, trials_ndcg
from matinee.validation.trials import Splitter, Trial
from matinee.workers import Workers, batches

Correction = Callable[[Ranker, Examples, Examples, int, Workers], Ranker]
"""Improves a linear ranker, given examples to learn from, held-out ones, and a seed."""

_HELD_OUT_SHARE, _FOLDS = 0.15, 8
_MIN_VISITS = 20
"""With fewer held-out visits than this, a comparison says nothing."""


class Validation(NamedTuple):
    """NDCG@10 on visits by users whose examples the ranker never saw."""

    visits: int
    pipeline: float
    contributions: list[Contribution]

    @property
    def sources(self) -> dict[str, float]:
        """Each source's NDCG@10 alone."""
        return {part.source: part.alone for part in self.contributions}

    @property
    def best_source(self) -> str:
        return max(self.sources, key=self.sources.__getitem__)


class Teacher:
    """Holds what one training run shares."""

    def __init__(self, data: Dataset, plans: list[Plan], repeats: bool, seed: int, workers: Workers) -> None:
        self.data, self.plans, self.repeats, self.seed, self.workers = data, plans, repeats, seed, workers
        self.rng = np.random.default_rng(seed)
        # On a small log a larger share is needed to tell good from bad.
        share = np.clip(150 / len(data.users), _HELD_OUT_SHARE, 0.3)
        self.held_out_users = self.rng.random(len(data.users)) < share
        self.names = [name for plan in plans for name in plan.names]
        self.prior = np.array([view.prior for plan in plans for view in plan.views], np.float32)

    def teach(self, effort: Effort, correct: Correction) -> tuple[Ranker, Validation | None]:
        """A ranker, and its quality, unless the log is too small to measure that.

        Any sources that are dropped leave `plans`.
        """
        taught, held_out = self._collect(effort)
        if not taught or sum(part.pool.height for part in held_out) < _MIN_VISITS:
            return Ranker.linear(self.prior), None
        lessons, check, prior = Visits.join(taught), Visits.join(held_out), self.prior
        del taught, held_out
        ranker = self._learn(lessons.examples(), check.examples(), prior, correct, self.seed)
        # A few visits cannot show that a source is useless.
        essential = np.isin(self.names, ESSENTIAL) | (check.pool.height < 10 * _MIN_VISITS or not effort.drops)
        parts = contributions(ranker, check, self.names, essential, self.workers)
        kept = np.array([part.kept for part in parts])
        if not kept.all():
            rows, prior = np.concatenate([kept, kept, np.ones(len(context.NAMES), np.bool_)]), prior[kept]
            lessons = lessons._replace(features=lessons.features[rows])
            check = check._replace(features=check.features[rows]).only(check.proposed_by(kept))
            ranker = self._learn(lessons.examples(), check.examples(), prior, correct, self.seed)
            self.plans = only(self.plans, {part.source for part in parts if part.kept})
        safe = _at_least_the_best_source(ranker, check, [part.alone for part in parts if part.kept])
        validation = Validation(check.pool.height, check.quality(safe), parts)
        if effort.thorough and safe is ranker:
            lessons = Visits.join(
                [lessons, check.only(_thinned(check.pool, check.wanted, effort.misses(check.pool.height), self.rng))]
            )
            del check
            return Ranker.mean([ranker, *self._others(lessons, prior, effort)]), validation
        return safe, validation

    def _others(self, lessons: Visits, prior: Floats, effort: Effort) -> Iterator[Ranker]:
        """Trees and networks err differently. Each of these stops on other users, so that all users teach."""
        kinds = [partial(boost, rounds=effort.trees, leaves=leaves) for leaves in (10, 20)]
        corrections: list[Correction] = [*kinds, deepen, deepen, deepen]
        folds = self.rng.integers(_FOLDS, size=len(self.data.users))[lessons.users]
        for fold in self.workers.track("Averaging rankers", range(len(corrections))):
            examples, held_out = lessons.examples(folds != fold), lessons.examples(folds == fold)
            yield self._learn(examples, held_out, prior, corrections[fold], self.seed + fold)
            del examples, held_out

    def _learn(self, examples: Examples, held_out: Examples, prior: Floats, correct: Correction, seed: int) -> Ranker:
        if not len(examples.hits):
            return Ranker.linear(prior)
        return correct(Ranker.linear(fit_weights(examples, prior)), examples, held_out, seed, self.workers)

    def _collect(self, effort: Effort) -> tuple[list[Visits], list[Visits]]:
        taught: list[Visits] = []
        held_out: list[Visits] = []
        for make in self.workers.track("Replaying the log", effort.trials(self.data)):
            trial = make(Splitter(self.data, self.repeats, self.rng))
            if not len(trial.queries) or not len(trial.data.events.items):
                continue
            aside = self.held_out_users[trial.queries.users]
            if not taught and not held_out:
                self._tune(trial.only(~aside))
            stage = Stage.fit(self.plans, trial.data, self.workers)
            taught += self._describe(stage, trial.only(~aside), effort.misses(len(aside)))
            held_out += self._describe(stage, trial.only(aside))
            del stage, trial  # Or two sets of sources would be held while the next is fitted.
        return taught, held_out

    def _tune(self, trial: Trial) -> None:
        if len(trial.queries) < 10 * _MIN_VISITS:
            return

        def tuner(plan: Plan) -> Model:
            if plan.runs:
                return search(plan.model, lambda model: trials_ndcg(model, [trial], self.workers), plan.runs).model
            return climb(plan.model, plan.ladders, trial, self.workers).using()

        tunable = [at for at, plan in enumerate(self.plans) if plan.ladders or plan.runs]
        for at in self.workers.track("Tuning the sources", tunable):
            plan = self.plans[at]
            self.plans[at] = plan._replace(model=tuner(plan))

    def _describe(self, stage: Stage, trial: Trial, misses: int | None = None) -> list[Visits]:
        blocks = batches(len(trial.queries), stage.batch_size(len(self.data.items)))

        def work(job: tuple[slice, np.random.Generator]) -> Visits:
            rows, rng = job
            queries, wanted = trial.queries[rows], trial.wanted.take(np.arange(rows.start, rows.stop))
            pool = stage.propose(queries)
            chosen = pool.keep(_thinned(pool, wanted, misses, rng)) if misses else pool
            return Visits(chosen, stage.features(queries, pool, chosen).values, wanted, queries.users)

        return self.workers.map(work, list(zip(blocks, self.rng.spawn(len(blocks)), strict=True)))


def _at_least_the_best_source(ranker: Ranker, check: Visits, alone: list[float]) -> Ranker:
    """Lean on the best source just as far as it takes to match it."""
    unit = np.eye(len(alone), dtype=np.float32)[np.argmax(alone)]
    leaning = (ranker._replace(weights=ranker.weights + unit * np.float32(lean)) for lean in (0.5, 2, 8, 64))
    return next((each for each in chain([ranker], leaning) if check.quality(each) >= max(alone)), Ranker.linear(unit))


def _thinned(pool: Sparse, wanted: Sparse, misses: int, rng: np.random.Generator) -> Mask:
    """The hits, and a sample of the misses of each visit that has a hit."""
    rows = pool.rows
    hits = wanted.holds(rows, pool.indices)
    drawn = rng.random(len(rows)) * pool.lengths[rows] < misses
    return hits | (drawn & (np.bincount(rows, hits, pool.height) > 0)[rows])
