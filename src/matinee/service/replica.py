"""One model, brought up to date with the store."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from matinee.recommender import folder
from matinee.recommender.api import load
from matinee.service.store import Change, Numbered, Store

RETRAINED = "retrained"

log = logging.getLogger("matinee")


class Release(NamedTuple):
    """A model that holds every change up to number `through`. `base` is the version that it descends from."""

    version: str
    through: int
    base: str

    def path(self, root: Path) -> Path:
        return root if self.version == self.base else root / RETRAINED / self.version


def releases(root: Path, store: Store) -> tuple[Release, Release | None]:
    """The live one, and the one to roll back to. Training into `root` by hand starts a new line."""
    base = folder.version_of(root)
    for change in store.latest("model"):
        live, previous = (each and Release(**each) for each in (change.content["live"], change.content["previous"]))
        if live.base == base:
            return live, previous
    return Release(base, 0, base), None


def announce(store: Store, live: Release, previous: Release | None) -> None:
    store.append([Change.of("model", {"live": live._asdict(), "previous": previous and previous._asdict()})])


class Replica:
    def __init__(self, root: Path, release: Release) -> None:
        self.release, self.recommender, self.seq = release, load(release.path(root)), release.through

    def apply(self, changes: Sequence[Numbered]) -> None:
        """Changes that were stored together are applied together."""
        for _, run in groupby((change for _, change in changes), lambda change: change[:2]):
            self._apply_or_skip(list(run))
        self.seq = changes[-1][0] if changes else self.seq

    def _apply_or_skip(self, run: list[Change]) -> None:
        """Each was checked before it was stored, but two may clash, or a model trained since may differ.

        No stored row may stop the service.
        """
        try:
            self._apply(run)
        except Exception as error:
            if len(run) == 1:
                log.warning(
                    "A stored change does not fit this model", extra={"cause": f"{run[0].kind}: {type(error).__name__}"}
                )
            for change in run if len(run) > 1 else ():
                self._apply_or_skip([change])

    def _apply(self, run: list[Change]) -> None:
        model, (kind, arrived, *_) = self.recommender, run[0]
        if kind == "event":
            model.live.record([change.event for change in run], arrived)
        elif kind in ("item", "listed"):
            model.add_items([{**change.content, "item": change.item} for change in run], replace=True)
        elif kind == "user":
            model.add_users([{**change.content, "user": change.user} for change in run], replace=True)
        elif kind == "forget":
            for change in run:
                model.live.forget(str(change.user))
        elif kind == "retract":
            for change in run:
                model.live.retract(str(change.user), change.item)
        if kind in ("withdraw", "restore", "item"):
            model.live.withdraw([str(change.item) for change in run], restore=kind != "withdraw")

    def follow(self, store: Store) -> None:
        for page in store.after(self.seq):
            self.apply(page)
