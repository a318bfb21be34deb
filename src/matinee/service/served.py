"""A folder that has been served, as its service has it: the live model, and every change in the store."""

from __future__ import annotations

import os
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from matinee.recommender.api import load
from matinee.recommender.recommender import Recommender

if TYPE_CHECKING:
    from matinee.service.store import Change

STORE_FILE = "events.db"


def store_of(folder: Path, db: str | None = None) -> str | None:
    """The store that `serve` would follow, unless it would begin a new one."""
    own = folder.resolve() / STORE_FILE
    return db or os.environ.get("MATINEE_DB") or (str(own) if own.exists() else None)


def load_served(path: str | os.PathLike[str], db: str | None = None) -> Recommender:
    """As `load`, with what the service has stored and retrained. The store is `db`, `MATINEE_DB`, or the folder's."""
    folder = Path(path).expanduser()
    if (url := store_of(folder, db)) is None:
        return load(folder)
    from matinee.service.replica import Replica, releases
    from matinee.service.store import Store

    with closing(Store(url)) as store:
        replica = Replica(folder, releases(folder, store)[0])
        replica.follow(store)
    return replica.recommender


def publish(url: str, changes: list[Change]) -> None:
    from matinee.service.store import Store

    with closing(Store(url)) as store:
        store.append(changes)
