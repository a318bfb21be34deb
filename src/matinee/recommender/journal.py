"""What has happened since training, as tables to save, and as data for the next training."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

import numpy as np
import polars as pl

from matinee import memory
from matinee.data.dataset import Dataset
from matinee.data.events import Events
from matinee.data.ids import Ids
from matinee.data.reading.additions import Event
from matinee.recommender.live import Live

_EVENTS = {"user": str, "item": str, "rating": float, "type": str, "timestamp": float, "arrived": float}


def tables_of(live: Live) -> dict[str, pl.DataFrame]:
    tables = {
        "added": pl.DataFrame([(*event, arrived) for event, arrived in list(live.log.values())], _EVENTS, orient="row"),
        "listed": live.items,
        "described": live.attributes,
        "withdrawn": pl.DataFrame({"id": sorted(live.withdrawn)}),
        "forgotten": pl.DataFrame({"id": sorted(live.forgotten)}),
    }
    return {name: table for name, table in tables.items() if table.height}


def replay(tables: dict[str, pl.DataFrame], live: Live) -> None:
    for user in tables["forgotten"]["id"] if "forgotten" in tables else ():
        live.forget(user)
    if "listed" in tables:
        live.list_items(tables["listed"])
    if "described" in tables:
        live.describe_users(tables["described"])
    if "withdrawn" in tables:
        live.withdraw(tables["withdrawn"]["id"])
    for arrived, rows in groupby(tables["added"].iter_rows() if "added" in tables else (), lambda row: row[-1]):
        live.record([Event(*row[:-1]) for row in rows], arrived)


def whole_log(live: Live) -> Dataset:
    """The trained data with everything since, and with nothing of the forgotten users."""
    data = live.now().shelf.data
    memory.require("Joining the log and the new events", {"train afresh on fewer events": 50 * data.size})
    old, people = data.events, {user: person.events for user, person in live.people.items() if person.events}
    added = pl.DataFrame(
        [(user, *event) for user, events in people.items() for event in events],
        {"user": str, "item": str, "value": pl.Float32, "time": float},
        orient="row",
    )
    staying = ~data.users.names.is_in(list(live.forgotten))
    users, items = (
        Ids.collect(data.users.names.filter(staying), added["user"], live.attributes["id"]),
        Ids.collect(data.items.names, added["item"]),
    )
    kept = staying.to_numpy()[old.rows]
    events = Events.group(
        np.concatenate([users.find(data.users.names)[old.rows[kept]], users.find(added["user"])]),
        np.concatenate([items.find(data.items.names)[old.items[kept]], items.find(added["item"])]),
        np.concatenate([old.values[kept], added["value"].to_numpy()]),
        # A log without times stays one: two eras, of which one is a single instant, would teach nothing true.
        np.concatenate([old.times[kept], added["time"].to_numpy() * (data.timed or not kept.any() or data.newest > 0)]),
        (len(users), len(items)),
        data.feedback,
    )
    sides = (_rows_for(items, data.catalogue.with_columns(id=data.items.names)), _rows_for(users, people_of(live)))
    return replace(data, users=users, items=items, events=events, catalogue=sides[0], people=sides[1])


def people_of(live: Live) -> pl.DataFrame:
    """The user table as it now stands, with a column `id`."""
    data = live.trained.data
    trained = data.people.with_columns(id=data.users.names).filter(~pl.col("id").is_in(list(live.forgotten)))
    return pl.concat([trained, live.attributes], how="diagonal_relaxed").unique("id", keep="last")


def completed(rows: pl.DataFrame, known: pl.DataFrame) -> pl.DataFrame:
    """The rows, with the columns that they lack taken from the `known` ones of the same `id`."""
    lacking = known.select("id", pl.exclude(rows.columns))
    return rows.join(lacking, on="id", how="left", maintain_order="left")


def _rows_for(ids: Ids, table: pl.DataFrame) -> pl.DataFrame:
    return completed(ids.names.to_frame("id"), table).drop("id")
