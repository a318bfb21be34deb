"""Long logs with realistic skew, taste clusters and time order, made a run of users at a time."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

DAY, SPAN = 86_400, 2000 * 86_400


class World(NamedTuple):
    """Items stand by cluster, and within one by their debut. `edges` is the running total of their appeal."""

    ids: np.ndarray
    cluster: np.ndarray
    edges: np.ndarray
    bounds: np.ndarray
    quality: np.ndarray

    @classmethod
    def of(cls, items: int, rng: np.random.Generator) -> "World":
        cluster = np.sort(rng.integers(max(50, items // 2000), size=items))
        edges = np.append(0, np.cumsum(rng.permutation(1 / (np.arange(items) + 20.0))))
        bounds = edges[cluster.searchsorted(np.arange(cluster[-1] + 2))]
        return cls(rng.permutation(items), cluster, edges, bounds, rng.normal(0, 0.5, items))

    def catalogue(self) -> pl.DataFrame:
        place = np.arange(len(self.ids))
        table = pl.DataFrame({"item": self.ids, "broad": self.cluster % 20, "fine": self.cluster, "maker": place // 12})
        genres, maker = pl.format("genre{}|style{}", "broad", "fine"), pl.format("maker{}", "maker")
        return table.select("item", title=pl.format("Title {}", "item"), genres=genres, maker=maker)

    def events(self, users: np.ndarray, lengths: np.ndarray, rng: np.random.Generator) -> pl.DataFrame:
        """Each user has four tastes. An event follows on from the last, suits a taste, or is just popular then."""
        who = np.repeat(np.arange(len(users)), lengths)
        count, firsts = len(who), np.repeat(np.cumsum(lengths) - lengths, lengths)
        gaps = np.cumsum(np.where(rng.random(count) < 0.15, rng.exponential(2500 / (lengths[who] + 40) * DAY), 45))
        when = rng.uniform(0, 0.7 * SPAN, len(users))[who] + gaps - gaps[firsts]
        taste = rng.integers(len(self.bounds) - 1, size=(len(users), 4))[who, rng.integers(4, size=count)]
        own = rng.random(count) < 0.65
        cluster = np.where(own, taste, rng.integers(len(self.bounds) - 1, size=count))
        # Half of all choices lie near the moment's place among a cluster's debuts.
        place = np.where(rng.random(count) < 0.5, (when / SPAN + rng.normal(0, 0.1, count)) % 1, rng.random(count))
        draws = self.bounds[cluster] + place * (self.bounds[cluster + 1] - self.bounds[cluster])
        what = self.edges.searchsorted(draws, "right") - 1
        follows = np.flatnonzero((rng.random(count) < 0.15) & (np.arange(count) > firsts))
        what[follows] = what[follows - 1] + rng.geometric(0.5, len(follows))
        what %= len(self.ids)
        stars = 3.2 + 0.6 * own + self.quality[what] + rng.normal(0, 0.4, len(users))[who] + rng.normal(0, 0.7, count)
        log = {"user": users[who], "item": self.ids[what], "rating": np.clip(np.rint(stars), 1, 5).astype(np.int64)}
        log["timestamp"] = 1_400_000_000 + when.astype(np.int64)
        return pl.DataFrame(log).unique(["user", "item"], keep="first", maintain_order=True)


def write(folder: Path, events: int, users: int, items: int, seed: int = 0) -> Path:
    """Writes `items.parquet`, Parquet shards in `log/`, and some users' last five events as `hidden.parquet`."""
    if (folder / "hidden.parquet").exists():
        return folder
    rng = np.random.default_rng(seed)
    world, activity = World.of(items, rng), rng.lognormal(0, 1.1, users)
    (folder / "log").mkdir(parents=True, exist_ok=True)
    world.catalogue().write_parquet(folder / "items.parquet")
    lengths = np.clip(activity / activity.sum() * events, 3, items / 2)
    runs, hidden, spare = np.array_split(np.arange(users), max(4, events // 2_500_000)), [], 1.3
    for number, run in enumerate(runs):
        wanted = events // len(runs)
        while (log := world.events(run, (lengths[run] * spare).astype(np.int64), rng)).height < wanted:
            spare *= 1.1
        log = log.filter(rng.permutation(log.height) < wanted)
        last = (pl.col("item").cum_count(reverse=True).over("user") <= 5) & (pl.len().over("user") >= 10)
        last &= pl.col("user") % max(1, users // 10_000) == 0
        hidden.append(log.filter(last))
        log.filter(~last).sort("timestamp", maintain_order=True).write_parquet(folder / "log" / f"{number:03}.parquet")
    pl.concat(hidden).write_parquet(folder / "hidden.parquet")
    return folder
