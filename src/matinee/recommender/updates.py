"""Telling a trained model what has happened since."""

from __future__ import annotations

import time
from typing import Any

import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.ids import id_text, id_texts
from matinee.data.reading import additions
from matinee.data.reading.formats import Source
from matinee.data.reading.options import Options
from matinee.recommender import journal
from matinee.recommender.live import Live
from matinee.recommender.request import Id, Items


class Updatable:
    """Each change shapes the very next list, and is kept by `save`. Rows may be a file, a frame or mappings."""

    live: Live

    def add_events(self, events: Source, **options: Any) -> None:
        """Rows of `user, item` and optionally `rating`, `type` and `timestamp`, which is now by default."""
        self.live.record(additions.read_events(events, self.live.trained.data, Options(**options)), time.time())

    def add_items(self, items: Source, *, replace: bool = False, **options: Any) -> pl.DataFrame:
        """Rows like the catalogue's. Unless they `replace` it, a known item keeps the columns that they lack.

        Returns the rows as they now stand.
        """
        rows = self.read_items(items, replace=replace, **options)
        self.live.list_items(rows)
        return rows

    def read_items(self, items: Source, *, replace: bool = False, **options: Any) -> pl.DataFrame:
        """What `add_items` would return, without a change."""
        data = self.live.now().shelf.data
        rows = additions.read_rows(items, "item", data, Options(**options))
        return rows if replace else journal.completed(rows, data.catalogue.with_columns(id=data.items.names))

    def add_users(self, users: Source, *, replace: bool = False, **options: Any) -> pl.DataFrame:
        """As `add_items`, for the user table."""
        live = self.live
        rows = additions.read_rows(users, "user", live.trained.data, Options(**options), live.attributes)
        rows = rows if replace else journal.completed(rows, journal.people_of(live))
        live.describe_users(rows)
        return rows

    def withdraw(self, items: Items) -> dict[str, str]:
        """Keep these ids or whole titles out of every list. They still count in histories. Returns titles by id."""
        named = self._named(items)
        self.live.withdraw(named)
        return named

    def restore(self, items: Items) -> dict[str, str]:
        """Undo `withdraw`."""
        named = self._named(items)
        self.live.withdraw(named, restore=True)
        return named

    def forget(self, user: Id) -> None:
        """Treat a user as a stranger from now on, and leave them out of `current_data`."""
        self.live.forget(id_text(user))

    def current_data(self) -> Dataset:
        """The training data with everything added since, to train the next model on."""
        return journal.whole_log(self.live)

    def _named(self, items: Items) -> dict[str, str]:
        shelf = self.live.now().shelf
        found = (shelf.titles.find(text, guess=False) for text in id_texts(items))
        return {shelf.data.items[item]: shelf.titles.names[item] for item in found}
