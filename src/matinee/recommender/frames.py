"""Picks as the frames that users get."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.kernels.types import Indices, Offsets
from matinee.models.picks import Picks
from matinee.recommender.titles import Titles


class Frames:
    def __init__(self, data: Dataset, titles: Titles) -> None:
        self._data, self._titles = data, titles

    @cached_property
    def _names(self) -> tuple[list[str], list[str]]:
        """Ids and titles as lists, from which a short frame is built far faster than by gathering."""
        return self._data.items.names.to_list(), self._titles.names.to_list()

    def bare(self, asker: str, askers: pl.Series, picks: Picks) -> pl.DataFrame:
        rows, slots = np.nonzero(picks.items >= 0)
        return pl.DataFrame(
            {
                asker: askers.gather(rows),
                "item": self._data.items.names.gather(picks.items[rows, slots]),
                "rank": slots + 1,
                "score": picks.scores[rows, slots],
            }
        )

    def similar(self, seeds: Indices, picks: Picks) -> pl.DataFrame:
        frame = self.bare("seed", self._data.items.names.gather(seeds), picks)
        return frame.hstack([self._titles.names.gather(picks.items[picks.items >= 0]).alias("title")])

    def explained(self, users: pl.Series, queries: Queries, picks: Picks, matches: Offsets) -> pl.DataFrame:
        """`matches` has an entry for each real pick."""
        assert picks.reasons is not None
        (ids, titles), history, askers = self._names, queries.history, users.to_list()
        rows, slots = found = np.nonzero(picks.items >= 0)
        items = picks.items[found].tolist()

        def reason(event: int, appeal: str) -> str:
            if event < 0:
                return appeal
            return f"Because you {'liked' if history.liked[event] else 'have seen'} {titles[history.items[event]]}"

        reasons = list(map(reason, picks.reasons.events[found].tolist(), picks.reasons.appeals[found]))
        trained = self._data.events.lengths[queries.users] * (queries.users >= 0)
        return pl.DataFrame(
            [
                pl.Series("user", [askers[row] for row in rows], pl.String),
                pl.Series("item", [ids[item] for item in items], pl.String),
                pl.Series("rank", slots + 1),
                pl.Series("score", picks.scores[found]),
                pl.Series("title", [titles[item] for item in items], pl.String),
                pl.Series("match", matches),
                pl.Series("reason", reasons, pl.String),
                pl.Series("newcomer", trained[rows] == 0),
            ]
        )
