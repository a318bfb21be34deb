"""Lists for many users or items, a frame at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from matinee.data.queries import Queries
from matinee.kernels.types import Doubles, Indices, Mask
from matinee.models import Model
from matinee.models.picks import Picks
from matinee.pipeline.rules import Rules
from matinee.recommender.live import Live, Present
from matinee.recommender.request import within
from matinee.workers import Workers, batches

# Rows in one frame of a stream.
_FRAME_ROWS = 1 << 18


def explained(live: Live, present: Present, users: list[str | None], queries: Queries, picks: Picks) -> pl.DataFrame:
    shelf = present.shelf
    reasons = shelf.frames.reasons(queries, picks, present.lister.reasons(queries, picks))
    matches = shelf.matcher.for_picks(present.model, queries, picks)
    return shelf.frames.explained(users, list(map(live.knows, users)), picks, matches, reasons)


def lists(
    live: Live, names: pl.Series, moments: Doubles, n: int, rules: Rules, reasons: bool, threads: int | None
) -> Iterator[pl.DataFrame]:
    present = live.now()
    shelf, lister = present.shelf, present.lister
    shape, users = within(shelf.facets.shape(rules), present.available), shelf.data.users.find(names)
    size = present.model.batch_size(len(shelf.data.items))

    def ask(rows: slice) -> tuple[Queries, Picks]:
        queries = live.queries(shelf, names[rows], users[rows], moments[rows]).with_repeats(rules.repeats)
        return queries, lister.lists(queries, n, shape)

    for chunk in batches(len(names), size * max(1, _FRAME_ROWS // (n * size))):
        blocks = batches(chunk.stop, size, chunk.start)
        with Workers(threads) as workers:
            if reasons:
                frame = pl.concat(
                    workers.map(lambda rows: explained(live, present, names[rows].to_list(), *ask(rows)), blocks)
                )
            else:
                frame = shelf.frames.bare(
                    "user", names[chunk], Picks.stack(workers.map(lambda rows: ask(rows)[1], blocks))
                )
        yield frame


def similar(present: Present, seeds: Indices, n: int, allowed: Mask | None) -> Picks:
    def best(model: Model) -> Picks:
        table = model.similarity(seeds, len(present.shelf.data.items))
        table[np.arange(len(seeds)), seeds] = np.nan
        if allowed is not None:
            table[:, ~allowed] = np.nan
        return Picks.best(table, n)

    picks = best(present.model)
    return picks if picks.full else picks.topped_up(best(present.shelf.popular))


def similar_lists(present: Present, n: int, allowed: Mask | None, threads: int | None) -> Iterator[pl.DataFrame]:
    shelf = present.shelf
    width = len(shelf.data.items)
    seeds = np.arange(width, dtype=np.int32)
    for chunk in batches(width, max(1, _FRAME_ROWS // n)):
        blocks = batches(chunk.stop, shelf.popular.batch_size(width), chunk.start)
        with Workers(threads) as workers:
            picks = Picks.stack(workers.map(lambda rows: similar(present, seeds[rows], n, allowed), blocks))
        yield shelf.frames.similar(seeds[chunk], picks)
