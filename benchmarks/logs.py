"""The logs that the benchmarks run on, and their hold-outs."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import matinee

FOLDERS = {
    "ml-1m": "ml-1m",
    "ml-100k": "ml-100k",
    "ml-small": "ml-latest-small",
    "tweets": "movietweetings-100k",
    "lastfm": "hetrec2011-lastfm-2k",
}


def generated(events: int, users: int, items: int, seed: int = 0) -> pl.DataFrame:
    """About `events` distinct pairs, with long-tailed users and items, 50 taste clusters and times."""
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(0, 1, users)
    who = np.repeat(np.arange(users), np.maximum(5, activity / activity.sum() * events * 1.4).astype(int))
    appeal = rng.permutation(1 / (np.arange(items) + 20.0))
    cluster = np.sort(rng.integers(50, size=items))
    edges = np.concatenate([[0], np.cumsum(appeal)])
    bounds = edges[np.searchsorted(cluster, np.arange(51))]
    taste = rng.integers(50, size=(users, 4))[who, rng.integers(4, size=len(who))]
    own = rng.random(len(who)) < 0.6
    draws = rng.uniform(np.where(own, bounds[taste], 0), np.where(own, bounds[taste + 1], edges[-1]))
    what = np.minimum(np.searchsorted(edges, draws, side="right") - 1, items - 1)
    when = 1_500_000_000 + rng.integers(10**8, size=users)[who] + rng.integers(10**7, size=len(who))
    log = pl.DataFrame({"user": who, "item": rng.permutation(items)[what], "timestamp": when})
    log = log.unique(["user", "item"], keep="first", maintain_order=True)
    return log.sample(min(events, log.height), seed=seed).sort("timestamp", "user", "item")


def side_tables(data: matinee.Dataset) -> dict[str, pl.DataFrame]:
    """A data set's catalogue and user table, as `matinee.read` takes them."""
    sides = {"items": (data.items, data.catalogue), "users": (data.users, data.people)}
    return {key: table.with_columns(id=ids.names) for key, (ids, table) in sides.items() if table.width}


def as_frame(data: matinee.Dataset) -> pl.DataFrame:
    events = data.histories
    columns = {"user": data.users.names.gather(events.rows), "item": data.items.names.gather(events.items)}
    if data.feedback.kind != "events":
        columns["rating" if data.feedback.rated else "plays"] = events.values
    if data.timed:
        columns["timestamp"] = events.times
    return pl.DataFrame({**columns, "liked": events.liked})


def public(folder: Path, name: str) -> matinee.Dataset:
    return matinee.read(folder / FOLDERS[name])


@dataclass
class Split:
    train: pl.DataFrame
    wanted: pl.DataFrame
    visits: pl.DataFrame

    def ndcg(self, picks: pl.DataFrame) -> float:
        """NDCG@10 over every user who wants something."""
        found = self.wanted.join(picks.filter(pl.col("rank") <= 10), on=["user", "item"], how="left")
        users = found.group_by("user").agg(gain=(1 / (pl.col("rank") + 1).log(2)).sum(), wanted=pl.len())
        ideal = np.cumsum(1 / np.log2(np.arange(2, 12)))[np.minimum(users["wanted"].to_numpy(), 10) - 1]
        return float((users["gain"].to_numpy() / ideal).mean())


def split(log: pl.DataFrame, protocol: str, seed: int = 0) -> Split:
    """`next` hides the last five events of users with ten or more; `cut` the last tenth; `last` each one's last."""
    if protocol == "last":
        log, last = log.drop("rating", "liked"), pl.col("user").is_last_distinct()
        return Split(log.filter(~last), log.filter(last)["user", "item"], log.filter(last)["user", "timestamp"])
    log = log[np.random.default_rng(seed).permutation(log.height)]
    when = [name for name in log.columns if name == "timestamp"]
    log = log.sort(when, maintain_order=True) if when else log
    if protocol == "cut":
        hidden = pl.col("timestamp") > pl.col("timestamp").quantile(0.9, "lower")
    else:
        hidden = (pl.len().over("user") >= 10) & (pl.col("item").cum_count(reverse=True).over("user") <= 5)
    first_five = log.filter(hidden).filter(pl.col("item").cum_count().over("user") <= 5)
    wanted = first_five.filter("liked").select("user", "item")
    visits = first_five.filter(pl.col("user").is_first_distinct()).join(wanted, on="user", how="semi")
    return Split(log.filter(~hidden).drop("liked"), wanted, visits.select("user", *when))


def public_split(folder: Path, name: str, protocol: str) -> tuple[Split, matinee.Dataset]:
    whole = public(folder, name)
    parts = split(as_frame(whole), protocol)
    return parts, matinee.read(parts.train, **side_tables(whole))


def new_films(folder: Path) -> tuple[Split, matinee.Dataset, pl.Series]:
    """MovieLens 1M with cast and plots, without the ratings of a random tenth of the films. Their likes are wanted."""
    whole = matinee.read(folder / FOLDERS["ml-1m"], items=next((folder / "ml-1m-details").glob("*.csv*")))
    log, new = as_frame(whole), whole.items.names.sample(fraction=0.1, seed=0)
    hidden = pl.col("item").is_in(new.implode())
    wanted = log.filter(hidden, "liked")["user", "item"]
    parts = Split(log.filter(~hidden).drop("liked"), wanted, wanted.select("user").unique(maintain_order=True))
    return parts, matinee.read(parts.train, **side_tables(whole)), new
