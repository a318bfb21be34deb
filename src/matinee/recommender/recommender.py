"""A trained model that speaks in the user's own ids and titles."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.queries import Queries
from matinee.data.reading.formats import Source
from matinee.data.reading.options import Options
from matinee.data.reading.requests import read_diary, read_visits
from matinee.data.reading.table import as_text
from matinee.errors import MatineeError
from matinee.kernels.types import Doubles, Indices, Mask
from matinee.models import ContentRegression, Model, Popular
from matinee.models.picks import Picks
from matinee.pipeline.auto import Auto
from matinee.pipeline.training import Validation
from matinee.recommender import asking, embeddings, folder
from matinee.recommender.asking import History
from matinee.recommender.frames import Frames
from matinee.recommender.match import Matcher
from matinee.recommender.predictions import Predictions
from matinee.recommender.titles import Titles
from matinee.workers import Workers, batches

Id = str | int

# Rows in one frame of a stream.
_FRAME_ROWS = 1 << 18


class Recommender:
    """Made by `matinee.train` or `matinee.load`. Any number of threads may use one at once."""

    def __init__(self, data: Dataset, model: Model, matcher: Matcher | None = None) -> None:
        self.data, self.model = data, model
        if matcher:
            self._matcher = matcher
        self._titles = Titles(data)
        self._frames = Frames(data, self._titles)

    def __repr__(self) -> str:
        return f"Recommender({self.model.name}, {self.data!r})"

    @property
    def users(self) -> pl.Series:
        """The id of every known user."""
        return self.data.users.names.alias("user")

    @property
    def items(self) -> pl.Series:
        """The id of every known item."""
        return self.data.items.names.alias("item")

    @property
    def validation(self) -> Validation | None:
        """A pipeline's quality on held-out visits, beside that of each source."""
        return self.model.validation if isinstance(self.model, Auto) else None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model folder, or replace the model in one."""
        folder.save(Path(path).expanduser(), self.data, self.model, self._matcher)

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        likes: Iterable[Id] | Id | None = None,
        dislikes: Iterable[Id] | Id | None = None,
        history: History | Source | None = None,
        tastes: Mapping[str, float] | None = None,
        users: Iterable[Id] | None = None,
        visits: Source | None = None,
        exclude: Iterable[Id] | Id | None = None,
        at: datetime | float | None = None,
        reasons: bool | None = None,
        threads: int | None = None,
    ) -> pl.DataFrame:
        """The best `n` items, as rows of `user, item, rank, score`.

        For one person, give any of: a `user`, the ids or titles that they like or dislike, their
        `history` (a file or frame), and `tastes` from 0 to 5 by attribute. With none of these the list is a
        newcomer's. For many, give `users` or a table of `visits`.
        `at` is the moment of the request, by default just after the newest event.

        With `reasons`, the default for one person, rows also have `title`, `match`, `reason` and `newcomer`.
        """
        if users is not None or visits is not None:
            if any(part is not None for part in (user, likes, dislikes, history, tastes)):
                raise MatineeError("Ask for one person (user, likes, history) or for many (users, visits), not both.")
            many: dict[str, Any] = {"exclude": exclude, "at": at, "reasons": bool(reasons), "threads": threads}
            return pl.concat(self.recommend_batches(users, n, visits=visits, **many))
        name, query = self._person(user, likes, dislikes, history, tastes, at)
        with Workers(1):
            picks = self._picks(query, self._length(n), self._allowed(exclude), reasons is not False)
            return self._frames.bare("user", name, picks) if reasons is False else self._explained(name, query, picks)

    def recommend_batches(
        self,
        users: Iterable[Id] | None = None,
        n: int = 10,
        *,
        visits: Source | None = None,
        exclude: Iterable[Id] | Id | None = None,
        at: datetime | float | None = None,
        reasons: bool = False,
        threads: int | None = None,
    ) -> Iterator[pl.DataFrame]:
        """As `recommend` for many, a frame at a time. By default, for every known user."""
        names, indices, moments = self._visits(users, visits, asking.seconds(at))
        n, allowed = self._length(n), self._allowed(exclude)
        size = self.model.batch_size(len(self.data.items))

        def bare(rows: slice) -> Picks:
            return self._picks(self.data.queries(indices[rows], moments[rows]), n, allowed, False)

        def explained(rows: slice) -> pl.DataFrame:
            queries = self.data.queries(indices[rows], moments[rows])
            return self._explained(names[rows], queries, self._picks(queries, n, allowed, True))

        if not len(names):
            yield self.recommend(n=1, reasons=reasons).clear()
        for chunk in batches(len(names), size * max(1, _FRAME_ROWS // (n * size))):
            blocks = batches(chunk.stop, size, chunk.start)
            with Workers(threads) as workers:
                if reasons:
                    frame = pl.concat(workers.map(explained, blocks))
                else:
                    frame = self._frames.bare("user", names[chunk], Picks.stack(workers.map(bare, blocks)))
            yield frame

    def similar(self, item: Id, n: int = 10) -> pl.DataFrame:
        """The `n` items most like an id or title, as rows of `seed, item, rank, score, title`."""
        seeds = np.array([self._titles.find(asking.id_text(item))], np.int32)
        with Workers(1):
            return self._frames.similar(seeds, self._similar(seeds, self._length(n)))

    def similar_batches(self, n: int = 10, *, threads: int | None = None) -> Iterator[pl.DataFrame]:
        """As `similar` for every item, a frame at a time."""
        n, width = self._length(n), len(self.data.items)
        seeds = np.arange(width, dtype=np.int32)
        for chunk in batches(width, max(1, _FRAME_ROWS // n)):
            blocks = batches(chunk.stop, self._popular.batch_size(width), chunk.start)
            with Workers(threads) as workers:
                picks = Picks.stack(workers.map(lambda rows: self._similar(seeds[rows], n), blocks))
            yield self._frames.similar(seeds[chunk], picks)

    def predict(
        self,
        pairs: Source | Iterable[tuple[Id, Id]] | None = None,
        *,
        user: Id | None = None,
        items: Iterable[Id] | Id | None = None,
        likes: Iterable[Id] | Id | None = None,
        dislikes: Iterable[Id] | Id | None = None,
        history: History | Source | None = None,
        tastes: Mapping[str, float] | None = None,
        threads: int | None = None,
    ) -> pl.DataFrame:
        """Predicted stars, as rows of `user, item, rating, match, basis`, in the order asked.

        Give `pairs`: a file or frame of user, item and optionally timestamp, or a list of tuples. Or give
        `items`, as ids or titles, and one person as for `recommend`. `basis` says if the user or the item is new.
        """
        predictions = Predictions(self.data, self.model, self._matcher, threads)
        personal = any(part is not None for part in (user, items, likes, dislikes, history, tastes))
        if personal if pairs is not None else items is None:
            raise MatineeError("Give pairs of user and item, or else items=[...] and one person.")
        if items is None:
            return predictions.for_pairs(pairs)
        frame = predictions.for_person(*self._person(user, likes, dislikes, history, tastes), self._find(items))
        return frame.with_columns(title=self._titles.names.gather(self.data.items.find(frame["item"])))

    def predict_batches(self, *, keep_known: bool = False, threads: int | None = None) -> Iterator[pl.DataFrame]:
        """The completed matrix, a frame at a time. With `keep_known`, real ratings stand and only gaps are filled."""
        return Predictions(self.data, self.model, self._matcher, threads).for_all(keep_known)

    def preferences(
        self,
        user: Id | None = None,
        *,
        likes: Iterable[Id] | Id | None = None,
        dislikes: Iterable[Id] | Id | None = None,
        history: History | Source | None = None,
        tastes: Mapping[str, float] | None = None,
    ) -> pl.DataFrame:
        """The stars that each attribute adds for one person, as rows of `attribute, stars`, highest first."""
        model = self.model if isinstance(self.model, ContentRegression) else self._regression
        with Workers(1):
            found = model.preferences(self._person(user, likes, dislikes, history, tastes)[1])
        frame = pl.DataFrame({"attribute": list(found), "stars": list(found.values())})
        return frame.sort("stars", descending=True, maintain_order=True)

    def embeddings(self, of: Literal["items", "users"] = "items", *, source: str | None = None) -> pl.DataFrame:
        """Rows of `item, vector` or `user, vector`, whose dot product is the score of a pipeline's `source`."""
        return pl.concat(embeddings.export(self.data, self.model, of, source))

    def read_history(self, source: Source, **options: Any) -> History:
        """Match a person's export to this model's items. The result says what matched nothing."""
        history = asking.match_diary(read_diary(source, Options(**options)), self._titles, self.data.feedback)
        if history.unmatched and not len(history.items):
            raise MatineeError(f"Nothing in the history is in the catalogue, such as '{history.unmatched[0]}'.")
        return history

    @cached_property
    def _popular(self) -> Popular:
        return Popular(repeats=self.model.repeats).fit(self.data, Workers(1))

    @cached_property
    def _regression(self) -> ContentRegression:
        return ContentRegression().fit(self.data, Workers(1))

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher.of(self.data, self.model)

    def _person(
        self,
        user: Id | None,
        likes: Iterable[Id] | Id | None,
        dislikes: Iterable[Id] | Id | None,
        history: History | Source | None,
        tastes: Mapping[str, float] | None,
        at: datetime | float | None = None,
    ) -> tuple[pl.Series, Queries]:
        if isinstance(user, Iterable) and not isinstance(user, str):
            raise MatineeError("user takes one id. For several, use users=[...].")
        name = None if user is None else asking.id_text(user)
        index = -1 if name is None else int(self.data.users.find([name])[0])
        query = asking.personal_query(self.data, index, self._additions(likes, dislikes, history), asking.seconds(at))
        if tastes:
            query = replace(query, tastes=asking.stated_tastes(tastes, self.data))
        return pl.Series([name], dtype=pl.String), query

    def _explained(self, users: pl.Series, queries: Queries, picks: Picks) -> pl.DataFrame:
        return self._frames.explained(users, queries, picks, self._matcher.for_picks(self.model, queries, picks))

    def _picks(self, queries: Queries, n: int, allowed: Mask | None, explain: bool) -> Picks:
        picks = self.model.retrieve(queries, n, allowed, explain)
        return picks if picks.full else picks.topped_up(self._popular.retrieve(queries, n, allowed, explain))

    def _similar(self, seeds: Indices, n: int) -> Picks:
        def best(model: Model) -> Picks:
            table = model.similarity(seeds, len(self.data.items))
            table[np.arange(len(seeds)), seeds] = np.nan
            return Picks.best(table, n)

        picks = best(self.model)
        return picks if picks.full else picks.topped_up(best(self._popular))

    def _length(self, n: int) -> int:
        if not isinstance(n, int | np.integer) or n < 1:
            raise MatineeError(f"n must be a whole number from 1 up, not {n!r}.")
        return min(int(n), len(self.data.items))

    def _find(self, items: Iterable[Id] | Id | None) -> list[int]:
        return [self._titles.find(text) for text in asking.id_texts(items)]

    def _allowed(self, exclude: Iterable[Id] | Id | None) -> Mask | None:
        if exclude is None:
            return None
        allowed = np.ones(len(self.data.items), np.bool_)
        allowed[self._find(exclude)] = False
        return allowed

    def _additions(self, likes: Any, dislikes: Any, history: History | Source | None) -> list[History]:
        feedback = self.data.feedback
        stated = ((dislikes, feedback.dislike), (likes, feedback.like))
        additions = [History.of(self._find(items), value) for items, value in stated if items is not None]
        if history is not None:
            additions.insert(0, history if isinstance(history, History) else self.read_history(history))
        return additions

    def _visits(
        self, users: Iterable[Id] | None, visits: Source | None, at: float
    ) -> tuple[pl.Series, Indices, Doubles]:
        if users is not None and visits is not None:
            raise MatineeError("Give users or visits, not both.")
        if visits is not None:
            names, moments = read_visits(visits, Options())
            return names, self.data.users.find(names), np.where(np.isnan(moments), at, moments)
        if users is None:
            return self.users, np.arange(len(self.users), dtype=np.int32), np.full(len(self.users), at)
        names = as_text(users) if isinstance(users, pl.Series) else pl.Series(asking.id_texts(users), dtype=pl.String)
        return names, self.data.users.find(names), np.full(len(names), at)
