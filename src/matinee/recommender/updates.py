"""Telling a trained model what has happened since."""

from __future__ import annotations

import time
from typing import Any

from matinee.data.dataset import Dataset
from matinee.data.ids import id_text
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

    def add_items(self, items: Source, **options: Any) -> None:
        """Rows like the catalogue's. A known id has its row replaced, and is no longer withdrawn."""
        self.live.list_items(additions.read_rows(items, "item", self.live.now().shelf.data, Options(**options)))

    def add_users(self, users: Source, **options: Any) -> None:
        """Rows like the user table's."""
        live = self.live
        live.describe_users(additions.read_rows(users, "user", live.trained.data, Options(**options), live.attributes))

    def withdraw(self, items: Items) -> None:
        """Keep these ids or titles out of every list. They still count in histories."""
        self.live.withdraw(self._ids(items))

    def restore(self, items: Items) -> None:
        """Undo `withdraw`."""
        self.live.withdraw(self._ids(items), restore=True)

    def forget(self, user: Id) -> None:
        """Treat a user as a stranger from now on, and leave them out of `current_data`."""
        self.live.forget(id_text(user))

    def current_data(self) -> Dataset:
        """The training data with everything added since, to train the next model on."""
        return journal.whole_log(self.live)

    def _ids(self, items: Items) -> list[str]:
        shelf = self.live.now().shelf
        return [shelf.data.items[item] for item in shelf.titles.find_all(items)]
