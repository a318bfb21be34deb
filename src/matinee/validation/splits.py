"""The ways that a user can split a log to compare models."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import Field

from matinee import memory
from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.ids import Ids
from matinee.data.queries import Queries
from matinee.errors import MatineeError
from matinee.kernels.types import Mask
from matinee.settings import Settings
from matinee.validation.trials import Splitter, Trial

_MOST_VISITS = 20_000


class Exam(NamedTuple):
    """A trial of lists, and one of stars: `askers` would give the ratings in `hidden`, which has a row for each."""

    trial: Trial
    askers: Queries
    hidden: Events
    skipped: int
    """Users who have hidden events, but no like among them."""


class Split(Settings):
    name = "evaluate"

    split: Literal["time", "last", "random", "folds", "users", "items"] | None = Field(
        None, description="What is hidden. By default a cut in time, or without times, random events of each user."
    )
    share: float = Field(0.1, gt=0, lt=1, description="Share of the events, users or items to hide.")
    last: int = Field(5, ge=1, description="For last: how many of each user's events to hide, at most half.")
    folds: int = Field(5, ge=2, le=100, description="For folds: how many.")
    repeats: bool = Field(False, description="Seen items may be recommended and wanted again.")
    seed: int = Field(0, ge=0, lt=2**31, description="Seed for everything random.")

    def kind(self, data: Dataset) -> str:
        if self.split == "time" and not data.timed:
            raise MatineeError("The log has no times, so it cannot be cut in time. Use --split last or random.")
        return self.split or ("time" if data.timed else "last")

    def describe(self, data: Dataset) -> str:
        which = "last" if data.timed else "random"
        return {
            "time": f"the newest {self.share:.0%} of the log, replayed as visits that want the next five events",
            "last": f"{self.last} {which} events of each user",
            "random": f"a random {self.share:.0%} of the events",
            "folds": f"each of {self.folds} random folds of the events in turn",
            "users": f"{self.share:.0%} of the users, who show half of their events and want the rest",
            "items": f"every event of {self.share:.0%} of the items",
        }[self.kind(data)]

    def exams(self, data: Dataset) -> Iterator[Exam]:
        memory.require("Splitting this log", {"evaluate on some of the users": 90 * data.size})
        kind, rng = self.kind(data), np.random.default_rng(self.seed)
        splitter = Splitter(data, self.repeats, rng)
        events = splitter.events if self.repeats else splitter.events.merged()
        count, rows = len(events.items), events.rows
        left, lengths = events.indptr[1:][rows] - np.arange(count), events.lengths[rows]
        if kind == "time":
            trial = splitter.replay(_MOST_VISITS, 1 - self.share)
            yield _exam(
                trial.data, trial.data.events, events.keep(events.times > trial.data.newest), self.repeats, trial
            )
            return
        masks: list[Mask] = [rng.random(count) < self.share]
        if kind == "last":
            masks = [left <= np.minimum(self.last, lengths // 2)]
        elif kind == "folds":
            masks = list(rng.permutation(count) % self.folds == np.arange(self.folds)[:, None])
        elif kind in ("users", "items"):
            owners = rows if kind == "users" else events.items
            masks = [(rng.random(owners.max() + 1) < self.share)[owners]]
        for hidden in masks:
            asked = hidden & (left <= lengths // 2) if kind == "users" else hidden
            yield _exam(data.with_events(events.keep(~hidden)), events.keep(~asked), events.keep(asked), self.repeats)


def _exam(train: Dataset, given: Events, hidden: Events, repeats: bool, trial: Trial | None = None) -> Exam:
    """Each user with `hidden` events asks once, with their `given` ones as the history."""
    users = np.flatnonzero(hidden.lengths).astype(np.int32)
    history, hidden = (each.take(users).merged() for each in (given, hidden))
    askers = train.queries(users)
    # Where the hidden events come after the history, the first of them says when the request is made.
    first, latest = hidden.times[hidden.indptr[:-1]], np.append(0, history.times)[history.indptr[1:]]
    moments = np.where(train.timed & (first >= latest) & (history.lengths > 0), first, askers.moments)
    askers = replace(askers, history=history, moments=moments, unchanged=history.lengths == askers.history.lengths)
    fresh = repeats | ~history.matrix(history.values).holds(hidden.rows, hidden.items)
    wanted = hidden.matrix(hidden.liked).keep(hidden.liked & fresh)
    trial = trial or Trial(train, askers, wanted).only(wanted.lengths > 0)
    if not len(trial.queries) or not len(train.events.items):
        raise MatineeError("The split leaves nothing to learn from, or no like to look for. It needs a larger log.")
    return Exam(trial, askers, hidden, int((wanted.lengths == 0).sum()))


def own_exam(train: Dataset, test: Dataset, repeats: bool, seed: int) -> Exam:
    """From a user's own files. The test file's values are read on the training file's scale."""
    users, items = (
        Ids.collect(*names) for names in ((train.users.names, test.users.names), (train.items.names, test.items.names))
    )
    items = shuffled(items, seed)
    scale = train.feedback
    values = test.events.values if test.feedback.kind != "events" else np.full_like(test.events.values, scale.like)
    train, test = (
        renumbered(train, users, items),
        renumbered(test.with_events(replace(test.events, values=values)), users, items),
    )
    return _exam(train, train.events, replace(test.events, feedback=scale), repeats)


def shuffled(ids: Ids, seed: int) -> Ids:
    """Ties go to the lower number, and low ids are often the popular ones, so a comparison numbers items at random."""
    return Ids(ids.names[np.random.default_rng(seed).permutation(len(ids))])


def renumbered(data: Dataset, users: Ids, items: Ids) -> Dataset:
    """The same data under other ids, which must include its own."""

    def rows(table: pl.DataFrame, old: Ids, new: Ids) -> pl.DataFrame:
        places = pl.Series(old.find(new.names))
        return table.select(pl.all().gather(places.set(places < 0, None))) if table.width else table

    old = data.events
    numbers = users.find(data.users.names)[old.rows], items.find(data.items.names)[old.items]
    events = Events.group(*numbers, old.values, old.times, (len(users), len(items)), old.feedback)
    return Dataset(
        users, items, events, rows(data.catalogue, data.items, items), rows(data.people, data.users, users), data.origin
    )
