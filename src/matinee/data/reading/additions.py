"""Events, items and users that arrive after training. They are read on the model's terms, with nothing guessed."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.data.ids import id_text
from matinee.data.reading import attributes, names, roles
from matinee.data.reading.cells import optional_numbers, read_ids
from matinee.data.reading.formats import Source, open_table
from matinee.data.reading.options import Options
from matinee.data.reading.signals import event_weight, holds_event_types
from matinee.data.reading.table import Table, shown
from matinee.data.reading.times import read_times
from matinee.errors import MatineeError


class Event(NamedTuple):
    """As it was given. `rating` is on the log's scale, whether that is stars or an amount."""

    user: str
    item: str
    rating: float | None = None
    type: str | None = None
    timestamp: float | None = None


def open_rows(source: Source, options: Options) -> Table:
    """As `open_table`, also for one mapping or a list of them."""
    rows = [source] if isinstance(source, Mapping) else source
    if isinstance(rows, list | tuple):
        if not all(isinstance(row, Mapping) for row in rows):
            raise MatineeError("A list must hold a mapping for each row, such as {'user': 1, 'item': 2}.")
        keys = dict.fromkeys(key for row in rows for key in row)
        rows = pl.DataFrame([_column(str(key), [row.get(key) for row in rows]) for key in keys])
    return open_table(rows, options)


def _column(name: str, cells: list[Any]) -> pl.Series:
    if any(isinstance(cell, list | tuple) for cell in cells):
        return pl.Series(name, list(map(attributes.entries, cells)), pl.List(pl.String))
    return pl.Series(name, [None if cell is None else id_text(cell) for cell in cells], pl.String)


def read_events(source: Source, data: Dataset, options: Options) -> list[Event]:
    table = open_rows(source, options)
    if table.ignored.all():
        return []
    table.options = options = _as_trained(table, data)
    user, item = roles.require(table, "user", 0), roles.require(table, "item", 1)
    time = roles.find_time(table, (user, item))
    free = [] if table.headed else [column for column in table.frame.columns if column not in (user, item, time)]
    values = [*filter(None, (roles.given(table, role) for role in ("rating", "amount"))), *free]
    kind = roles.given(table, "type") or next(iter(table.named(names.TYPE)), None)
    # Beside event types that the model counts by, a quantity is as unused as it was in training.
    by_type = kind and (options.type_col or "type" in data.origin.columns.values())
    usual = () if by_type else (names.RATING, names.AMOUNT, names.NUMBER)
    value = next(iter(values + [column for wanted in usual for column in table.named(wanted)]), None)
    if value and holds_event_types(table, value):
        value, kind = None, value
    if data.feedback.rated and not (value or kind or options.rating_col):
        _check_unused(table, data, (user, item, time))
    columns = {"user": read_ids(table, user).series(), "item": read_ids(table, item).series()}
    if value:
        columns["rating"] = optional_numbers(table, value)
    if kind:
        columns["type"] = table.text(kind)
    if time:
        columns["timestamp"] = pl.Series(read_times(table, time, optional=True), nan_to_null=True)
    events = [Event(**row) for row in pl.DataFrame(columns).iter_rows(named=True)]
    faults = [_fault(event, data) for event in events]
    table.reject(np.array(faults, np.bool_), faults.__getitem__)
    return list(compress(events, ~table.ignored))


def _as_trained(table: Table, data: Dataset) -> Options:
    """A column keeps the role that one of its name had in the training log, unless the user says otherwise."""
    options, known = table.options, {}
    taken = {key for key, value in options if value is not None}
    taken |= {"rating_col", "amount_col"} if options.rating_col or options.amount_col else set()
    for name, role in data.origin.columns.items() if table.headed else ():
        key = "amount_col" if role == "value" else f"{role}_col"
        column = None if name.isdecimal() else table.column(name)
        if key in Options.model_fields.keys() - taken and column and column not in options.named_columns:
            known[key] = column
    return options.using(**known)


def _check_unused(table: Table, data: Dataset, used: tuple[str | None, ...]) -> None:
    """Stars under an unknown name would be lost, and each of those events would count as a like."""
    unused = [name for name, kind in table.frame.schema.items() if name not in (*used, "id") and not kind.is_nested()]
    for name in unused:
        cells = table.text(name).drop_nulls().str.replace(",", ".").cast(pl.Float64, strict=False)
        if len(cells) and cells.is_between(data.feedback.low, data.feedback.high).fill_null(False).all():
            raise table.error(f"{table.label(name)} may be the rating. Give --rating-col that name, or 'none'.")


def _fault(event: Event, data: Dataset) -> str:
    try:
        event_value(event, data)
    except MatineeError as error:
        return str(error).rstrip(".")
    return ""


def event_value(event: Event, data: Dataset) -> float | None:
    """What an event counts for: None for nothing, and NaN for a plain look at an item in a log of ratings."""
    feedback = data.feedback
    if event.rating is not None:
        low, high = (feedback.low, feedback.high) if feedback.rated else (0, 1e30)
        if not low <= event.rating <= high:
            raise MatineeError(f"The rating {event.rating:g} does not fit: the model has {feedback.describe()}.")
        return event.rating if feedback.rated or event.rating else None
    weight = 1.0 if event.type is None else event_weight(event.type, data.origin.weights)
    if weight is None:
        raise MatineeError(f"{shown(event.type)} is no known event type. Use one such as view, like or dislike.")
    if not weight:
        return None
    if feedback.rated:
        return feedback.dislike if weight < 0 else feedback.like if weight >= 5 else np.nan
    typed = "type" in data.origin.columns.values()
    return weight if typed else feedback.pivot * (1 if weight > 0 else -1e6)


def read_rows(
    source: Source, role: str, data: Dataset, options: Options, added: pl.DataFrame | None = None
) -> pl.DataFrame:
    """More rows for the catalogue (`role` "item") or for the user table, with an `id` column.

    Their columns must be of the same kinds as the table's, and as those of the rows `added` before.
    """
    known = pl.Schema({"year": pl.Float64} if role == "item" else {})
    known |= {
        **({} if added is None else added.drop("id").schema),
        **(data.catalogue if role == "item" else data.people).schema,
    }
    table, logged = (
        open_rows(source, options),
        next((name for name, its in data.origin.columns.items() if its == role), role),
    )
    rows = attributes.read_attributes(table, role, role if role in table.frame.columns else logged, known)
    if role == "item" and "title" in rows and rows["title"].str.contains(attributes.YEAR_IN_TITLE).any():
        years = pl.col("title").str.extract(attributes.YEAR_IN_TITLE).cast(pl.Float64)
        rows = rows.with_columns(year=pl.col("year").fill_null(years) if "year" in rows else years)
    for column in rows:
        if known.get(column.name, column.dtype) != column.dtype:
            raise MatineeError(f"{shown(column.name)} must hold the same kind of values as it does in the model.")
    return rows
