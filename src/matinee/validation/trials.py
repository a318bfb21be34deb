"""Two ways to hide part of a log and ask for it back.

Hiding each user's last events teaches what comes next in a history. Replaying visits after a cut in time
teaches what a deployment meets: newcomers, returns after a gap, and a model that is no longer fresh.
A ranker trained on either kind alone fails on the other.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.queries import Queries
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Mask, Offsets
from matinee.kernels.votes import count_before

AHEAD = 5
"""A visit is a success if its list holds liked items from this many of the user's next events."""

SITTING = 3600
"""A gap of more than this many seconds ends a sitting."""

_VISITS_PER_USER = 12


@dataclass(frozen=True, eq=False)
class Trial:
    """Fit on `data`, ask `queries`, and look for each one's `wanted` items."""

    data: Dataset
    queries: Queries
    wanted: Sparse

    def only(self, visits: Mask) -> Trial:
        rows = np.flatnonzero(visits)
        return Trial(self.data, self.queries.take(rows), self.wanted.take(rows))


class Splitter:
    """Makes trials from one log. Without times, each trial puts every user's events in a random order."""

    def __init__(self, data: Dataset, repeats: bool, rng: np.random.Generator) -> None:
        self.data, self.rng = data, rng
        self.events = data.events if data.timed else _shuffled(data.events if repeats else data.histories, rng)
        # Only these events could have been recommended, so visits come just before one of them.
        fresh = np.ones(len(self.events.items), np.bool_) if repeats else self.events.firsts()
        self.places = np.flatnonzero(fresh)
        self.targets = self.events.keep(fresh)
        self._in_baskets = repeats and data.timed

    def _openings(self, places: Offsets) -> Offsets:
        """For places in `targets`, where their basket begins: with repeats, the user's first event at that instant.

        Nobody asks in the middle of a basket. Such visits would teach that what was just bought does not come again.
        """
        if not self._in_baskets:
            return places
        indptr, times = self.targets.indptr, self.targets.times
        return count_before(indptr, times, places.searchsorted(indptr), times[places])

    def last_events(self, visits: int, depth: int, skip: int = 0, step: int = AHEAD) -> Trial:
        """Hide up to `depth` + `skip` of some users' last events, and visit every `step` of the first `depth`."""
        lengths, stops = self.targets.lengths, self.targets.indptr[1:]
        hidden = np.minimum(depth + skip, lengths // 2)
        per_user = -(-np.minimum(hidden, depth) // step)
        drawn = self.rng.permutation(len(lengths))
        hidden[drawn[np.cumsum(per_user[drawn]) > visits]] = 0
        starts = stops - hidden
        moments = np.concatenate([(starts + at)[at < hidden] for at in range(0, depth, step)])
        moments, starts[hidden > 0] = np.unique(self._openings(np.sort(moments))), self._openings(starts[hidden > 0])
        cuts = np.where(hidden > 0, np.append(self.places, 0)[starts], self.events.indptr[1:])
        return self._trial(np.arange(len(self.events.items)) < np.repeat(cuts, self.events.lengths), moments)

    def replay(self, visits: int, share: float) -> Trial:
        """Keep the oldest `share` of the log (without times, that share of the users), and visit in the rest."""
        events, targets = self.events, self.targets
        if self.data.timed:
            kept = events.times <= np.quantile(events.times, share, method="lower")
        else:
            kept = np.repeat(self.rng.random(events.height) < share, events.lengths)
        later = np.flatnonzero(~kept[self.places])
        later = later[self._openings(later) == later]
        users = targets.indptr.searchsorted(later, side="right") - 1
        arrives = np.diff(users, prepend=-1) != 0
        returns = arrives | (np.diff(targets.times[later], prepend=0) > SITTING)
        # The first moments of a sitting matter most, since many visitors never get further.
        step = np.arange(len(later)) - np.maximum.accumulate(np.where(returns, np.arange(len(later)), 0))
        priority = self.rng.exponential(size=len(later)) * (1 + step) / np.where(arrives, 20, 1)
        by_user = np.lexsort((priority, users))
        allowed = by_user[np.arange(len(later)) - users.searchsorted(users) < _VISITS_PER_USER]
        return self._trial(kept, later[allowed[np.argsort(priority[allowed])[:visits]]])

    def _trial(self, kept: Mask, visits: Offsets) -> Trial:
        """`visits` are places in `targets`: each request comes just before that event."""
        targets, visits = self.targets, np.sort(visits)
        users = (targets.indptr.searchsorted(visits, side="right") - 1).astype(np.int32)
        ahead = targets.between(visits, np.minimum(visits + AHEAD, targets.indptr[users + 1])).merged()
        wanted = ahead.matrix(ahead.liked).keep(ahead.liked)
        data = self.data.with_events(self.events.keep(kept))
        before = self.events.between(self.events.indptr[users], self.places[visits])
        queries = replace(
            data.queries(users, targets.times[visits]),
            history=before.merged(),
            unchanged=before.lengths == data.events.lengths[users],
        )
        return Trial(data, queries, wanted).only(wanted.lengths > 0)


def _shuffled(events: Events, rng: np.random.Generator) -> Events:
    return events.select(events.indptr, np.argsort(events.rows + rng.random(len(events.items))))
