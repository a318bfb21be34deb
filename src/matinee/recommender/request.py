"""One person's request, from the keywords that describe them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypedDict

import numpy as np
import polars as pl

from matinee.data.ids import id_text
from matinee.data.queries import Queries
from matinee.data.reading.additions import read_rows
from matinee.data.reading.formats import Source
from matinee.data.reading.options import Options
from matinee.data.reading.requests import read_diary
from matinee.errors import MatineeError
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models.picks import Picks
from matinee.pipeline.rules import Rules
from matinee.pipeline.shaping import Shape
from matinee.recommender import asking
from matinee.recommender.asking import History
from matinee.recommender.live import Live, Present
from matinee.recommender.shelf import Shelf

Id = str | int
Items = Iterable[Id] | Id | None

# In standard deviations of the scores: what a stated taste is worth, and each e-fold of onboarding's chances.
_TASTE, _SURVEY = 5.0, 15.0
# What each showing too many costs an item.
_IGNORED = 1.0


class Who(TypedDict, total=False):
    """What may be said of a person, with or without a user id. Items are ids or titles."""

    likes: Items
    dislikes: Items
    unseen: Items
    """Onboarding questions that they could not answer. Giving this, even empty, marks the likes as answers too."""
    history: History | Source | None
    tastes: Mapping[str, float] | None
    attributes: Mapping[str, Any] | None
    at: asking.Moment


def read_history(shelf: Shelf, source: Source, options: Options) -> History:
    history = asking.match_diary(read_diary(source, options), shelf.titles, shelf.data.feedback)
    if history.unmatched and not len(history.items):
        raise MatineeError(f"Nothing in the history is in the catalogue, such as '{history.unmatched[0]}'.")
    return history


def within(shape: Shape, available: Mask | None) -> Shape:
    return (
        shape
        if available is None
        else shape._replace(allowed=available if shape.allowed is None else shape.allowed & available)
    )


class Request(NamedTuple):
    present: Present
    user: str | None
    query: Queries
    unseen: Indices | None
    ignored: Mapping[str, int]

    @classmethod
    def of(cls, live: Live, user: Id | None, who: Who, repeats: bool | None = None) -> Request:
        if isinstance(user, Iterable) and not isinstance(user, str):
            raise MatineeError("user takes one id. For several, use users=[...].")
        if unknown := who.keys() - Who.__annotations__.keys():
            raise MatineeError(f"There is no keyword '{min(unknown)}'. A person has: {', '.join(Who.__annotations__)}.")
        present, name = live.now(), None if user is None else id_text(user)
        shelf, data = present.shelf, present.shelf.data
        index, moment = data.users.find([name or ""]), np.array([asking.seconds(who.get("at"))])
        query = live.queries(shelf, pl.Series([name], dtype=pl.String), index, moment)
        query = asking.with_additions(query, _additions(shelf, who)).with_repeats(repeats)
        changes: dict[str, Any] = {}
        if tastes := who.get("tastes"):
            changes["tastes"] = asking.stated_tastes(tastes, data)
        if attributes := who.get("attributes"):
            changes |= {
                "traits": data.traits_of(_attribute_row(shelf, attributes)),
                "unchanged": query.unchanged & False,
            }
        unseen = None if who.get("unseen") is None else np.array(shelf.titles.find_all(who["unseen"]), np.int32)
        return cls(present, name, replace(query, **changes) if changes else query, unseen, live.ignored_by(name))

    @property
    def names(self) -> pl.Series:
        return pl.Series([self.user], dtype=pl.String)

    def shape(self, rules: Rules) -> Shape:
        leans = self.leans()
        shape = within(self.present.shelf.facets.shape(rules, bool(leans)), self.present.available)
        return shape._replace(lean=sum(leans.values(), 0 if shape.lean is None else shape.lean)) if leans else shape  # type: ignore[arg-type]

    def picks(self, n: int, rules: Rules) -> Picks:
        return self.present.lister.lists(self.query, n, self.shape(rules))

    def leans(self) -> dict[str, Floats]:
        """What the person has said or done that no model reads, by name, as an addition to each item's score."""
        shelf, leans = self.present.shelf, {}
        data = shelf.data
        if self.query.tastes:
            tastes = np.zeros(data.terms.width, np.float32)
            tastes[list(self.query.tastes)] = list(self.query.tastes.values())
            leans["stated tastes"] = _TASTE * data.terms.with_values(tastes[data.terms.indices]).row_sums()
        if self.unseen is not None:
            leans["onboarding answers"] = _SURVEY * np.log(
                shelf.panel.chances(self.query, self.unseen) + np.float32(0.02)
            )
        if self.ignored:
            sunk = np.zeros(len(data.items) + 1, np.float32)
            sunk[data.items.find(list(self.ignored))] = [-_IGNORED * count for count in self.ignored.values()]
            leans["being shown and ignored"] = sunk[:-1]
        return leans


def _additions(shelf: Shelf, who: Who) -> list[History]:
    feedback, history = shelf.data.feedback, who.get("history")
    stated = ((who.get("dislikes"), feedback.dislike), (who.get("likes"), feedback.like))
    additions = [History.of(shelf.titles.find_all(items), value) for items, value in stated if items is not None]
    if history is not None:
        additions.insert(0, history if isinstance(history, History) else read_history(shelf, history, Options()))
    return additions


def _attribute_row(shelf: Shelf, attributes: Mapping[str, Any]) -> pl.DataFrame:
    known = shelf.data.people.columns
    if unknown := [name for name in attributes if name.strip().lower() not in known]:
        raise MatineeError(f"The user table has no column '{unknown[0]}'. It has: {', '.join(known) or 'none'}.")
    return read_rows({"user": "someone", **attributes}, "user", shelf.data, Options())
