"""What one worker holds: the store, the live model, and the lists that are still good."""

from __future__ import annotations

import asyncio
import ctypes
import gc
import logging
import os
import platform
import subprocess
import sys
import threading
import time
from collections import OrderedDict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from pydantic_core import to_json

from matinee.pipeline.shaping import SLOT_SOURCES
from matinee.recommender import home
from matinee.recommender.recommender import Recommender
from matinee.recommender.request import within
from matinee.service import cards, pages, retraining
from matinee.service.batching import Batcher
from matinee.service.cards import Card
from matinee.service.replica import Release, Replica, releases
from matinee.service.store import Change, Numbered, Store
from matinee.workers import Workers

_CACHED_USERS = 20_000
# Other people's events move only the trends in a list, so it may lag them by this many seconds.
_TREND_LAG = 1.0
_TICK = 0.25

log = logging.getLogger("matinee")


class Page(NamedTuple):
    """A list as JSON, but for its request id."""

    head: bytes
    version: str
    trace: str

    @classmethod
    def of(cls, shown: list[Card], n: int, earlier: list[str], version: str, newcomer: bool) -> Page:
        cursor = pages.cursor_after(earlier + [card["item"] for card in shown]) if len(shown) == n else None
        body = {"items": shown, "next": cursor, "newcomer": newcomer, "model_version": version}
        return cls(to_json(body)[:-1], version, cards.trace(shown))

    def json(self) -> bytes:
        return b'%b,"request_id":"%b"}' % (self.head, cards.request_id(self.version, self.trace).encode())


class _Cached(NamedTuple):
    n: int
    page: Page
    seq: int
    made: float


class Engine:
    def __init__(self, root: Path, url: str, retrain_every: float | None = None) -> None:
        self.root, self.store, self._url, self._retrain_every = root, Store(url), url, retrain_every
        self._lock, self._loading = threading.RLock(), threading.Lock()
        self._cache: OrderedDict[str, _Cached] = OrderedDict()
        self._child: subprocess.Popen[bytes] | None = None
        self._started = time.time()
        self.replica = self._loaded(releases(root, self.store)[0])
        _settle()
        self._commits = Batcher(self._commit, 500)
        self._lists = Batcher(self._list_together, 32)

    def _loaded(self, release: Release) -> Replica:
        """Up to date, and with every kernel that a request can need compiled or fetched."""
        replica = Replica(self.root, release)
        replica.follow(self.store)
        model = replica.recommender
        cards.know_sources(
            [*model.model.parts, model.model.name, *SLOT_SOURCES.values(), "popular", "trending", "similar"]
        )
        spare, item = model.untouched(), model.data.items[0]
        spare.add_events([{"user": "warm", "item": item}])
        spare.explain("warm", item)
        request, rules = model.request(None, {"likes": [item], "unseen": [], "diversity": 0.5})
        with Workers(1):
            for row in home.rows(request, model.live.trending()[1], 1, rules):
                cards.cards(request.present, request.query, row.picks, row.reasons)
        request.present.shelf.titles.search(item, 1)
        return replica

    def current(self) -> Replica:
        """The model, with every change that any worker has acknowledged."""
        with self._lock:
            for page in self.store.after(self.replica.seq):
                self.replica.apply(page)
                self._expire(page)
            return self.replica

    def _expire(self, changes: list[Numbered]) -> None:
        for _, change in changes:
            if change.user is not None:
                self._cache.pop(change.user, None)
            elif change.kind == "model":
                threading.Thread(target=self.switch, daemon=True).start()
            elif change.kind != "retrain":
                self._cache.clear()

    def switch(self) -> None:
        """Load the announced model beside the old one, which answers until then, or for good if loading fails."""
        with self._loading:
            try:
                if (release := releases(self.root, self.store)[0]) != self.replica.release:
                    replica = self._loaded(release)
                    with self._lock:
                        replica.follow(self.store)
                        self.replica, self._cache = replica, OrderedDict()
                    log.info("Serving a new model", extra={"model_version": release.version})
                    _settle()
            except Exception:
                log.exception("The announced model could not be loaded")

    async def commit(self, changes: list[Change]) -> None:
        """Returns once they are durable."""
        await self._commits.submit(changes)

    async def _commit(self, batches: list[list[Change]]) -> list[None]:
        await asyncio.to_thread(self.store.append, [change for batch in batches for change in batch])
        return [None] * len(batches)

    async def usual_list(self, user: str, n: int, cached: bool) -> Page:
        """A first page under the model's own rules."""
        if cached:
            seq, found = self.current().seq, self._cache.get(user)
            if found and found.n == n and (found.seq == seq or time.monotonic() - found.made < _TREND_LAG):
                return found.page
        return await self._lists.submit((user, n))

    async def _list_together(self, jobs: list[tuple[str, int]]) -> list[Page]:
        found: dict[tuple[str, int], Page] = {}
        with self._lock, Workers(1):
            replica = self.current()
            for n in {n for _, n in jobs}:
                users = list({user for user, length in jobs if length == n})
                for user, shown in zip(users, _lists(replica.recommender, users, n), strict=True):
                    newcomer = not replica.recommender.live.knows(user)
                    found[user, n] = Page.of(shown, n, [], replica.release.version, newcomer)
                    self._cache[user] = _Cached(n, found[user, n], replica.seq, time.monotonic())
            while len(self._cache) > _CACHED_USERS:
                self._cache.popitem(last=False)
        return [found[job] for job in jobs]

    @property
    def retraining(self) -> bool:
        return (self._child is not None and self._child.poll() is None) or retraining.is_running(self.root)

    def start_retraining(self) -> bool:
        if self.retraining:
            return False
        # The URL may hold a password, which a command line would show to every user of the machine.
        command = [sys.executable, "-m", "matinee", "retrain", "--nice", "--", str(self.root)]
        self._child = subprocess.Popen(
            command, env={**os.environ, "MATINEE_DB": self._url}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        self._started = time.time()
        log.info("Retraining has started")
        return True

    async def keep_up(self) -> None:
        """Follow the store between requests too, and retrain on schedule."""
        while True:
            await asyncio.sleep(_TICK)
            try:
                self.current()
                if self._retrain_every and time.time() > self._started + self._retrain_every:
                    self._started = max([self._started, *(change.arrived for change in self.store.latest("retrain"))])
                    if time.time() > self._started + self._retrain_every:
                        self.start_retraining()
            except Exception as error:
                log.error("The store cannot be followed", extra={"cause": type(error).__name__})
                await asyncio.sleep(1)

    def close(self) -> None:
        if self._child:
            self._child.terminate()
            self._child.wait()
        with self._loading:
            self.store.close()


def _settle() -> None:
    """Free the model before, and spare later collections a long search through all that is loaded."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    if platform.libc_ver()[0] == "glibc":  # It would keep the freed memory, and the process would seem to grow.
        ctypes.CDLL(None).malloc_trim(0)


def moment_for(model: Recommender, user: str | None) -> float:
    """Now, for someone who has been active here. For the others, time stands at the end of the trained log."""
    person = model.live.people.get(user or "")
    return time.time() if person and person.events else np.nan


def _lists(model: Recommender, users: list[str], n: int) -> list[list[Card]]:
    present, found = model.live.now(), {}
    shelf, length = present.shelf, min(n, len(present.shelf.data.items))
    for user in users:
        if model.live.ignored_by(user):  # What sinks is each person's own, so these cannot share a pass.
            request, rules = model.request(user, {"at": moment_for(model, user)})
            found[user] = cards.cards(present, request.query, request.picks(length, rules))[0]
    if plain := [user for user in users if user not in found]:
        moments = np.array([moment_for(model, user) for user in plain])
        queries = model.live.queries(shelf, pl.Series(plain, dtype=pl.String), shelf.data.users.find(plain), moments)
        queries = queries.with_repeats(model.rules.repeats)
        picks = present.lister.lists(queries, length, within(shelf.facets.shape(model.rules), present.available))
        found |= zip(plain, cards.cards(present, queries, picks), strict=True)
    return [found[user] for user in users]
