"""Finding coordinated fake profiles (Mobasher et al., 2007, describe the attacks).

One odd profile proves nothing, so nobody is flagged alone: the evidence is always a group with a shared target.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.kernels.types import Indices, Mask, row_sums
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


class Attack(NamedTuple):
    item: int
    direction: str
    users: Indices
    evidence: str
    excess: float
    """How many times as many agree as chance would give, where that is known."""


def without(data: Dataset, users: Indices) -> Dataset:
    """The same data, where these users have no events."""
    return data.with_events(data.events.keep(~np.isin(data.events.rows, users))) if len(users) else data


def find_attacks(data: Dataset) -> list[Attack]:
    events, scale = data.histories, data.feedback
    if events.height < _LEAST_GROUP:
        return []
    extremes = {"push": events.liked}
    if scale.rated:
        margin = (scale.high - scale.low) * 0.12
        extremes = {"push": events.values >= scale.high - margin, "nuke": events.values <= scale.low + margin}
    tails = _tail_shares(data)
    attacks = [each for way, votes in extremes.items() for each in _padded_profiles(events, tails, way, votes)]
    if data.timed:
        attacks += [each for way, votes in extremes.items() for each in _bursts(data, way, votes)]
    # A group also agrees on the famous items that it hides behind. Its real target is where it stands out most.
    found, attacks, suspects = sorted(attacks, key=lambda each: -each.excess), [], np.zeros(events.height, np.bool_)
    for attack in found:
        if suspects[attack.users].mean() < 0.5:
            attacks.append(attack)
            suspects[attack.users] = True
    return attacks if events.lengths[suspects].sum() < _MOST_SUSPECT * len(events.items) else []


def _tail_shares(data: Dataset) -> NDArray[Any]:
    """Each profile's share of obscure items, from 0 for the usual share to 1 for what random choice gives."""
    events, counts = data.histories, data.audiences
    order = np.argsort(counts, kind="stable")
    tail = np.zeros(events.width, np.bool_)
    tail[order[: np.cumsum(counts[order], dtype=np.float64).searchsorted(_TAIL_EVENTS * len(events.items))]] = True
    shares = row_sums(events.indptr, tail[events.items].astype(np.float32)) / np.maximum(events.lengths, 1)
    by_chance = tail[counts > 0].sum() / max(np.count_nonzero(counts), 1)
    # Where all items are about equally used, random filler cannot be told from real choices.
    telling = (events.lengths >= _LEAST_PROFILE) & (by_chance > 2.2 * _TAIL_EVENTS)
    return np.where(telling, (shares - _TAIL_EVENTS) / max(by_chance - _TAIL_EVENTS, 0.1), 0)


def _padded_profiles(events: Events, tails: NDArray[Any], direction: str, votes: Mask) -> list[Attack]:
    """Groups whose profiles look drawn at random, but for one item that they all give the same extreme."""
    from scipy.special import pdtrc

    # Someone who has seen nearly everything has many obscure items too, so a long profile must be closer to random.
    lengths = np.maximum(events.lengths, 1)
    bar = np.clip(1 - 25 / lengths - 2.5 / np.sqrt(lengths), 0.4, 0.75)
    odd, rows = tails > bar, events.rows
    theirs = odd[rows]
    if odd.sum() < _LEAST_GROUP:
        return []
    counts, others = (events.item_totals(votes & side) for side in (theirs, ~theirs))
    expected = np.maximum(
        counts.sum() / np.count_nonzero(events.item_totals()), others * odd.sum() / max((~odd).sum(), 1)
    )
    unlikely = pdtrc(np.maximum(counts - 1, 0), expected) < _FALSE_ALARM / events.width
    attacks = []
    for item in np.flatnonzero(unlikely & (counts >= np.maximum(_LEAST_GROUP, 2.5 * expected))):
        voters = rows[votes & (events.items == item)]
        if _overlap(events, voters[odd[voters]]) < _MOST_OVERLAP:
            users = voters[tails[voters] > bar[voters] - 0.2 * (others[item] < counts[item] / 3)]
            evidence = (
                f"{counts[item]:.0f} profiles of unrelated, obscure items agree on it, "
                f"where chance would give {expected[item]:.1f}"
            )
            attacks.append(Attack(int(item), direction, users, evidence, counts[item] / expected[item]))
    return attacks


def _overlap(events: Events, users: Indices) -> float:
    """How many times as often as by chance the users share an item, leaving aside those that most of them have."""
    counts = events.between(events.indptr[users], events.indptr[users + 1]).item_totals()
    counts = counts[counts <= 0.6 * len(users)].astype(np.float64)
    by_chance = counts.sum() ** 2 / np.count_nonzero(events.item_totals())
    return float((counts * (counts - 1)).sum() / by_chance) if by_chance >= 3 else np.inf


def _bursts(data: Dataset, direction: str, votes: Mask) -> list[Attack]:
    """Groups of day-old accounts that agree on an item which established users, then and before, pass over."""
    events = data.histories
    rows, born = events.rows, np.append(events.times, 0)[events.indptr[:-1]]
    young = events.times - born[rows] < DAY
    # A push matters for an item that few have. A nuke is odd where few others gave the lowest rating.
    totals = data.audiences if direction == "push" else events.item_totals(votes)
    fresh, attacks = np.flatnonzero(young & votes), []
    keys = np.sort(events.items[fresh] * np.float64(2**36) + (events.times[fresh] - events.times.min()))
    sizes = keys.searchsorted(keys + DAY) - np.arange(len(keys))
    items = (keys // 2**36).astype(np.int64)
    crowded = np.flatnonzero((sizes >= _LEAST_BURST) & (sizes >= 0.5 * totals[items]))
    for item in np.unique(items[crowded]):
        first = max(crowded[items[crowded] == item], key=sizes.__getitem__)
        start = keys[first] % 2**36 + events.times.min()
        if (users := _burst_on(events, young, votes, item, start)) is not None:
            evidence = f"{len(users)} accounts agreed on it within a day of joining, while established users did not"
            attacks.append(Attack(int(item), direction, users, evidence, 0))
    return attacks


def _burst_on(events: Events, young: Mask, votes: Mask, item: int, start: float) -> Indices | None:
    def users(chosen: Mask) -> Indices:
        return np.unique(events.indptr.searchsorted(np.flatnonzero(chosen), "right") - 1).astype(np.int32)

    that_day = young & (events.times >= start - 1) & (events.times <= start + DAY)
    around, on_it = ~young & (np.abs(events.times - start) < 14 * DAY), events.items == item
    group, established = users(that_day & on_it & votes), len(users(around))
    unanimous = len(group) >= 0.9 * (that_day & on_it).sum()
    expected = established * len(group) / len(users(that_day))
    return group if unanimous and expected >= 5 and (around & on_it & votes).sum() < expected / 8 else None
