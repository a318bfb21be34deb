"""What most people like."""

from __future__ import annotations

from typing import ClassVar

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.queries import Queries
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models.picks import Picks
from matinee.models.shortlists import Shortlisted
from matinee.workers import Workers

# A dislike still shows that an item is known, which breaks ties between equally liked ones.
DISLIKE_VOTE = 1e-3
_LEADERS = 2000


def votes(events: Events) -> Floats:
    return np.where(events.liked, np.float32(1), np.float32(DISLIKE_VOTE))


class Popular(Shortlisted):
    """The same list for everyone: the items that the largest share of users liked."""

    name: ClassVar[str] = "popular"
    appeal: ClassVar[str] = "Popular with everyone"

    _shares: Floats

    def _fit(self, data: Dataset, workers: Workers) -> None:
        totals = data.shards().total(lambda events: events.item_totals(votes(events)))
        self._shares = totals / np.float32(max(len(data.users), 1))

    def padded(self, width: int) -> Popular:
        """In a catalogue that has grown by items that nobody has liked."""
        return self.changed(shares=np.pad(self._shares, (0, width - self._width)), width=width)

    def _score(self, queries: Queries) -> Floats:
        return np.repeat(self._shares[None], len(queries), axis=0)

    def _shortlist(self, queries: Queries) -> Sparse:
        leaders = self.derived("leaders", lambda: Picks.best(self._shares[None], min(_LEADERS, self._width)).items)
        items = leaders.repeat(len(queries), axis=0)
        return Sparse.of_rows(items, self._shares[items], self._width)

    def _score_some(self, queries: Queries, candidates: Indices) -> Floats:
        return np.where(candidates < 0, np.float32(np.nan), self._shares[candidates])

    def retrieve(self, queries: Queries, n: int, allowed: Mask | None = None) -> Picks:
        return self._completed(super().retrieve(queries, n, allowed), queries, allowed)
