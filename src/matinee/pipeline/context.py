"""The ranker's features that come from no source: facts about the item, the user and the moment."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.queries import Queries
from matinee.kernels.candidates import MISSING, usual
from matinee.kernels.sparse import row_sums
from matinee.kernels.types import Doubles, Floats, Indices, Offsets
from matinee.validation.trials import SITTING

_FACTS = ("popularity", "liked share", "mean value", "year")
_ASKER = ("history length", "user's liked share", "latest liked share", "sitting length", "pause", "past the log")
NAMES = (
    *_FACTS,
    *(f"{fact} against {span}" for span in ("usual", "latest") for fact in _FACTS),
    *_ASKER,
    "item age",
)

# Means over an item's events start from this many average ones.
_PRIOR_EVENTS = 5


def _years(data: Dataset) -> Floats:
    return data.catalogue["year"].to_numpy() if "year" in data.catalogue else np.full(len(data.items), np.nan)


def _surplus(events: Events) -> Floats:
    """For each item, by how much its events lie above their users' means."""
    return events.item_totals(events.centred(events.values if events.feedback.rated else events.strengths))


class Context(NamedTuple):
    """`facts` is items by `_FACTS`; `debuts` is each item's first event; `end` is the log's last."""

    facts: Floats
    debuts: Doubles
    end: float
    unused: Floats

    @classmethod
    def of(cls, data: Dataset) -> Context:
        shards, counts = data.shards(), data.audiences
        total = max(counts.sum(dtype=np.float64), 1)
        likes, surplus = shards.total(lambda events: np.stack([events.item_totals(events.liked), _surplus(events)]))
        means = [
            (own + _PRIOR_EVENTS * own.sum(dtype=np.float64) / total) / (counts + _PRIOR_EVENTS)
            for own in (likes, surplus)
        ]
        # A share of all events, so that it means the same after refitting on a longer log.
        facts = np.stack([np.log((counts + 0.5) / total), *means, _years(data)], axis=1)
        unused = [np.log(0.5 / total), likes.sum(dtype=np.float64) / total, 0, np.nan]
        return cls(facts.astype(np.float32), data.debuts, data.newest, np.array(unused, np.float32))

    def extended(self, data: Dataset) -> Context:
        """New items have the facts of one without events."""
        more = len(data.items) - len(self.facts)
        facts = np.vstack([self.facts, np.tile(self.unused, (more, 1))])
        facts[:, -1] = _years(data)
        return self._replace(facts=facts, debuts=np.append(self.debuts, np.full(more, np.inf)))

    def describe(self, queries: Queries, indptr: Offsets, items: Indices, out: Floats) -> None:
        """Write a row of `out` for each of `NAMES`, with a column for each query's items."""
        history, lengths = queries.history, indptr[1:] - indptr[:-1]
        count = len(_FACTS)
        out[:count] = self.facts[items].T
        for first, recency in ((count, 0.995), (2 * count, 0.75)):
            means = usual(history.indptr, history.items, self.facts, recency)
            out[first : first + count] = out[:count] - np.repeat(means, lengths, axis=1)
        moments = np.minimum(queries.moments, self.end + 1e10)
        out[3 * count : -1] = np.repeat(self._asker(queries, moments), lengths, axis=1)
        # Past the end of the log, age stops: nothing newer is known to compare with.
        out[-1] = np.repeat(np.minimum(moments, self.end), lengths) - self.debuts[items]
        np.fmax(out, MISSING, out=out)

    def _asker(self, queries: Queries, moments: Doubles) -> Floats:
        history = queries.history
        events = np.arange(len(history.items), dtype=np.int32)
        liked = history.liked.astype(np.float32)[:, None]
        since = np.maximum(np.repeat(moments, history.lengths) - history.times, 0)
        asker = np.empty((len(_ASKER), len(queries)), np.float32)
        asker[0] = history.lengths
        asker[1] = usual(history.indptr, events, liked, 0.995)
        asker[2] = usual(history.indptr, events, liked, 0.6)
        asker[3] = row_sums(history.indptr, (since < SITTING).astype(np.float32))
        asker[4] = np.clip(queries.pauses, 0, 1e10)
        asker[5] = np.maximum(moments - self.end, 0)
        return asker
