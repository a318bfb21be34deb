"""Files that ask for something: visits, pairs, and a person's own history."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from matinee.data.reading import names, roles
from matinee.data.reading.additions import open_rows
from matinee.data.reading.cells import optional_numbers, read_ids, read_numbers
from matinee.data.reading.formats import Source, open_table
from matinee.data.reading.options import Options
from matinee.data.reading.table import Table
from matinee.data.reading.times import read_times
from matinee.errors import MatineeError
from matinee.kernels.types import Doubles

# A column that gives away which site an export came from, and the top of that site's scale.
_SITES = {"letterboxduri": 5.0, "yourrating": 10.0}


def read_visits(source: Source, options: Options) -> tuple[pl.Series, Doubles]:
    """Who asks, and when. NaN is a visit without a time."""
    table = open_rows(source, options)
    user = roles.require(table, "user", 0)
    users = read_ids(table, user).series()
    moments = _moments(table, (user,))
    return users.filter(~table.ignored), moments


def read_pairs(source: Source, options: Options) -> tuple[pl.Series, pl.Series, Doubles]:
    """Whose stars for which items are asked for, and when they would be given, or NaN."""
    table = open_table(source, options)
    columns = roles.require(table, "user", 0), roles.require(table, "item", 1)
    users, items = (read_ids(table, column).series() for column in columns)
    moments = _moments(table, columns)
    return users.filter(~table.ignored), items.filter(~table.ignored), moments


def read_lists(source: Source, options: Options) -> pl.DataFrame:
    """Another system's lists as `user, item`, best first: by `rank`, else by falling `score`, else as they stand."""
    table = open_table(source, options)
    columns = roles.require(table, "user", 0), roles.require(table, "item", 1)
    lists = pl.DataFrame(
        {role: read_ids(table, column).series() for role, column in zip(("user", "item"), columns, strict=True)}
    )
    rank, score = _first(table, "rank", "position", "3"), _first(table, "score")
    order = read_numbers(table, rank) if rank else -read_numbers(table, score) if score else np.zeros(lists.height)
    lists = lists.with_columns(order=order).filter(~table.ignored).sort("order", maintain_order=True)
    return lists.drop("order").unique(keep="first", maintain_order=True)


def _moments(table: Table, others: tuple[str, ...]) -> Doubles:
    time = roles.find_time(table, others)
    return table.kept(read_times(table, time, optional=True) if time else np.full(table.frame.height, np.nan))


class Diary(NamedTuple):
    """One person's events: `item`, `imdb`, `title`, `year`, `rating` and `time`, each null where not given."""

    rows: pl.DataFrame
    top: float | None
    """The highest possible rating, where the site is known."""


def read_diary(source: Source, options: Options) -> Diary:
    """A Letterboxd, IMDb or Netflix export, or any table of items or titles."""
    table = open_table(source, options)
    title = _first(table, "title", "name", *sorted(names.TITLE))
    imdb = _first(table, *sorted(names.IMDB))
    item = roles.find(table, "item") if options.item_col or table.named(names.ITEM) else None
    if not (item or title or imdb):
        item = roles.require(table, "item", 0)
    if (user := roles.find(table, "user")) and table.text(user).drop_nulls().n_unique() > 1:
        raise table.error(f"{table.label(user)} holds several users, and a history is one person's.")
    texts = {"item": item, "imdb": imdb, "title": title, "year": _first(table, *sorted(names.YEAR))}
    nothing = pl.repeat(None, table.frame.height, dtype=pl.String, eager=True)
    rows = pl.DataFrame({role: table.text(column) if column else nothing for role, column in texts.items()})
    rows = rows.with_columns(
        pl.col("imdb").str.extract(r"^(?:tt)?0*(\d+)$"),
        pl.col("year").cast(pl.Int32, strict=False),
        rating=_ratings(table, nothing),
        time=pl.Series(_times(table), nan_to_null=True),
    )
    top = next((top for mark, top in _SITES.items() if _first(table, mark)), None)
    return Diary(rows.filter(~table.ignored), top)


def _first(table: Table, *keys: str) -> str | None:
    return next((column for key in keys for column in table.named(frozenset([key]))), None)


def _ratings(table: Table, nothing: pl.Series) -> pl.Series:
    flagged = roles.given(table, "rating") or roles.given(table, "amount")
    column = flagged or _first(table, "yourrating", *sorted(names.RATING), *sorted(names.AMOUNT | names.NUMBER))
    if not table.headed and table.frame.width > 1:
        column = column or table.frame.columns[1]
    return nothing.cast(pl.Float64) if column is None else optional_numbers(table, column)


def _times(table: Table) -> Doubles:
    column = roles.given(table, "time") or _first(table, "watcheddate", "daterated", *sorted(names.TIME))
    if column is None:
        return np.full(table.frame.height, np.nan)
    try:
        return read_times(table, column, optional=True)
    except MatineeError:
        if table.options.dates:
            raise
        # An export is sorted by date, which tells day from month where the dates alone do not.
        for order in ("month-first", "day-first"):
            trial = Table(table.frame, table.source, table.options.using(dates=order, skip_bad_rows=True))
            trial.ignored |= table.ignored
            times = read_times(trial, column, optional=True)
            steps = np.diff(times[~np.isnan(times)])
            if not trial.skipped and ((steps <= 0).all() or (steps >= 0).all()):
                return times
        raise
