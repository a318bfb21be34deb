"""Lists for many users or items, a frame at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from matinee.data.queries import Queries
from matinee.kernels.types import Doubles, Indices, Mask
from matinee.models.base import BATCH_CELLS
from matinee.models.picks import Picks
from matinee.pipeline.rules import Rules
from matinee.recommender.live import Live, Present
from matinee.recommender.request import within
from matinee.recommender.runs import Run
from matinee.workers import Workers, batches


def explained(live: Live, present: Present, users: list[str | None], queries: Queries, picks: Picks) -> pl.DataFrame:
    shelf = present.shelf
    reasons = shelf.frames.reasons(queries, picks, present.lister.reasons(queries, picks))
    matches = shelf.matcher.for_picks(present.model, queries, picks)
    return shelf.frames.explained(users, list(map(live.knows, users)), picks, matches, reasons)


def lists(run: Run, names: pl.Series, moments: Doubles, n: int, rules: Rules, reasons: bool) -> Iterator[pl.DataFrame]:
    def work(live: Live, threads: int | None, job: tuple[pl.Series, Doubles]) -> pl.DataFrame:
        return _lists(live, *job, n, rules, reasons, threads)

    return run(work, [(names[rows], moments[rows]) for rows in run.chunks(len(names), n)])


def _lists(
    live: Live, names: pl.Series, moments: Doubles, n: int, rules: Rules, reasons: bool, threads: int | None
) -> pl.DataFrame:
    present = live.now()
    shelf, lister = present.shelf, present.lister
    shape, users = within(shelf.facets.shape(rules), present.available), shelf.data.users.find(names)
    blocks = batches(len(names), present.model.batch_size(len(shelf.data.items)))

    def ask(rows: slice) -> tuple[Queries, Picks]:
        queries = live.queries(shelf, names[rows], users[rows], moments[rows]).with_repeats(rules.repeats)
        return queries, lister.lists(queries, n, shape)

    with Workers(threads) as workers:
        if reasons:
            return pl.concat(
                workers.map(lambda rows: explained(live, present, names[rows].to_list(), *ask(rows)), blocks)
            )
        return shelf.frames.bare("user", names, Picks.stack(workers.map(lambda rows: ask(rows)[1], blocks)))


def similar(present: Present, seeds: Indices, n: int, allowed: Mask | None) -> Picks:
    picks = present.model.alike(seeds, n, allowed)
    return picks if picks.full else picks.topped_up(present.shelf.popular.alike(seeds, n, allowed))


def similar_lists(run: Run, width: int, n: int, allowed: Mask | None) -> Iterator[pl.DataFrame]:
    def work(live: Live, threads: int | None, chunk: slice) -> pl.DataFrame:
        present, seeds = live.now(), np.arange(chunk.start, chunk.stop, dtype=np.int32)
        # An item that is added meanwhile has not been checked against the rules.
        own = None if allowed is None else np.pad(allowed, (0, len(present.shelf.data.items) - width))
        blocks = batches(len(seeds), min(present.shelf.popular.batch_size(width), 8 * BATCH_CELLS // width + 1))
        with Workers(threads) as workers:
            picks = Picks.stack(workers.map(lambda rows: similar(present, seeds[rows], n, own), blocks))
        return present.shelf.frames.similar(seeds, picks)

    return run(work, run.chunks(width, n))
