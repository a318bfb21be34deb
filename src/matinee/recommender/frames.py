"""Picks as the frames that users get."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.queries import Queries
from matinee.kernels.types import Indices, Offsets
from matinee.models.picks import Picks, Reasons
from matinee.recommender.titles import Titles


class Frames:
    def __init__(self, data: Dataset, titles: Titles) -> None:
        self._data, self._titles = data, titles
        self._look = np.float32(data.feedback.look if data.feedback.rated else np.nan)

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

    def reasons(self, queries: Queries, picks: Picks, reasons: Reasons) -> list[str]:
        """For each real pick."""
        real = picks.items >= 0
        found = zip(reasons.events[real].tolist(), reasons.appeals[real], strict=True)
        return [appeal if event < 0 else self.because(queries.history, event) for event, appeal in found]

    def because(self, history: Events, event: int) -> str:
        verb = "looked at" if history.values[event] == self._look else "liked" if history.liked[event] else "have seen"
        return f"Because you {verb} {self._names[1][history.items[event]]}"

    def explained(
        self, users: list[str | None], known: list[bool], picks: Picks, matches: Offsets, reasons: list[str]
    ) -> pl.DataFrame:
        """`matches` and `reasons` have an entry for each real pick."""
        ids, titles = self._names
        rows, slots = found = np.nonzero(picks.items >= 0)
        items = picks.items[found].tolist()
        return pl.DataFrame(
            [
                pl.Series("user", [users[row] for row in rows], pl.String),
                pl.Series("item", [ids[item] for item in items], pl.String),
                pl.Series("rank", slots + 1),
                pl.Series("score", picks.scores[found]),
                pl.Series("title", [titles[item] for item in items], pl.String),
                pl.Series("match", matches),
                pl.Series("reason", reasons, pl.String),
                pl.Series("newcomer", ~np.array(known, np.bool_)[rows]),
            ]
        )
