"""What has happened since training: events, new and withdrawn items, and changes to users."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from matinee.data.queries import Queries
from matinee.data.reading.additions import Event, event_value
from matinee.data.votes import Votes
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Doubles, Indices, Mask
from matinee.models import Model, Trending
from matinee.models.trending import DAY
from matinee.pipeline.shaping import Lister
from matinee.recommender.shelf import Shelf
from matinee.workers import Workers

SHOWN = ("shown", "impression")
_PATIENCE = 2


class Happened(NamedTuple):
    """An event that counts, with its value on the model's scale."""

    item: str
    value: float
    time: float


@dataclass
class Person:
    joined: float
    events: list[Happened] = field(default_factory=list)
    logged: list[int] = field(default_factory=list)
    items: set[str] = field(default_factory=set)
    ignored: Counter[str] = field(default_factory=Counter)
    """How often each item has been shown since the person last touched it."""


class Present(NamedTuple):
    """The state that one request sees from start to end. `available` is None where nothing is withdrawn."""

    shelf: Shelf
    model: Model
    available: Mask | None

    @property
    def lister(self) -> Lister:
        return Lister(self.model, self.shelf.popular)


class Live:
    """Changes are noted at once, and the models catch up when they are next asked."""

    def __init__(self, trained: Shelf) -> None:
        self.trained = trained
        self.log: dict[int, tuple[Event, float]] = {}
        """Every event and when it arrived, in that order, by a number that its person keeps."""
        self._numbers = count()
        self.people: dict[str, Person] = {}
        self.items, self.attributes = pl.DataFrame(schema={"id": pl.String}), pl.DataFrame(schema={"id": pl.String})
        self.withdrawn: frozenset[str] = frozenset()
        self.forgotten: set[str] = set()
        self._traits: dict[str, Sparse] = {}
        self._votes: list[tuple[str, str, float, bool]] = []
        self._suspects = set(trained.model.suspects.tolist())
        self._lock = threading.RLock()
        self._present = Present(trained, trained.model, None)
        self._trending: Model | None = None
        self._counted, self._stale, self._waiting = 0, False, list[pl.DataFrame]()

    def record(self, events: Sequence[Event], arrived: float) -> None:
        """All of the events, or none if one does not fit. No event can be later than its arrival."""
        values = [event_value(event, self.trained.data) for event in events]
        with self._lock:
            for event, value in zip(events, values, strict=True):
                person = self.people.get(event.user) or self.people.setdefault(event.user, Person(arrived))
                person.logged.append(next(self._numbers))
                self.log[person.logged[-1]] = (event, arrived)
                if value is not None:
                    time = arrived if event.timestamp is None else min(event.timestamp, arrived)
                    self._note(event.user, person, Happened(event.item, value, time), arrived)
                elif (event.type or "").lower() in SHOWN:
                    person.ignored[event.item] += 1

    def _note(self, user: str, person: Person, event: Happened, arrived: float) -> None:
        data, own = self.trained.data, self._trained_items(user)
        known = event.item in person.items or (len(own) > 0 and data.items.find([event.item])[0] in own)
        person.ignored.pop(event.item, None)
        if event.value != event.value:
            if known:
                return  # A look at an item says less than its rating did.
            event = event._replace(value=data.feedback.look)
        person.events.append(event)
        person.items.add(event.item)
        if not known and event.value >= (data.feedback.pivot if data.feedback.rated else 1e-30):
            suspect = bool(self._suspects) and data.users.find([user])[0] in self._suspects
            self._votes.append(
                (user, event.item, event.time, not suspect and (len(own) > 0 or arrived > person.joined + DAY))
            )

    def _trained_items(self, user: str) -> Indices:
        data = self.trained.data
        if user not in data.users or user in self.forgotten:
            return data.events.items[:0]
        index = data.users.find([user])[0]
        return data.events.items[data.events.indptr[index] : data.events.indptr[index + 1]]

    def retract(self, user: str, item: str | None = None) -> None:
        """Take back a user's events since training: all of them, or those on one item."""
        with self._lock:
            own = list(map(self.log.pop, self.people.pop(user, Person(0)).logged))
            votes = [vote for vote in self._votes if vote[0] != user or item not in (None, vote[1])]
            for event, arrived in own:
                self.record([event] if item not in (None, event.item) else [], arrived)
            self._votes, self._stale = votes, True

    def forget(self, user: str) -> None:
        with self._lock:
            self.retract(user)
            self.forgotten.add(user)
            self._traits.pop(user, None)
            self.attributes = self.attributes.filter(pl.col("id") != user)

    def describe_users(self, rows: pl.DataFrame) -> None:
        traits = self.trained.data.traits_of(rows)
        with self._lock:
            self.attributes = _upserted(self.attributes, rows)
            self._traits |= {user: traits.take(np.array([at])) for at, user in enumerate(rows["id"])}

    def list_items(self, rows: pl.DataFrame) -> None:
        with self._lock:
            self.items = _upserted(self.items, rows)
            self._waiting.append(rows)
            self._stale = True

    def withdraw(self, items: Iterable[str], restore: bool = False) -> None:
        with self._lock:
            self.withdrawn = self.withdrawn.difference(items) if restore else self.withdrawn.union(items)
            self._present = self._present._replace(available=self._available(self._present.shelf))

    def _available(self, shelf: Shelf) -> Mask | None:
        return ~shelf.data.items.mask(self.withdrawn) if self.withdrawn else None

    def now(self) -> Present:
        with self._lock:
            shelf, model, available = self._present
            if self._waiting:
                shelf = shelf.extended(shelf.data.with_items(_upserted(*self._waiting)))
            if self._stale:
                model, available, self._trending, self._counted = shelf.model, self._available(shelf), None, 0
                model = model.forgetting(shelf.data.users.find(list(self.forgotten))) if self.forgotten else model
                self._waiting, self._stale = [], False
            if self._counted < len(self._votes):
                votes = self._ballot(shelf, self._counted)
                model, self._trending = model.with_votes(votes), self._trending and self._trending.with_votes(votes)
            self._present, self._counted = Present(shelf, model, available), len(self._votes)
            return self._present

    def trending(self) -> tuple[Present, Model]:
        """Whatever the model, what is popular just now."""
        with self._lock:
            present = self.now()
            if isinstance(own := present.model.parts.get("trending"), Trending) and own.using() == Trending(
                seed=own.seed
            ):
                return present, own
            if self._trending is None:
                fitted = Trending().fit(present.shelf.honest, Workers(1))
                self._trending = fitted.with_votes(self._ballot(present.shelf, 0))
            return present, self._trending

    def _ballot(self, shelf: Shelf, first: int) -> Votes:
        votes = self._votes[first:]
        items = shelf.data.items.find([vote[1] for vote in votes])
        times, trusted = np.array([vote[2] for vote in votes]), np.array([vote[3] for vote in votes], np.bool_)
        return Votes(items[items >= 0], times[items >= 0], trusted[items >= 0])

    def ignored_by(self, user: str | None) -> dict[str, int]:
        """How many times too often each item has been shown to this user without a response."""
        person = self.people.get(user or "")
        counts = dict(person.ignored) if person else {}
        return {item: shown - _PATIENCE for item, shown in counts.items() if shown > _PATIENCE}

    def knows(self, user: str | None) -> bool:
        """Whether there are any events by this user."""
        person = self.people.get(user or "")
        return user is not None and bool((person and person.events) or len(self._trained_items(user)))

    def queries(self, shelf: Shelf, names: pl.Series, users: Indices, moments: Doubles) -> Queries:
        """`users` are the `names`' trained indices. Events on items that are not in the catalogue wait for them."""
        if not (self.people or self.forgotten or self._traits or self._suspects):
            return shelf.data.queries(users, moments)
        asking = names.to_list()
        users = np.where([name in self.forgotten for name in asking], np.int32(-1), users)
        queries = shelf.data.queries(users, moments)
        # What the models stored for a suspect knows nothing of their events.
        queries.unchanged[[user in self._suspects for user in users.tolist()]] = False
        if any(name in self._traits for name in asking):
            rows = [self._traits.get(name) or queries.traits.take(np.array([at])) for at, name in enumerate(asking)]
            queries = replace(queries, traits=Sparse.stack(rows))
        people = [(row, person) for row, name in enumerate(asking) if (person := self.people.get(name))]
        added = [(row, *event) for row, person in people for event in person.events[:]]
        if not added:
            return queries
        own, ids, values, times = zip(*added, strict=True)
        items = shelf.data.items.find(ids)
        columns: tuple[Any, ...] = (np.array(own, np.int32), items, np.array(values, np.float32), np.array(times))
        return queries.followed_by(*(column[items >= 0] for column in columns))


def _upserted(*tables: pl.DataFrame) -> pl.DataFrame:
    """A later row for an id replaces an earlier one."""
    return pl.concat(tables, how="diagonal_relaxed").unique("id", keep="last", maintain_order=True)
