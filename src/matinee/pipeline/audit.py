"""Finding coordinated fake profiles (Mobasher et al., 2007, describe the attacks).

One odd profile proves nothing, so nobody is flagged alone: the evidence is always a group with a shared target.
"""

from __future__ import annotations

from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.shards import Shard
from matinee.kernels.sparse import row_sums
from matinee.kernels.types import Doubles, Floats, Indices, Mask, Offsets
from matinee.models.trending import DAY

_LEAST_GROUP, _LEAST_BURST, _LEAST_PROFILE = 6, 8, 5
# The tail is the least used items that together have this share of the events.
_TAIL_EVENTS = 0.15
# The chance that honest users raise a false alarm anywhere in the catalogue.
_FALSE_ALARM = 1e-3
# A real community's members share items at many times the rate of chance. Random filler does not.
_MOST_OVERLAP = 3.0
# Where this share of the events is under suspicion, it is more likely that the log is of an unusual kind.
_MOST_SUSPECT = 0.4
_AROUND = 14 * DAY


class Attack(NamedTuple):
    item: int
    direction: str
    users: Indices
    evidence: str
    excess: float
    """How many times as many agree as chance would give, where that is known."""


class _Votes(NamedTuple):
    """Some events: whose, on what and when, whether they count as a vote, and whether on the user's first day."""

    users: Indices
    items: Indices
    times: Doubles
    cast: Mask
    young: Mask

    def on(self, item: Any) -> _Votes:
        """The events must be sorted by item."""
        first, stop = self.items.searchsorted([item, item + 1])
        return _Votes(*(column[first:stop] for column in self))  # type: ignore[arg-type]


def find_attacks(data: Dataset) -> list[Attack]:
    lengths = data.histories.lengths
    if len(lengths) < _LEAST_GROUP:
        return []
    tails, ways = _tail_shares(data), ("push", "nuke") if data.feedback.rated else ("push",)
    found = [each for way in ways for each in _padded_profiles(data, tails, way)]
    found += [each for way in ways for each in _bursts(data, way)] if data.timed else []
    # A group also agrees on the famous items that it hides behind. Its real target is where it stands out most.
    attacks, suspects = [], np.zeros(len(lengths), np.bool_)
    for attack in sorted(found, key=lambda each: -each.excess):
        if suspects[attack.users].mean() < 0.5:
            attacks.append(attack)
            suspects[attack.users] = True
    return attacks if lengths[suspects].sum() < _MOST_SUSPECT * lengths.sum() else []


def _extreme(events: Events, direction: str) -> Mask:
    scale = events.feedback
    if not scale.rated:
        return events.liked
    margin = (scale.high - scale.low) * 0.12
    return events.values >= scale.high - margin if direction == "push" else events.values <= scale.low + margin


def _young(events: Events) -> Mask:
    """Which events came within a day of their user's first."""
    active = events.lengths > 0
    return events.times < np.repeat(events.times[events.indptr[:-1][active]] + DAY, events.lengths[active])


def _votes_on(data: Dataset, items: Mask, direction: str) -> _Votes:
    def gather(shard: Shard[Events]) -> _Votes:
        events = shard.part
        places = np.flatnonzero(items[events.items])
        users = (events.indptr.searchsorted(places, "right") - 1 + shard.rows.start).astype(np.int32)
        columns = (events.items, events.times, _extreme(events, direction), _young(events))
        return _Votes(users, *(column[places] for column in columns))  # type: ignore[arg-type]

    votes = _Votes(*map(np.concatenate, zip(*data.shards().each(gather), strict=True)))
    order = np.lexsort((votes.times, votes.items))
    return _Votes(*(column[order] for column in votes))  # type: ignore[arg-type]


def _tail_shares(data: Dataset) -> NDArray[Any]:
    """Each profile's share of obscure items, from 0 for the usual share to 1 for what random choice gives."""
    lengths, counts = data.histories.lengths, data.audiences
    order = np.argsort(counts, kind="stable")
    tail = np.zeros(len(counts), np.float32)
    tail[order[: np.cumsum(counts[order], dtype=np.float64).searchsorted(_TAIL_EVENTS * lengths.sum())]] = 1
    shares = data.shards().joined(lambda events: row_sums(events.indptr, tail[events.items])) / np.maximum(lengths, 1)
    by_chance = float(tail[counts > 0].sum()) / max(data.used_items, 1)
    # Where all items are about equally used, random filler cannot be told from real choices.
    telling = (lengths >= _LEAST_PROFILE) & (by_chance > 2.2 * _TAIL_EVENTS)
    return np.where(telling, (shares - _TAIL_EVENTS) / max(by_chance - _TAIL_EVENTS, 0.1), 0)


def _padded_profiles(data: Dataset, tails: NDArray[Any], direction: str) -> list[Attack]:
    """Groups whose profiles look drawn at random, but for one item that they all give the same extreme."""
    from scipy.special import pdtrc

    # Someone who has seen nearly everything has many obscure items too, so a long profile must be closer to random.
    lengths = np.maximum(data.histories.lengths, 1)
    bar = np.clip(1 - 25 / lengths - 2.5 / np.sqrt(lengths), 0.4, 0.75)
    odd, used = tails > bar, data.used_items
    if odd.sum() < _LEAST_GROUP:
        return []

    def tally(shard: Shard[Events]) -> Floats:
        votes, theirs = _extreme(shard.part, direction), np.repeat(odd[shard.rows], shard.part.lengths)
        return np.stack([shard.part.item_totals(votes & side) for side in (theirs, ~theirs)])

    counts, others = reduce(add, data.shards().each(tally))
    expected = np.maximum(counts.sum() / used, others * odd.sum() / max((~odd).sum(), 1))
    unlikely = pdtrc(np.maximum(counts - 1, 0), expected) < _FALSE_ALARM / len(counts)
    targets = unlikely & (counts >= np.maximum(_LEAST_GROUP, 2.5 * expected))
    if not targets.any():
        return []
    votes, attacks = _votes_on(data, targets, direction), []
    for item in np.flatnonzero(targets):
        own = votes.on(item)
        voters = np.sort(own.users[own.cast])
        if _overlap(data.histories.take(voters[odd[voters]]), used) < _MOST_OVERLAP:
            users = voters[tails[voters] > bar[voters] - 0.2 * (others[item] < counts[item] / 3)]
            evidence = (
                f"{counts[item]:.0f} profiles of unrelated, obscure items agree on it, "
                f"where chance would give {expected[item]:.1f}"
            )
            attacks.append(Attack(int(item), direction, users, evidence, counts[item] / expected[item]))
    return attacks


def _overlap(group: Events, used: int) -> float:
    """How many times as often as by chance the users share an item, leaving aside those that most of them have."""
    counts = np.unique_counts(group.items).counts
    counts = counts[counts <= 0.6 * group.height].astype(np.float64)
    by_chance = counts.sum() ** 2 / used
    return float((counts * (counts - 1)).sum() / by_chance) if by_chance >= 3 else np.inf


def _bursts(data: Dataset, direction: str) -> list[Attack]:
    """Groups of day-old accounts that agree on an item which established users, then and before, pass over."""

    def tally(events: Events) -> Floats:
        votes = _extreme(events, direction)
        return np.stack([events.item_totals(votes), events.item_totals(votes & _young(events))])

    cast, fresh = data.shards().total(tally)
    # A push matters for an item that few have. A nuke is odd where few others gave the lowest rating.
    least = np.maximum(_LEAST_BURST, 0.5 * (data.audiences if direction == "push" else cast))
    if not (fresh >= least).any():
        return []
    votes = _votes_on(data, fresh >= least, direction)
    found = [burst for item in np.flatnonzero(fresh >= least) if (burst := _burst(votes.on(item), least[item]))]
    starts = np.array([start for _, start, *_ in found])

    def crowds(events: Events) -> Offsets:
        young = _young(events)
        newcomers = _active(events.keep(young), starts - 1, DAY + 1)
        return np.stack([newcomers, _active(events.keep(~young), starts - _AROUND, 2 * _AROUND)], axis=1)

    attacks = []
    for (item, _, group, agreeing), (new, old) in zip(found, data.shards().total(crowds) if found else (), strict=True):
        if (expected := old * len(group) / new) >= 5 and agreeing < expected / 8:
            evidence = f"{len(group)} accounts agreed on it within a day of joining, while established users did not"
            attacks.append(Attack(item, direction, group, evidence, 0))
    return attacks


def _burst(votes: _Votes, least: float) -> tuple[int, float, Indices, int] | None:
    """An item's fullest day of new accounts' votes: the item, its start, the accounts, and how many others agree."""
    times = votes.times[votes.young & votes.cast]
    sizes = times.searchsorted(times + DAY) - np.arange(len(times))
    start = times[sizes.argmax()]
    that_day = votes.young & (votes.times >= start - 1) & (votes.times <= start + DAY)
    group = np.sort(votes.users[that_day & votes.cast])
    if sizes.max() < least or len(group) < 0.9 * that_day.sum():
        return None
    agreeing = ~votes.young & votes.cast & (np.abs(votes.times - start) < _AROUND)
    return int(votes.items[0]), start, group, int(agreeing.sum())


def _active(events: Events, starts: Doubles, span: float) -> Offsets:
    """How many users have an event within `span` after each start.

    Events no further apart than that form a run, and a window meets at most one run of each user.
    """
    opens = np.diff(events.times, prepend=-np.inf) > span
    opens[events.indptr[:-1][events.lengths > 0]] = True
    firsts, lasts = np.sort(events.times[opens]), np.sort(events.times[np.roll(opens, -1)])
    return firsts.searchsorted(starts + span, "right") - lasts.searchsorted(starts)
