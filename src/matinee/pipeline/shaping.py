"""From a model's ranking to the list that is shown: boosts, caps, variety, and slots for new and unexpected items."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from matinee.data.queries import Queries
from matinee.kernels.arrange import Aims, choose
from matinee.kernels.types import Doubles, Floats, Indices, Mask
from matinee.models import Model
from matinee.models.history import times
from matinee.models.picks import Picks, Reasons

NEW, NEW_TO_ALL, DIFFERENT = "New, and close to your taste", "New", "Something different"
AGAIN = "You have had this before"
SLOT_SOURCES = {NEW: "new titles", NEW_TO_ALL: "new titles", DIFFERENT: "exploration"}

# How many more candidates than slots there are to choose from.
_SPARE = 70
# An exploration slot goes to the best of this many items drawn from the long tail.
_DRAWN = 4
# Unasked, a new title gets a slot only if fewer than this share of all items are described more like the history.
_CLOSE = 0.03


class Shape(NamedTuple):
    """A request's rules, in terms of item numbers. None is a rule that is not in use."""

    allowed: Mask | None = None
    lean: Floats | None = None
    """Added to each item's score, in standard deviations of the candidates' scores."""
    aims: Aims | None = None
    new: Mask | None = None
    new_share: float | None = None
    """The share of slots kept for `new` items. None is one in ten, for those that suit the user."""
    tail: Indices | None = None
    tail_share: float = 0.0
    seed: int = 0


class Lister(NamedTuple):
    """`fallback` fills the lists that the model leaves short."""

    model: Model
    fallback: Model

    def filled(self, queries: Queries, n: int, allowed: Mask | None) -> Picks:
        picks = self.model.retrieve(queries, n, allowed)
        return (
            picks if picks.full else picks.topped_up(self.fallback.retrieve(queries, n, allowed), self.fallback.appeal)
        )

    def reasons(self, queries: Queries, picks: Picks) -> Reasons:
        reasons = self._noted(queries, picks) if picks.notes is not None else self.model.reasons(queries, picks.items)
        if self.model.repeating(queries):
            history = queries.history
            again = history.matrix(history.values).holds(np.arange(len(queries))[:, None], picks.items)
            reasons.events[again], reasons.appeals[again] = -1, AGAIN
        return reasons

    def _noted(self, queries: Queries, picks: Picks) -> Reasons:
        notes = picks.remarks
        noted = notes.astype(np.bool_)
        events, appeals, sources = self.model.reasons(queries, np.where(noted, np.int32(-1), picks.items))
        sources[noted] = [SLOT_SOURCES.get(note, self.fallback.name) for note in notes[noted]]
        return Reasons(np.where(noted, -1, events), np.where(noted, notes, appeals), sources)

    def lists(self, queries: Queries, n: int, shape: Shape, spare: int = _SPARE) -> Picks:
        if shape.aims is None:
            return self.filled(queries, n, shape.allowed)
        width = queries.history.width
        usual = self.filled(queries, min(n + spare, width), shape.allowed)
        groups = [usual, self._favoured(queries, n, shape, usual), self._new(queries, n, shape)]
        groups.append(self._unexpected(queries, n, shape))
        kinds = np.repeat(np.array([0, 0, 1, 2], np.int32), [group.items.shape[1] for group in groups])
        items, scores = np.hstack([group.items for group in groups]), np.hstack([group.scores for group in groups])
        notes = np.hstack([group.remarks for group in groups])
        scores, chances = _leaned(items, scores, usual.scores, kinds, shape.lean)
        # A new title that has earned a place needs no slot, which could only lower it.
        bar = -np.partition(-chances[:, : usual.items.shape[1]], n - 1, axis=1)[:, n - 1, None]
        listed = (items[:, kinds == 1, None] == items[:, None, kinds == 0]).any(axis=2)
        items[:, kinds == 1] = np.where(listed & (chances[:, kinds == 1] >= bar), -1, items[:, kinds == 1])
        room = np.full((len(queries), 3), n, np.int32)
        room[:, 1] = round(n * (0.1 if shape.new_share is None else shape.new_share))
        room[:, 2] = n * shape.tail_share + _uniform(queries, shape.seed, 1)[:, 0]
        chosen = np.empty((len(queries), n), np.int32)
        choose(items, chances, kinds, room, shape.aims, _own_genres(queries, shape.aims), chosen)
        picks = _in_order(Picks(items, scores, notes), kinds, chosen)
        # Caps may rule out all the candidates while others exist.
        short = np.flatnonzero((picks.items[:, -1] < 0) & (usual.items[:, -1] >= 0) & (n + spare < width))
        if len(short):
            deeper = self.lists(queries.take(short), n, shape, 8 * spare)
            picks.items[short], picks.scores[short], picks.remarks[short] = deeper.items, deeper.scores, deeper.remarks
        return picks

    def _favoured(self, queries: Queries, n: int, shape: Shape, usual: Picks) -> Picks:
        """The best of the items that are leaned towards most, since the usual candidates may hold none."""
        if shape.lean is None:
            return Picks.blank(len(queries), 0)
        lean = shape.lean if shape.allowed is None else np.where(shape.allowed, shape.lean, -np.inf)
        count = min(n + _SPARE, len(lean))
        favoured = (lean >= np.partition(lean, -count)[-count]) & (lean > lean[np.isfinite(lean)].min(initial=0))
        picks = self.filled(queries, count, favoured)
        lowest = np.fmin.reduce(usual.scores, axis=1, keepdims=True)
        return picks._replace(scores=np.where(picks.remarks.astype(np.bool_), lowest, picks.scores))

    def _new(self, queries: Queries, n: int, shape: Shape) -> Picks:
        new = shape.new if shape.new is None or shape.allowed is None else shape.new & shape.allowed
        if new is not None and shape.lean is not None:
            new = new & (shape.lean >= np.median(shape.lean))
        content = self.model.parts.get("content")
        if new is None or not new.any() or (shape.new_share is None and content is None):
            return Picks.blank(len(queries), 0)
        picks = self.filled(queries, n, new)
        if content and shape.new_share is None:
            table = np.nan_to_num(content.score(queries))
            count = int(table.shape[1] * _CLOSE) + 10
            bar = np.partition(table, -min(count, table.shape[1]), axis=1)[:, -min(count, table.shape[1]), None]
            picks.items[np.take_along_axis(table, picks.items, 1) < np.maximum(bar, 1e-6)] = -1
        return picks._replace(
            notes=np.where(queries.history.lengths > 0, NEW, NEW_TO_ALL).astype(object)[:, None].repeat(n, 1)
        )

    def _unexpected(self, queries: Queries, n: int, shape: Shape) -> Picks:
        tail = shape.tail if shape.tail is None or shape.allowed is None else shape.tail[shape.allowed[shape.tail]]
        if tail is None or not len(tail):
            return Picks.blank(len(queries), 0)
        items = tail[
            (_uniform(queries, shape.seed + 1, _DRAWN * int(n * shape.tail_share + 1)) * len(tail)).astype(int)
        ]
        history = queries.history
        items[history.matrix(history.values).holds(np.arange(len(queries))[:, None], items)] = -1
        return Picks(items, self.model.score(queries, items), np.full(items.shape, DIFFERENT, object))


def _leaned(
    items: Indices, scores: Floats, usual: Floats, kinds: Indices, lean: Floats | None
) -> tuple[Floats, Doubles]:
    """The scores with the lean added, and each candidate's chance of being wanted: a softmax over the usual kind."""
    real = ~np.isnan(usual)
    count = np.maximum(real.sum(axis=1, keepdims=True), 1)
    mean = np.where(real, usual, 0).sum(axis=1, keepdims=True) / count
    spread = np.sqrt((np.where(real, usual - mean, 0) ** 2).sum(axis=1, keepdims=True) / count)
    spread = np.where(spread > 0, spread, 1)
    scores = np.where(np.isnan(scores), mean - 10 * spread, scores) + (0 if lean is None else lean[items] * spread)
    standard = np.where(items >= 0, (scores - mean) / spread, -np.inf)
    powers = np.exp(np.clip(standard - standard[:, kinds == 0].max(axis=1, keepdims=True, initial=-1e9), -700, 50))
    return scores.astype(np.float32), powers / powers[:, kinds == 0].sum(axis=1, keepdims=True)


def _in_order(candidates: Picks, kinds: Indices, chosen: Indices) -> Picks:
    """The usual picks by score, with the others spread evenly among them, and scored like the pick before."""
    real, special = chosen >= 0, (kinds[chosen] > 0) & (chosen >= 0)
    scores = np.where(real & ~special, np.take_along_axis(candidates.scores, chosen, 1), -np.inf)
    places = np.argsort(np.argsort(-scores, axis=1, kind="stable"), axis=1) + 1.0
    step = (real & ~special).sum(axis=1, keepdims=True) / np.maximum(special.sum(axis=1, keepdims=True), 1)
    places = np.where(special, np.cumsum(special, axis=1) * step + 0.5, np.where(real, places, np.inf))
    order = np.argsort(places, axis=1, kind="stable")
    chosen, special = np.take_along_axis(chosen, order, 1), np.take_along_axis(special, order, 1)
    at = np.arange(len(chosen))[:, None], chosen
    items, scores, notes = candidates.items[at], candidates.scores[at], candidates.remarks[at]
    special[:, 0] = False
    scores = np.minimum.accumulate(np.where(special, np.inf, scores), axis=1)
    return Picks(np.where(chosen < 0, chosen, items), np.where(chosen < 0, np.float32(np.nan), scores), notes)


def _own_genres(queries: Queries, aims: Aims) -> Floats:
    """Each user's shares of the genres, among what they liked."""
    history = queries.history
    return times(history.matrix(history.liked).normalised(), aims.genres)


def _uniform(queries: Queries, seed: int, count: int) -> Doubles:
    """Random numbers that depend on the seed and on who asks, and not on the batch that they ask in."""
    history = queries.history
    latest = np.append(0, history.items)[history.indptr[1:] * (history.lengths > 0)]
    keys = zip((queries.users + 1).tolist(), history.lengths.tolist(), latest.tolist(), strict=True)
    return np.array([np.random.default_rng([seed, *key]).random(count) for key in keys])
