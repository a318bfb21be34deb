"""Predicted stars, as the frames that users get."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from matinee.data.ids import Ids, id_texts
from matinee.data.queries import Pairs, Queries
from matinee.data.reading.formats import Source
from matinee.data.reading.options import Options
from matinee.data.reading.requests import read_pairs
from matinee.errors import MatineeError
from matinee.kernels import histories
from matinee.kernels.sparse import offsets
from matinee.recommender.live import Live
from matinee.recommender.runs import Run
from matinee.workers import Workers, batches

# A model gets about this many pairs and history events at once.
_BATCH = 1 << 21
_BASES = pl.Series("basis", ["predicted", "new user", "new item", "new user and item", "known rating"])


class Predictions:
    def __init__(self, live: Live, threads: int | None) -> None:
        self._live, (self._shelf, model, _) = live, live.now()
        data = self._shelf.data
        if not data.feedback.rated:
            raise MatineeError(f"There are no stars to predict: the log has {data.feedback.describe()}. Use recommend.")
        if not len(data.events.items):
            raise MatineeError("This model was trained without any ratings. Retrain it once some have come in.")
        if not model.predicts:
            raise MatineeError(f"{model.name} ranks items and predicts no stars. Train auto, ratings or sgd instead.")
        self._data, self._model, self._matcher, self._workers = data, model, self._shelf.matcher, Workers(threads)

    def _queries(self, names: pl.Series) -> Queries:
        return self._live.queries(self._shelf, names, self._data.users.find(names), np.full(len(names), np.nan))

    def for_pairs(self, run: Run, source: Source | Iterable[tuple[Any, Any]]) -> pl.DataFrame:
        users, items, times = read_pairs(_as_table(source), Options())
        times = times if self._data.timed else np.full(len(times), np.nan)
        askers = Ids.collect(users)
        rows = askers.find(users)
        starts = offsets(np.bincount(rows))
        order = histories.group(rows, starts)
        wanted = self._data.items.find(items)[order]
        cost, jobs = starts + offsets(self._data.histories.lengths[self._data.users.find(askers.names)]), []
        for block in Workers(1).split(cost, _BATCH) or [slice(0, 0)]:
            first, stop = starts[block.start], starts[block.stop]
            pairs = Pairs(starts[block.start : block.stop + 1] - first, wanted[first:stop], times[order[first:stop]])
            jobs.append((askers.names[block], pairs))

        def work(live: Live, threads: int | None, job: tuple[pl.Series, Pairs]) -> pl.DataFrame:
            own = Predictions(live, threads)
            return own._answers(own._queries(job[0]), job[1])

        return pl.DataFrame({"user": users, "item": items}).hstack(pl.concat(run(work, jobs))[np.argsort(order)])

    def for_person(self, name: pl.Series, query: Queries, items: list[int]) -> pl.DataFrame:
        return self._named(name, query, Pairs.undated(np.array([0, len(items)]), np.array(items, np.int32)))

    def for_all(self, run: Run, users: pl.Series, keep_known: bool) -> Iterator[pl.DataFrame]:
        def work(live: Live, threads: int | None, names: pl.Series) -> pl.DataFrame:
            own = Predictions(live, threads)
            return own._named(
                names, own._queries(names), Pairs.everything(len(names), len(own._data.items)), keep_known
            )

        return run(work, [users[rows] for rows in batches(len(users), max(1, _BATCH // 2 // len(self._data.items)))])

    def _named(self, users: pl.Series, queries: Queries, pairs: Pairs, keep_known: bool = False) -> pl.DataFrame:
        ids = pl.DataFrame({"user": users.gather(pairs.rows), "item": self._data.items.names.gather(pairs.items)})
        return ids.hstack(self._answers(queries, pairs, keep_known))

    def _answers(self, queries: Queries, pairs: Pairs, keep_known: bool = False) -> pl.DataFrame:
        """With `keep_known`, `pairs` must hold every item for each query."""
        history = queries.history
        stars = self._matcher.stars(self._model, queries, pairs, self._workers)
        expected = stars if self._model.expects_stars else self._matcher.stars(None, queries, pairs, self._workers)
        matches = self._matcher.percent(expected)
        unrated = (pairs.items < 0) | (self._data.audiences[pairs.items] == 0)
        bases = (history.lengths == 0)[pairs.rows] + 2 * unrated
        if keep_known:
            cells = pairs.indptr[history.rows] + history.items
            stars[cells], matches[cells], bases[cells] = history.values, 100 * history.liked, len(_BASES) - 1
        frame = pl.DataFrame({"rating": stars, "match": matches, "basis": _BASES.gather(bases)})
        known = pairs.items >= 0
        for level, chances in self._model.distribution(queries, pairs.keep(known)).items():
            column = pl.repeat(None, len(known), dtype=pl.Float32, eager=True).scatter(np.flatnonzero(known), chances)
            frame = frame.with_columns(column.alias(f"chance_{level:g}"))
        return frame


def _as_table(source: Any) -> Source:
    if not isinstance(source, list | tuple | Iterator):
        return source
    rows = [id_texts(pair) for pair in source]
    if any(len(row) != 2 for row in rows):
        raise MatineeError("Each pair must be (user, item), as in predict([(42, 260)]).")
    return pl.DataFrame(rows, {"user": pl.String, "item": pl.String}, orient="row")
