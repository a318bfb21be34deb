"""A log as batches: users' histories laid end to end and cut into rows, so that no work is spent on padding.

Every place in a row is one example, in which that event is predicted from the same user's other events there.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.kernels.seen import mark_unseen
from matinee.kernels.sparse import bounds, spans
from matinee.kernels.types import Doubles, Floats, Indices, Offsets
from matinee.models.neural.layers import Arrays
from matinee.workers import batches

GAPS = 22
"""How many lengths of pause a network tells apart."""

# An epoch has at least this many steps, and at most this many events.
_LEAST_STEPS, EPOCH_EVENTS = 10, 2_000_000
_HELD_OUT_SHARE, _HELD_OUT_RANGE = 0.05, (1000, 16_000)
# This share of the items in a batch lose their id, so that their features learn to stand alone.
_DISGUISED = 0.1


class Layout(NamedTuple):
    """The shape of a batch. `in_order`, an event is predicted from the earlier ones, and otherwise from all."""

    events: int
    length: int
    negatives: int
    in_order: bool
    noise: int


def gap_levels(seconds: Doubles) -> Indices:
    """From 1 for no pause to `GAPS` - 1 for a year or more. NaN, where nothing came before, is 0."""
    levels = np.minimum(1 + 0.8 * np.log2(1 + np.maximum(seconds, 0)), GAPS - 1)
    return np.nan_to_num(levels).astype(np.int32)


class Stream:
    """`columns` hold a number for each event of the histories, and each batch carries them by name."""

    def __init__(self, data: Dataset, columns: dict[str, Floats], layout: Layout, repeats: bool, seed: int) -> None:
        self._events, self._traits, self._timed = data.histories, data.traits, data.timed
        self._columns, self._layout, self._repeats = columns, layout, repeats
        self._rng = np.random.default_rng(seed)
        count = len(self._events.items)
        self._size = max(1, min(layout.events, count // 4) // layout.length) * layout.length
        self._chances = _inclusion_chances(data.audiences**0.6, layout.negatives)
        self._edges = np.cumsum(self._chances)
        self._users, self._aside = self._split(self._events)

    def _split(self, events: Events) -> tuple[Offsets, Offsets]:
        """The users to learn from, and those who say when to stop. A small log spares none."""
        users = self._rng.permutation(np.flatnonzero(events.lengths))
        least, most = _HELD_OUT_RANGE
        wanted = min(len(events.items) * _HELD_OUT_SHARE, most)
        count = np.cumsum(events.lengths[users]).searchsorted(wanted)
        return (users[count:], users[:count]) if wanted >= least and count else (users, users[:300])

    def held_out(self) -> list[Arrays]:
        return list(self._batches(self._aside, 1, learning=False))

    def epoch(self) -> Iterator[Arrays]:
        return self._batches(self._users, _LEAST_STEPS, learning=True)

    def _batches(self, users: Offsets, least_steps: int, learning: bool) -> Iterator[Arrays]:
        lengths = self._events.lengths
        users = self._rng.permutation(np.tile(users, -(-least_steps * self._size // lengths[users].sum())))
        users = users[: np.cumsum(lengths[users]).searchsorted(EPOCH_EVENTS) + 1]
        starts, events = spans(*bounds(self._events.indptr, users))
        turns = np.repeat(np.arange(len(users), dtype=np.int32), lengths[users])
        if not (self._timed and self._layout.in_order):
            events = events[np.argsort(turns + self._rng.random(len(events)))]
        rows = self._rng.permutation(len(events) // self._layout.length) * self._layout.length
        items, count = self._events.items[events], self._size // self._layout.length
        for block in batches(len(rows) - len(rows) % count, count):
            places = rows[block, None] + np.arange(self._layout.length)
            turn = turns[places]
            batch = self._examples(events, places, starts[turn], users[turn], learning) | {"turn": turn}
            yield batch | self._items(items, places, starts[turn], starts[turn + 1], learning)

    def _examples(self, events: Offsets, places: Offsets, starts: Offsets, users: Offsets, learning: bool) -> Arrays:
        own, times = events[places], self._events.times
        known = places - starts if self._layout.in_order else self._events.lengths[users] - 1
        shape = (*places.shape, self._layout.noise)
        noise = self._rng.bit_generator.random_raw(-(-np.prod(shape) // 2)).view(np.uint32)[: np.prod(shape)]
        return {name: column[own] for name, column in self._columns.items()} | {
            "known": known.astype(np.float32),
            "gap": gap_levels(np.where(places > starts, times[own] - times[events[places - 1]], np.nan)),
            "traits": self._traits.take(users.ravel()).dense().reshape(*places.shape, self._traits.width),
            **({"noise": noise.reshape(shape)} if learning else {}),
        }

    def _items(self, items: Indices, places: Offsets, starts: Offsets, stops: Offsets, learning: bool) -> Arrays:
        """The batch's distinct items, and the events and the sampled negatives as places among those."""
        width, in_order = self._events.width, self._layout.in_order
        # Systematic sampling: distinct items, each with exactly its chance.
        edges = self._edges
        drawn = np.minimum(edges.searchsorted(self._rng.random() + np.arange(round(edges[-1])), "right"), width - 1)
        distinct, at = np.unique(np.append(items[places], drawn), return_inverse=True)
        distinct = np.resize(distinct, min(width, len(at))).astype(np.int32)
        slots, unseen = np.full(width, -1, np.int32), np.empty((places.size, len(drawn)), np.bool_)
        slots[drawn] = np.arange(len(drawn))
        stops = places + 1 if in_order else stops
        mark_unseen(items, (places if self._repeats else starts).ravel(), stops.ravel(), slots, unseen)
        return {
            "items": distinct,
            "named": self._rng.random(len(distinct)) >= _DISGUISED * learning,
            "at": at[: places.size].reshape(places.shape).astype(np.int32),
            "negatives": at[places.size :].astype(np.int32),
            "log chances": np.log(np.maximum(self._chances[drawn], 1e-9), dtype=np.float32),
            "unseen": unseen.reshape(*places.shape, len(drawn)),
        }


def _inclusion_chances(weights: Floats, count: int) -> Floats:
    """Chances of at most one that sum to `count`, and are otherwise in proportion to `weights`."""
    ordered = np.sort(weights[weights > 0]).astype(np.float64)[::-1]
    count = min(count, len(ordered))
    scales = (count - np.arange(count)) / np.cumsum(ordered[::-1])[::-1][:count]
    return np.minimum(weights * scales[np.argmax(ordered[:count] * scales <= 1 + 1e-9)], 1) if count else weights * 0.0
