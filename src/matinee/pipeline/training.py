"""Teaching the ranker: fit the sources on part of the log, and label their candidates from the rest."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from matinee.data.dataset import Dataset
from matinee.kernels.types import Floats, Mask, Sparse, offsets
from matinee.pipeline.ranker import Examples, Ranker, boost, fit_weights
from matinee.pipeline.sources import Plan
from matinee.pipeline.stage import Stage
from matinee.validation.measures import K, is_wanted, ndcg
from matinee.validation.search import climb
from matinee.validation.trials import Splitter, Trial
from matinee.workers import Workers, batches

_HELD_OUT_SHARE = 0.15
_MIN_VISITS = 20
"""With fewer held-out visits than this, a comparison says nothing."""
_KEPT_MISSES = 36
"""A visit's hits are ranked against about this many other candidates, drawn at random."""


class Validation(NamedTuple):
    """NDCG@10 on visits by users whose examples the ranker never saw."""

    visits: int
    pipeline: float
    sources: dict[str, float]

    @property
    def best_source(self) -> str:
        return max(self.sources, key=self.sources.__getitem__)


class _Visits(NamedTuple):
    """Visits with their candidates, the candidates' features, and what was wanted."""

    pool: Sparse
    features: Floats
    wanted: Sparse

    @classmethod
    def join(cls, parts: list[_Visits]) -> _Visits:
        pools, features, wanted = zip(*parts, strict=True)
        return cls(Sparse.stack(list(pools)), np.concatenate(features, axis=1), Sparse.stack(list(wanted)))

    def examples(self) -> Examples:
        """The visits that have a hit among their candidates. No order is better than another for the rest."""
        hits = is_wanted(self.pool.rows, self.pool.indices, self.wanted)
        useful = np.bincount(self.pool.rows, hits, self.pool.height) > 0
        kept = np.repeat(useful, self.pool.lengths)
        features = self.features if kept.all() else self.features.compress(kept, axis=1)
        return Examples(offsets(self.pool.lengths[useful]), features, hits[kept])

    def quality(self, ranker: Ranker) -> float:
        return float(ndcg(ranker.order(self.pool, self.features, K)[0].items, self.wanted).mean())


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

    def teach(self, visits: int, trees: int) -> tuple[Ranker, Validation | None]:
        """A ranker from about this many visits, and its quality, unless the log is too small to measure that."""
        taught, held_out = self._collect(visits)
        blend = Ranker.linear(self.prior)
        if not taught or sum(part.pool.height for part in held_out) < _MIN_VISITS:
            return blend, None
        examples, check = _Visits.join(taught).examples(), _Visits.join(held_out)
        del taught, held_out
        if len(examples.hits):
            blend = Ranker.linear(fit_weights(examples, self.prior))
            blend = boost(blend, examples, check.examples(), trees, self.seed, self.workers)
        return self._at_least_the_best_source(blend, check)

    def _trials(self, visits: int) -> list[Callable[[Splitter], Trial]]:
        """The hold-outs to make. A small log gets more of them, since each yields few visits and costs little."""
        last, replay = Splitter.last_events, Splitter.replay
        small = len(self.data.events.items) < 25 * visits
        if not self.data.timed:
            rounds = 5 if small else 2
            return [
                *[partial(last, visits=visits * 8 // 10 // rounds, depth=5)] * rounds,
                partial(replay, visits=min(visits // 10, len(self.data.users)), share=0.85),
            ]
        if not small:
            return [
                partial(last, visits=visits * 6 // 10, depth=10),
                partial(replay, visits=visits * 4 // 10, share=0.85),
            ]
        return [
            partial(last, visits=visits // 4, depth=10),
            partial(replay, visits=visits // 5, share=0.85),
            partial(last, visits=visits // 5, depth=5),
            partial(last, visits=visits // 6, depth=15, skip=10),
            partial(replay, visits=visits // 6, share=0.7),
        ]

    def _collect(self, visits: int) -> tuple[list[_Visits], list[_Visits]]:
        taught: list[_Visits] = []
        held_out: list[_Visits] = []
        for make in self.workers.track("Replaying the log", self._trials(visits)):
            trial = make(Splitter(self.data, self.repeats, self.rng))
            if not len(trial.queries) or not len(trial.data.events.items):
                continue
            aside = self.held_out_users[trial.queries.users]
            if not taught and not held_out:
                self._tune(trial.only(~aside))
            stage = Stage.fit(self.plans, trial.data, self.workers)
            taught += self._describe(stage, trial.only(~aside), thin=True)
            held_out += self._describe(stage, trial.only(aside), thin=False)
        return taught, held_out

    def _tune(self, trial: Trial) -> None:
        if len(trial.queries) < 10 * _MIN_VISITS:
            return
        for at in self.workers.track("Tuning the sources", [at for at, plan in enumerate(self.plans) if plan.ladders]):
            plan = self.plans[at]
            self.plans[at] = plan._replace(model=climb(plan.model, plan.ladders, trial, self.workers).using())

    def _describe(self, stage: Stage, trial: Trial, thin: bool) -> list[_Visits]:
        blocks = batches(len(trial.queries), stage.batch_size(len(self.data.items)))

        def work(job: tuple[slice, np.random.Generator]) -> _Visits:
            rows, rng = job
            queries, wanted = trial.queries[rows], trial.wanted.take(np.arange(rows.start, rows.stop))
            tables = stage.tables(queries)
            pool = stage.propose(tables, queries, None, self.repeats)
            chosen = pool.keep(_thinned(pool, wanted, rng)) if thin else pool
            return _Visits(chosen, stage.features(tables, queries, pool, chosen).values, wanted)

        return self.workers.map(work, list(zip(blocks, self.rng.spawn(len(blocks)), strict=True)))

    def _at_least_the_best_source(self, ranker: Ranker, check: _Visits) -> tuple[Ranker, Validation]:
        """Lean on the best source just as far as it takes to match it."""
        units = np.eye(len(self.names), dtype=np.float32)
        sources = {name: check.quality(Ranker.linear(unit)) for name, unit in zip(self.names, units, strict=True)}
        best = max(sources, key=sources.__getitem__)
        unit = units[self.names.index(best)]
        leaning = [Ranker(ranker.weights + unit * np.float32(lean), ranker.forest) for lean in (0, 0.5, 2, 8, 64)]
        chosen = next(each for each in (*leaning, Ranker.linear(unit)) if check.quality(each) >= sources[best])
        return chosen, Validation(check.pool.height, check.quality(chosen), sources)


def _thinned(pool: Sparse, wanted: Sparse, rng: np.random.Generator) -> Mask:
    """The hits, and a sample of the misses of each visit that has a hit."""
    rows = pool.rows
    hits = is_wanted(rows, pool.indices, wanted)
    drawn = rng.random(len(rows)) * pool.lengths[rows] < _KEPT_MISSES
    return hits | (drawn & (np.bincount(rows, hits, pool.height) > 0)[rows])
