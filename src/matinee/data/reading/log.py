"""A log and its side files, assembled into a `Dataset`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from matinee import memory
from matinee.data.dataset import Dataset, Origin
from matinee.data.events import Events
from matinee.data.feedback import LIKED_SHARE, Feedback
from matinee.data.ids import Ids
from matinee.data.reading import attributes, names
from matinee.data.reading.bundles import open_bundle
from matinee.data.reading.cells import Coded, read_ids
from matinee.data.reading.formats import TOO_LONG, Source, open_table
from matinee.data.reading.grid import melt
from matinee.data.reading.options import Options
from matinee.data.reading.roles import Roles, log_roles
from matinee.data.reading.signals import read_feedback
from matinee.data.reading.table import Table, shown
from matinee.data.reading.times import read_times
from matinee.errors import MatineeError
from matinee.kernels.types import Doubles, Mask


def read(
    events: Source,
    items: Source | Sequence[Source] | None = None,
    users: Source | Sequence[Source] | None = None,
    **options: Any,
) -> Dataset:
    """Read a log of events, with any catalogues (`items`) and user tables (`users`).

    Each may be a path, or a Polars, pandas or Arrow frame; `events` may also be a SciPy sparse matrix or a
    MovieLens folder or zip. The `options` are the command line's reading flags, such as `user_col="who"`.
    A new site gives None for `events`.
    """
    chosen = Options(**options)
    if events is None:
        return _without_events(side_tables(items, chosen), chosen)
    log, item_tables, user_tables = open_bundle(events, chosen) or (open_table(events, chosen), [], [])
    item_tables, user_tables = item_tables + side_tables(items, chosen), user_tables + side_tables(users, chosen)
    return _assemble(melt(log) if chosen.grid else log, item_tables, user_tables)


def side_tables(sources: Source | Sequence[Source] | None, options: Options) -> list[Table]:
    several = [] if sources is None else sources if isinstance(sources, list | tuple) else [sources]
    return [open_table(source, options.for_side_file()) for source in several]


def _assemble(log: Table, item_tables: list[Table], user_tables: list[Table]) -> Dataset:
    _require_rows(log)
    memory.require(f"Reading {log.source}", {TOO_LONG: 45 * log.frame.height})
    roles = log_roles(log)
    users, items = read_ids(log, roles.user), read_ids(log, roles.item)
    _check_first_row(log, roles, users, items)
    count = log.frame.height
    times = read_times(log, roles.time) if roles.time else np.zeros(count)
    values, feedback = (
        read_feedback(log, roles.feedback, roles.signal) if roles.feedback else (np.ones(count), Feedback())
    )
    _require_rows(log)
    good = ~log.ignored if log.ignored.any() else slice(None)
    item_tables = item_tables or inline_catalogue(log, roles)
    blank = outline(log, roles, feedback, users.only(good).used(), items.only(good).used(), item_tables, user_tables)
    nothing = counts_for_nothing(log, values, feedback)
    kept = ~(log.ignored | nothing) if nothing.any() else good
    require_events(log, roles, count - log.ignored.sum() - nothing.sum())
    # A long log's columns are let go one by one, so that it is never held twice.
    log.frame, values = pl.DataFrame(), values[kept].astype(np.float32)
    rows, columns = users.only(kept).indices(blank.users), items.only(kept).indices(blank.items)
    del users, items
    times = np.require(times[kept], requirements=["C", "W"])
    events = Events.group(rows, columns, values, times, (len(blank.users), len(blank.items)), feedback)
    return replace(blank, events=events, origin=replace(blank.origin, zero_rows=int(nothing.sum())))


def counts_for_nothing(log: Table, values: Doubles, feedback: Feedback) -> Mask:
    """No plays or no click is no event."""
    return (values == 0) & ~log.ignored & (not feedback.rated)


def require_events(log: Table, roles: Roles, count: int) -> None:
    if not count:
        raise log.error(f"every row of {log.label(roles.feedback or '')} counts for nothing, so there are no events.")


def outline(
    log: Table,
    roles: Roles,
    feedback: Feedback,
    users: pl.Series,
    items: pl.Series,
    item_tables: list[Table],
    user_tables: list[Table],
) -> Dataset:
    """All of a data set but its events, given the log's distinct `users` and `items`."""
    user_ids, people = _side(user_tables, "user", roles.user, users)
    item_ids, catalogue = _side(item_tables, "item", roles.item, items)
    skipped = sum(table.skipped for table in (log, *item_tables, *user_tables))
    columns = {column: roles.by_column().get(column, "unused") for column in log.frame.columns}
    listed = catalogue.select(pl.any_horizontal(pl.all().is_not_null())).to_series() if catalogue.width else None
    origin = Origin(columns, skipped, 0, 0 if listed is None else int((~listed).sum()), log.options.weights)
    return Dataset(user_ids, item_ids, Events.empty(len(user_ids), len(item_ids), feedback), catalogue, people, origin)


def _without_events(item_tables: list[Table], options: Options) -> Dataset:
    """With no log to tell by, feedback is five stars unless the options say otherwise."""
    if not item_tables:
        raise MatineeError("Give a log of events, or for a new site, a catalogue with --items.")
    nothing, (low, high) = pl.Series(dtype=pl.String), options.scale or (1.0, 5.0)
    items, catalogue = _side(item_tables, "item", options.item_col or "item", nothing)
    feedback = Feedback("ratings", low, high, options.liked or round(LIKED_SHARE * high, 6))
    feedback = Feedback(options.feedback) if options.feedback in ("amounts", "events") else feedback
    events = Events.empty(0, len(items), feedback)
    return Dataset(Ids(nothing), items, events, catalogue, origin=Origin(weights=options.weights))


def _require_rows(log: Table) -> None:
    if log.ignored.all():
        raise log.error(f"all {log.skipped:,} rows are bad." if log.skipped else "there are no events.")


def _check_first_row(log: Table, roles: Roles, users: Coded, items: Coded) -> None:
    """With nothing but words, an unknown header looks like an event, except that its words never come again."""
    if log.headed or log.options.header is not None or roles.time or roles.feedback or log.separator is None:
        return
    words = [column.names[int(column.codes[0])] or "" for column in (users, items)]
    if all((column.codes == column.codes[0]).sum() == 1 for column in (users, items)) and not any(
        character.isdigit() for character in "".join(words)
    ):
        raise log.error(
            f"its first row ({', '.join(map(shown, words))}) may be a header or an event. "
            "Name its columns with --user-col and --item-col, or use --no-header."
        )


def inline_catalogue(log: Table, roles: Roles) -> list[Table]:
    """A log that was joined with its catalogue still has the titles, years and genres."""
    wanted = (names.TITLE - {"name"}) | names.YEAR | {"genre", "genres", "category", names.stem(roles.item)}
    columns = [column for column in log.named(wanted) if column not in roles.by_column()]
    if not columns:
        return []
    rows = pl.DataFrame([log.frame[column] for column in (roles.item, *columns)]).filter(~log.ignored)
    return [Table(rows.filter(rows.to_series(0).is_first_distinct()), log.source, log.options)]


def _side(tables: list[Table], role: str, log_column: str, used: pl.Series) -> tuple[Ids, pl.DataFrame]:
    """All ids of users or of items, in the log or not, and their attributes."""
    frames = [attributes.read_attributes(table, role, log_column) for table in tables]
    for table, frame in zip(tables, frames, strict=True):
        attributes.check_overlap(frame, used, table.source, role)
    ids = Ids.collect(used, *(frame[attributes.ID] for frame in frames))
    return ids, attributes.join_attributes(frames, ids)
