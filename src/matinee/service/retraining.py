"""Training the next model from the live one's data and the store. It runs in a process of its own."""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from filelock import FileLock, Timeout

from matinee.data.ids import Ids
from matinee.data.reading.additions import event_value
from matinee.errors import MatineeError
from matinee.kernels.sparse import Sparse, offsets
from matinee.recommender import api
from matinee.recommender.recommender import Recommender
from matinee.service.replica import RETRAINED, Release, Replica, announce, releases
from matinee.service.store import Change, Numbered, Store
from matinee.validation.measures import ndcg
from matinee.validation.statistics import Bootstrap
from matinee.workers import Progress

_HELD_OUT_SHARE, _MOST_HELD_OUT, _LEAST_USERS = 0.2, 50_000, 30
# Clearly worse is lower by this share, and by more than chance.
_WORSE = 0.05


@contextmanager
def _alone(root: Path) -> Iterator[None]:
    (root / RETRAINED).mkdir(exist_ok=True)
    try:
        lock = FileLock(root / RETRAINED / ".lock").acquire(timeout=0.5)
    except Timeout:
        raise MatineeError("Another retraining or rollback of this model is running. Wait for it to end.") from None
    with lock:
        yield


def is_running(root: Path) -> bool:
    path = root / RETRAINED / ".lock"
    try:
        if path.exists():
            FileLock(path).acquire(timeout=0).lock.release()
    except OSError as error:  # On a folder that is read-only here, nobody can tell.
        return isinstance(error, Timeout)
    return False


def retrain(root: Path, store: Store, threads: int | None = None, progress: Progress | None = None) -> str:
    """Returns what became of the new model. Nothing that a service uses changes until that is saved whole."""
    with _alone(root):
        store.append([Change.of("retrain", {"outcome": "started"})])
        try:
            outcome, message = _retrain(root, store, releases(root, store)[0], threads, progress)
        except Exception as error:
            store.append([Change.of("retrain", {"outcome": "failed", "message": str(error) or type(error).__name__})])
            raise
        store.append([Change.of("retrain", {"outcome": outcome, "message": message})])
        _sweep(root, {release.version for release in releases(root, store) if release})
    return message


def _retrain(
    root: Path, store: Store, live: Release, threads: int | None, progress: Progress | None
) -> tuple[str, str]:
    replica = Replica(root, live)
    old, changes = replica.recommender, [change for page in store.after(live.through) for change in page]
    if all(change.kind in ("model", "retrain") for _, change in changes):
        return "unchanged", "Nothing has happened since the live model was trained, so it stays."

    successor = partial(api.retrain, old, threads=threads, progress=progress)
    cut = len(changes) - min(int(len(changes) * _HELD_OUT_SHARE), _MOST_HELD_OUT)
    replica.apply(changes[:cut])
    verdict, wanted = "There were too few new events to compare it with the old one.", _liked(changes[cut:], old)
    if len(wanted) >= _LEAST_USERS:
        before, after = _quality(old, wanted), _quality(successor(), wanted)
        verdict = f"On the newest events its NDCG@10 is {after.mean():.3f}, against the old one's {before.mean():.3f}."
        doubt = Bootstrap(np.arange(len(wanted), dtype=np.int32), 0).p_value(after, before)
        if after.mean() < (1 - _WORSE) * before.mean() and doubt < 0.05:
            return "rejected", f"The new model was rejected. {verdict}"
    replica.apply(changes[cut:])
    release = Release(secrets.token_hex(4), replica.seq, live.base)
    successor().save(release.path(root))
    announce(store, release, live)
    return "released", f"Model {release.version} is live. {verdict}"


def _liked(changes: list[Numbered], model: Recommender) -> dict[str, set[str]]:
    wanted: dict[str, set[str]] = {}
    scale = model.data.feedback
    for event in (change.event for _, change in changes if change.kind == "event"):
        try:
            value = event_value(event, model.data)
        except MatineeError:
            continue
        if value is not None and not value < (scale.pivot if scale.rated else 0):
            wanted.setdefault(event.user, set()).add(event.item)
    return wanted


def _quality(model: Recommender, wanted: dict[str, set[str]]) -> np.ndarray:
    """NDCG@10 for each user."""
    picks, items = (
        model.recommend(users=list(wanted)),
        Ids.collect(model.items, pl.Series(list(set().union(*wanted.values())))),
    )
    lists = np.full((len(wanted), 10), -1, np.int32)
    lists[Ids(pl.Series(list(wanted))).find(picks["user"]), picks["rank"] - 1] = items.find(picks["item"])
    liked = items.find([item for own in wanted.values() for item in own])
    starts = offsets(np.array([len(own) for own in wanted.values()]))
    return ndcg(lists, Sparse(starts, liked, np.ones(len(liked), np.float32), len(items)))


def roll_back(root: Path, store: Store) -> Release:
    """The previous model catches up on every change since it was trained, deleted users included."""
    with _alone(root):
        previous = releases(root, store)[1]
        if previous is None:
            raise MatineeError("There is no earlier model to roll back to.")
        announce(store, previous, None)
    return previous


def _sweep(root: Path, kept: set[str]) -> None:
    for path in (root / RETRAINED).iterdir():
        if path.is_dir() and path.name not in kept:
            shutil.rmtree(path)
