"""A log with its catalogue, in the form that models learn from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from matinee.data.events import Events
from matinee.data.feedback import Feedback
from matinee.data.ids import Ids
from matinee.data.queries import Queries
from matinee.data.terms import term_matrix, terms_like, trait_matrix
from matinee.kernels.types import Doubles, Floats, Indices, Offsets, Sparse, bounds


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
        return self.histories.item_totals()

    @cached_property
    def newest(self) -> float:
        return float(self.events.times.max()) if len(self.events.times) else 0.0

    @cached_property
    def timed(self) -> bool:
        return bool((self.events.times < self.newest).any())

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
        other = replace(self, events=events)
        vars(other).update({name: vars(self)[name] for name in ("_traits", "_terms") if name in vars(self)})
        return other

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
        vars(other).update(_terms=(terms, self.vocabulary), _traits=self._traits, newest=self.newest, timed=self.timed)
        vars(other).update(histories=replace(self.histories, width=len(items)), _known=known)
        return other

    def traits_of(self, rows: pl.DataFrame) -> Sparse:
        """As `traits`, for people who are not in the user table."""
        return terms_like(rows, self.people, self._traits[1])

    def queries(self, users: Indices, moments: Doubles | None = None) -> Queries:
        """Requests by trained users, where -1 is a stranger. A missing moment is just after the newest event."""
        history = self.histories.between(*bounds(self.histories.indptr, users))
        now = self.newest + 1
        if moments is None or not self.timed:
            moments = np.full(len(users), now)
        moments = np.where(np.isnan(moments), now, moments)
        return Queries(history, moments, users, users >= 0, self.traits.take(users))
