"""A trained model that speaks in the user's own ids and titles."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, Unpack, cast

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.ids import id_text, id_texts
from matinee.data.reading.formats import Source
from matinee.data.reading.options import Options
from matinee.data.reading.requests import read_visits
from matinee.data.reading.table import as_text
from matinee.data.shards import Spread
from matinee.errors import MatineeError
from matinee.kernels.types import Doubles, Mask
from matinee.models import Model
from matinee.pipeline.rules import Rules
from matinee.pipeline.shaping import Lister
from matinee.pipeline.training import Validation
from matinee.pipeline.two_stage import TwoStage
from matinee.recommender import asking, bulk, embeddings, explanation, folder, journal
from matinee.recommender.asking import History
from matinee.recommender.explanation import Explanation
from matinee.recommender.live import Live, Present
from matinee.recommender.predictions import Predictions
from matinee.recommender.request import Id, Items, Request, Who, read_history, within
from matinee.recommender.runs import Run
from matinee.recommender.shelf import Shelf
from matinee.recommender.updates import Updatable
from matinee.workers import Workers


class Recommender(Updatable):
    """Made by `matinee.train` or `matinee.load`. Any number of threads may use one at once.

    One person is described by a `user` id and any of these keywords: `likes`, `dislikes`, `unseen`, `history`,
    `tastes`, `attributes` and `at`. The other keywords of a list are those of `Rules`, which may also come
    together as `rules`, from a mapping or a TOML file. They are laid over the model's own `rules`.
    """

    def __init__(self, data: Dataset, model: Model, rules: Rules | None = None) -> None:
        self.data, self.model, self.rules = data, model, rules or Rules()
        self.live = Live(Shelf(data, model))

    @classmethod
    def restored(cls, saved: folder.Saved) -> Recommender:
        recommender = cls(saved.data, saved.model, saved.rules)
        vars(recommender.live.trained).update(saved.kept)
        journal.replay(saved.since, recommender.live)
        return recommender

    def untouched(self) -> Recommender:
        """The same trained model, without what has happened since and without the rules."""
        return self.restored(folder.Saved(self.data, self.model, self.live.trained.kept, Rules(), {}))

    def _saved(self) -> folder.Saved:
        return folder.Saved(self.data, self.model, self.live.trained.kept, self.rules, journal.tables_of(self.live))

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process gets what a folder would hold."""
        return _unpacked, (folder.pack(self._saved()),)

    def __repr__(self) -> str:
        return f"Recommender({self.model.name}, {self.data!r})"

    @property
    def users(self) -> pl.Series:
        """The id of every known user."""
        live, names = self.live, self.data.users.names.alias("user")
        added = [user for user in list(live.people) if user not in self.data.users or user in live.forgotten]
        names = names.filter(~names.is_in(list(live.forgotten))) if live.forgotten else names
        return pl.concat([names, pl.Series("user", added, pl.String)]) if added else names

    @property
    def items(self) -> pl.Series:
        """The id of every known item."""
        return self.live.now().shelf.data.items.names.alias("item")

    @property
    def validation(self) -> Validation | None:
        """A pipeline's quality on held-out visits, and what each source contributed."""
        return self.model.validation if isinstance(self.model, TwoStage) else None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model folder, or replace the model in one."""
        folder.save(Path(path).expanduser(), self._saved())

    def recommend(
        self,
        user: Id | None = None,
        n: int = 10,
        *,
        users: Iterable[Id] | None = None,
        visits: Source | None = None,
        reasons: bool | None = None,
        threads: int | None = None,
        **keywords: Any,
    ) -> pl.DataFrame:
        """The best `n` items, as rows of `user, item, rank, score`.

        For one person, who is a newcomer if nothing is said of them, or for many `users` or a table of `visits`.
        With `reasons`, the default for one person, rows also have `title`, `match`, `reason` and `newcomer`.
        """
        if users is not None or visits is not None:
            if user is not None or any(keywords.get(key) is not None for key in Who.__annotations__ if key != "at"):
                raise MatineeError("Ask for one person (user, likes, history) or for many (users, visits), not both.")
            many = {key: value for key, value in keywords.items() if value is not None}
            return pl.concat(
                self.recommend_batches(users, n, visits=visits, reasons=bool(reasons), threads=threads, **many)
            )
        request, rules = self.request(user, keywords)
        with Workers(1):
            picks = request.picks(self._length(n), rules)
            if reasons is False:
                return request.present.shelf.frames.bare("user", request.names, picks)
            return bulk.explained(self.live, request.present, [request.user], request.query, picks)

    def recommend_batches(
        self,
        users: Iterable[Id] | None = None,
        n: int = 10,
        *,
        visits: Source | None = None,
        at: asking.Moment = None,
        reasons: bool = False,
        threads: int | None = None,
        cluster: Spread | None = None,
        **rules: Any,
    ) -> Iterator[pl.DataFrame]:
        """As `recommend` for many, a frame at a time. By default, for every known user."""
        names, moments = self._visits(users, visits, asking.seconds(at))
        if not len(names):
            return iter([self.recommend(n=1, reasons=reasons).clear()])
        return bulk.lists(Run(self, threads, cluster), names, moments, self._length(n), self._rules(rules), reasons)

    def trending(self, user: Id | None = None, n: int = 10, **keywords: Any) -> pl.DataFrame:
        """As `recommend` for one person, but of what is liked most just now."""
        trending = self.live.trending()[1]
        request, rules = self.request(user, keywords)
        with Workers(1):
            lister = Lister(trending, request.present.shelf.popular)
            picks = lister.lists(request.query, self._length(n), request.shape(rules)._replace(aims=None))
            notes = lister.reasons(request.query, picks).appeals
            return bulk.explained(
                self.live, request.present, [request.user], request.query, picks._replace(notes=notes)
            )

    def similar(self, item: Id, n: int = 10, **rules: Any) -> pl.DataFrame:
        """The `n` items most like an id or title, as rows of `seed, item, rank, score, title`."""
        present = self.live.now()
        seeds = np.array([present.shelf.titles.find(id_text(item))], np.int32)
        with Workers(1):
            picks = bulk.similar(present, seeds, self._length(n), self._allowed(present, rules))
        return present.shelf.frames.similar(seeds, picks)

    def similar_batches(
        self, n: int = 10, *, threads: int | None = None, cluster: Spread | None = None, **rules: Any
    ) -> Iterator[pl.DataFrame]:
        """As `similar` for every item, a frame at a time."""
        present = self.live.now()
        run, allowed = Run(self, threads, cluster), self._allowed(present, rules)
        return bulk.similar_lists(run, len(present.shelf.data.items), self._length(n), allowed)

    def explain(self, user: Id | None, item: Id, n: int = 10, **keywords: Any) -> Explanation:
        """Why an id or title is, or is not, in the list that `recommend` gives for the same arguments."""
        request, rules = self.request(user, keywords)
        with Workers(1):
            return explanation.explain(
                request, request.present.shelf.titles.find(id_text(item)), self._length(n), rules
            )

    def questions(self, user: Id | None = None, n: int = 1, **keywords: Any) -> pl.DataFrame:
        """The titles to ask about next, as rows of `item, title`, given the `likes`, `dislikes` and `unseen` so far."""
        request, rules = self.request(user, keywords)
        shelf, unseen = request.present.shelf, np.empty(0, np.int32) if request.unseen is None else request.unseen
        allowed = within(shelf.facets.shape(rules), request.present.available).allowed
        with Workers(1):
            items = shelf.panel.questions(request.query, unseen, self._length(n), allowed)
        return pl.DataFrame({"item": shelf.data.items.names[items], "title": shelf.titles.names[items]})

    def predict(
        self,
        pairs: Source | Iterable[tuple[Id, Id]] | None = None,
        *,
        user: Id | None = None,
        items: Items = None,
        threads: int | None = None,
        cluster: Spread | None = None,
        **who: Unpack[Who],
    ) -> pl.DataFrame:
        """Predicted stars, as rows of `user, item, rating, match, basis`, in the order asked.

        Give `pairs`: a file or frame of user, item and optionally timestamp, or a list of tuples. Or give
        `items`, as ids or titles, and one person. `basis` says if the user or the item is new.
        """
        personal = any(part is not None for part in (user, items, *who.values()))
        if personal if pairs is not None else items is None:
            raise MatineeError("Give pairs of user and item, or else items=[...] and one person.")
        predictions = Predictions(self.live, threads)
        if items is None:
            return predictions.for_pairs(Run(self, threads, cluster), pairs)
        request = Request.of(self.live, user, who)
        titles = request.present.shelf.titles
        found = titles.find_all(items)
        return predictions.for_person(request.names, request.query, found).with_columns(
            title=titles.names.gather(found)
        )

    def predict_batches(
        self, *, keep_known: bool = False, threads: int | None = None, cluster: Spread | None = None
    ) -> Iterator[pl.DataFrame]:
        """The completed matrix, a frame at a time. With `keep_known`, real ratings stand and only gaps are filled."""
        return Predictions(self.live, threads).for_all(Run(self, threads, cluster), self.users, keep_known)

    def preferences(self, user: Id | None = None, **who: Unpack[Who]) -> pl.DataFrame:
        """The stars that each attribute adds for one person, as rows of `attribute, stars`, highest first."""
        request = Request.of(self.live, user, who)
        with Workers(1):
            found = request.present.shelf.regression.preferences(request.query)
        frame = pl.DataFrame({"attribute": list(found), "stars": list(found.values())})
        return frame.sort("stars", descending=True, maintain_order=True)

    def embeddings(self, of: Literal["items", "users"] = "items", *, source: str | None = None) -> pl.DataFrame:
        """Rows of `item, vector` or `user, vector`, whose dot product is the score of a pipeline's `source`."""
        return pl.concat(embeddings.export(self.live, self.users, of, source))

    def read_history(self, source: Source, **options: Any) -> History:
        """Match a person's export to this model's items. The result says what matched nothing."""
        return read_history(self.live.now().shelf, source, Options(**options))

    def request(self, user: Id | None, keywords: dict[str, Any]) -> tuple[Request, Rules]:
        """A list's keywords, sorted into the person and the rules."""
        if singular := [key for key in keywords if f"{key}s" in Who.__annotations__]:
            raise MatineeError(f"There is no keyword '{singular[0]}'. Did you mean '{singular[0]}s'?")
        who = {key: value for key, value in keywords.items() if key in Who.__annotations__}
        rules = self._rules({key: value for key, value in keywords.items() if key not in who})
        return Request.of(self.live, user, cast("Who", who), rules.repeats), rules

    def _rules(self, given: dict[str, Any]) -> Rules:
        return self.rules.overlaid(given.pop("rules", None), **given)

    def _allowed(self, present: Present, rules: dict[str, Any]) -> Mask | None:
        return within(present.shelf.facets.shape(self._rules(rules)), present.available).allowed

    def _length(self, n: int) -> int:
        if not isinstance(n, int | np.integer) or n < 1:
            raise MatineeError(f"n must be a whole number from 1 up, not {n!r}.")
        return min(int(n), len(self.live.now().shelf.data.items))

    def _visits(self, users: Iterable[Id] | None, visits: Source | None, at: float) -> tuple[pl.Series, Doubles]:
        if users is not None and visits is not None:
            raise MatineeError("Give users or visits, not both.")
        if visits is not None:
            names, moments = read_visits(visits, Options())
            return names, np.where(np.isnan(moments), at, moments)
        users = self.users if users is None else users
        names = as_text(users) if isinstance(users, pl.Series) else pl.Series(id_texts(users), dtype=pl.String)
        return names, np.full(len(names), at)


def _unpacked(packed: folder.Packed) -> Recommender:
    return Recommender.restored(folder.unpack(packed))
