"""A log with its catalogue, in the form that models learn from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
import polars as pl

from matinee.data.events import Events
from matinee.data.feedback import Feedback
from matinee.data.ids import Ids
from matinee.data.queries import Queries
from matinee.data.shards import Shard, Shards
from matinee.data.terms import term_matrix, terms_like, trait_matrix
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Doubles, Floats, Indices, Offsets
from matinee.workers import Workers

SAMPLE_EVENTS = 4_000_000
"""What gains little from a longer log, such as the ranker, learns from users with about this many events."""

FACTS = ("histories", "audiences", "debuts", "newest", "timed")
"""What takes a pass over the log to find. A model folder keeps these, so that opening it needs none."""


@dataclass(frozen=True)
class Origin:
    """What the reader made of the files."""

    columns: dict[str, str] = field(default_factory=dict)
    skipped_rows: int = 0
    zero_rows: int = 0
    unlisted_items: int = 0
    weights: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Immutable. `matinee.read` makes one.

    `catalogue` and `people` have a row for each item and user, or no columns. A column's type says what it
    holds: a list of strings is categories, a string is free text, a float is a number.
    """

    users: Ids
    items: Ids
    events: Events
    catalogue: pl.DataFrame = field(default_factory=pl.DataFrame)
    people: pl.DataFrame = field(default_factory=pl.DataFrame)
    origin: Origin = field(default_factory=Origin)

    def __post_init__(self) -> None:
        # A table without columns still has a row for each id, so that columns can be added to it.
        for name, ids in (("catalogue", self.items), ("people", self.users)):
            if not getattr(self, name).width:
                object.__setattr__(self, name, pl.DataFrame(height=len(ids)))

    def __repr__(self) -> str:
        counts = f"{len(self.events.items):,} events, {len(self.users):,} users, {len(self.items):,} items"
        return f"Dataset({counts}; {self.feedback.describe()})"

    @property
    def feedback(self) -> Feedback:
        return self.events.feedback

    @cached_property
    def histories(self) -> Events:
        """Each user's items, once each."""
        return self.events.merged()

    @cached_property
    def chronology(self) -> Offsets:
        """The events of `histories` in time order."""
        return np.argsort(self.histories.times, kind="stable")

    @cached_property
    def audiences(self) -> Floats:
        """How many users each item has."""
        return self.shards().total(Events.item_totals)

    @property
    def used_items(self) -> int:
        """How many items have any events."""
        return int(np.count_nonzero(self.audiences))

    @cached_property
    def debuts(self) -> Doubles:
        return reduce(np.minimum, self._logs.results(Events.debuts))

    @cached_property
    def newest(self) -> float:
        return max(self._logs.results(lambda log: float(log.times.max(initial=-np.inf)))) if self.size else 0.0

    @cached_property
    def timed(self) -> bool:
        return bool(self.debuts.min(initial=np.inf) < self.newest)

    @property
    def size(self) -> int:
        """The number of events."""
        return len(self.events.items)

    @property
    def _logs(self) -> Shards[Events]:
        spread = vars(self).get("_spread")
        return spread[0] if spread else Shards.whole(self.events)

    def shards(self, workers: Workers | None = None) -> Shards[Events]:
        """The `histories`, in runs of users."""
        spread = vars(self).get("_spread")
        return spread[1].using(workers or Workers(1)) if spread else Shards.whole(self.histories, workers)

    def with_shards(self, logs: Shards[Events]) -> Dataset:
        """The same users and catalogue with these events, which are worked on where they lie."""
        events, merged = Events.of_shards(logs), logs.map(Events.merged)
        repeats = merged.total(lambda part: len(part.items)) < len(events.items)
        histories = Events.of_shards(merged) if repeats else events
        return self.with_events(events).knowing(histories=histories, _spread=(logs, merged))

    def gather(self) -> None:
        """From now on, work on this machine's copy of the events. So does all that `without` made of this."""
        vars(self).pop("_spread", None)
        for other in vars(self).pop("_without", {}).values():
            other.gather()

    def knowing(self, **facts: Any) -> Dataset:
        """Itself, told what it would otherwise work out."""
        vars(self).update(facts)
        return self

    def without(self, users: Indices) -> Dataset:
        """The same data, where these users have no events."""

        def rest(shard: Shard[Events]) -> Events:
            staying = ~np.isin(np.arange(shard.rows.start, shard.rows.stop), users)
            return shard.part.keep(np.repeat(staying, shard.part.lengths))

        if not len(users):
            return self
        # Training and saving both ask for this, and a second copy of a long log would not fit.
        if (key := users.tobytes()) not in vars(self).get("_without", {}):
            self.knowing(_without={key: self.with_shards(self._logs.derive(rest))})
        return vars(self)["_without"][key]

    def sample(self, events: int | None = None) -> Dataset:
        """Random users with about this many events, numbered afresh. A log that is hardly longer is its own sample."""
        events = events or SAMPLE_EVENTS
        if self.size <= 1.25 * events:
            return self
        if vars(self).get("_sample", (0,))[0] != events:
            order, lengths = np.random.default_rng(0).permutation(len(self.users)), self.events.lengths
            users = np.sort(order[: np.cumsum(lengths[order]).searchsorted(events) + 1])
            people = self.people[users] if self.people.width else pl.DataFrame()
            sample = replace(self, users=Ids(self.users.names[users]), events=self.events.take(users), people=people)
            sample.knowing(_terms=self._terms, _traits=(self.traits.take(users), self._traits[1]))
            self.knowing(_sample=(events, sample))
        return vars(self)["_sample"][1]

    @cached_property
    def _traits(self) -> tuple[Sparse, pl.DataFrame]:
        return trait_matrix(self.people, len(self.users))

    @cached_property
    def _terms(self) -> tuple[Sparse, pl.DataFrame]:
        return term_matrix(self.catalogue, len(self.items), min_rows=2)

    @property
    def traits(self) -> Sparse:
        """Users by the attribute values that they have."""
        return self._traits[0]

    @property
    def terms(self) -> Sparse:
        """Items by the terms that describe them."""
        return self._terms[0]

    @property
    def vocabulary(self) -> pl.DataFrame:
        """What each column of `terms` stands for."""
        return self._terms[1]

    def with_events(self, events: Events) -> Dataset:
        """The same users and catalogue with other events."""
        known = {name: vars(self)[name] for name in ("_traits", "_terms") if name in vars(self)}
        return replace(self, events=events).knowing(**known)

    def with_items(self, rows: pl.DataFrame) -> Dataset:
        """With these rows in the catalogue, by their column `id`. New items come last, and the terms stay the same."""
        ids = rows["id"]
        items = Ids(pl.concat([self.items.names, ids.filter(self.items.find(ids) < 0).alias(self.items.names.name)]))
        order = np.arange(len(items))
        order[items.find(ids)] = len(self.items) + np.arange(len(ids))
        stacked = pl.concat([self.catalogue.with_columns(id=self.items.names), rows], how="diagonal_relaxed")
        other = replace(self, items=items, events=replace(self.events, width=len(items)))
        other = replace(other, catalogue=stacked[order].drop("id"))
        known = vars(self).get("_known", self.catalogue)  # Bands of numbers keep their trained edges.
        terms = Sparse.stack([self.terms, terms_like(rows, known, self.vocabulary)]).take(order)
        more = (0, len(items) - len(self.items))
        other.knowing(audiences=np.pad(self.audiences, more), debuts=np.pad(self.debuts, more, constant_values=np.inf))
        other.knowing(histories=replace(self.histories, width=len(items)), newest=self.newest, timed=self.timed)
        return other.knowing(_terms=(terms, self.vocabulary), _traits=self._traits, _known=known)

    def traits_of(self, rows: pl.DataFrame) -> Sparse:
        """As `traits`, for people who are not in the user table."""
        return terms_like(rows, self.people, self._traits[1])

    def queries(self, users: Indices, moments: Doubles | None = None) -> Queries:
        """Requests by trained users, where -1 is a stranger. A missing moment is just after the newest event."""
        history = self.histories.take(users)
        now = self.newest + 1
        if moments is None or not self.timed:
            moments = np.full(len(users), now)
        moments = np.where(np.isnan(moments), now, moments)
        return Queries(history, moments, users, users >= 0, self.traits.take(users))
