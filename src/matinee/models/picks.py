"""Lists of items, and why they were chosen."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from matinee.data.events import Events
from matinee.kernels import credit, topk
from matinee.kernels.types import Floats, Indices, Offsets


class Reasons(NamedTuple):
    """For each pick: the history event that drove it, or -1 and a general appeal such as "Trending now".

    `sources` names the model that did most for it.
    """

    events: Offsets
    appeals: NDArray[np.object_]
    sources: NDArray[np.object_]

    @classmethod
    def of(cls, history: Events, picks: Indices, terms: Floats | None, appeal: Any, source: Any) -> Reasons:
        """`appeal` and `source` are one text for all picks, or an array with one for each."""
        if terms is None:
            events = np.full(picks.shape, -1)
        else:
            events = credit.strongest(history.indptr, history.items, history.liked, terms, picks)
        return cls(events, np.full(picks.shape, appeal, object), np.full(picks.shape, source, object))


class Picks(NamedTuple):
    """Each query's items, best first. A short list is padded with item -1 and score NaN.

    Where something other than the model put an item in, `notes` gives the reason.
    """

    items: Indices
    scores: Floats
    notes: NDArray[np.object_] | None = None

    @classmethod
    def blank(cls, count: int, n: int) -> Picks:
        return cls(np.empty((count, n), np.int32), np.empty((count, n), np.float32))

    @classmethod
    def best(cls, table: Floats, n: int) -> Picks:
        """The `n` highest columns of each row."""
        picks = cls.blank(len(table), n)
        topk.select_rows(table, picks.items, picks.scores)
        return picks

    @classmethod
    def stack(cls, parts: list[Picks]) -> Picks:
        return cls(np.concatenate([part.items for part in parts]), np.concatenate([part.scores for part in parts]))

    def among(self, candidates: Indices) -> Picks:
        """From places in each row of `candidates` to the items there."""
        return Picks(np.where(self.items < 0, self.items, np.take_along_axis(candidates, self.items, 1)), self.scores)

    @property
    def remarks(self) -> NDArray[np.object_]:
        """`notes`, with None for each pick that has none."""
        return np.full(self.items.shape, None) if self.notes is None else self.notes

    @property
    def full(self) -> bool:
        return bool(self.items[:, -1].min() >= 0)

    def topped_up(self, spare: Picks, note: str | None = None) -> Picks:
        """Fill short lists, in place, with the `spare` picks they lack. These score below the list's own."""
        notes = self.remarks
        for row in np.flatnonzero(self.items[:, -1] < 0):
            size = np.count_nonzero(self.items[row] >= 0)
            new = np.flatnonzero((spare.items[row] >= 0) & ~np.isin(spare.items[row], self.items[row, :size]))
            new = new[: self.items.shape[1] - size]
            slots, scores = slice(size, size + len(new)), spare.scores[row, new]
            if size and len(new):
                scores = np.minimum(scores + min(self.scores[row, size - 1] - scores[0], 0), self.scores[row, size - 1])
            self.items[row, slots], self.scores[row, slots] = spare.items[row, new], scores
            notes[row, slots] = note
        return self._replace(notes=notes)
