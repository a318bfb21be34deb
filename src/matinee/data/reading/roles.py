"""Which column is which."""

from __future__ import annotations

from typing import NamedTuple

from matinee.data.reading import names
from matinee.data.reading.signals import holds_event_types
from matinee.data.reading.table import Table, shown
from matinee.data.reading.times import looks_like_times

_NAMES = {"user": names.USER, "item": names.ITEM, "time": names.TIME}
_FEEDBACK = {"rating": names.RATING, "amount": names.AMOUNT, "value": names.NUMBER, "type": names.TYPE}


class Roles(NamedTuple):
    """A log's columns. `signal` says what the `feedback` column was taken for: a key of `_FEEDBACK`."""

    user: str
    item: str
    time: str | None = None
    feedback: str | None = None
    signal: str = "value"

    def by_column(self) -> dict[str, str]:
        pairs = ((self.user, "user"), (self.item, "item"), (self.feedback, self.signal), (self.time, "time"))
        return {column: role for column, role in pairs if column}


def given(table: Table, role: str) -> str | None:
    """The column that the user named for a role, if any."""
    name = getattr(table.options, f"{role}_col", None)
    if name is None or (name == "none" and name not in table.frame.columns):
        return None
    if (column := table.column(name)) is None:
        raise table.error(f"there is no column {shown(name)} for --{role}-col. The columns are {table.listing()}.")
    return column


def find(table: Table, role: str) -> str | None:
    """The one column for the user, the item or the time, by flag or by name."""
    if getattr(table.options, f"{role}_col"):
        return given(table, role)
    taken = {table.column(name) for name in table.options.named_columns}
    for wanted in (_NAMES[role], names.WEAK[role]):
        columns = [column for column in table.named(wanted) if column not in taken]
        # Beside "movie id", "movie" is its title.
        with_ids = {names.stem(column) for column in columns if names.stem(column) != names.key(column)}
        columns = [column for column in columns if names.key(column) not in with_ids]
        if len(columns) > 1:
            listing = " and ".join(map(shown, columns))
            raise table.error(f"{listing} could each be the {role}. Choose one with --{role}-col.")
        if columns:
            return columns[0]
    return None


def require(table: Table, role: str, position: int) -> str:
    """As `find`, taking the column at `position` where there is no header."""
    column = find(table, role)
    if column is None and not table.headed and position < table.frame.width:
        column = table.frame.columns[position]
    if column is None:
        raise table.error(f"no column is the {role} among {table.listing()}. Name it with --{role}-col.")
    return column


def find_time(table: Table, others: tuple[str, ...]) -> str | None:
    column = find(table, "time")
    if column is None and not table.headed and not table.options.time_col:
        taken = {*others, *(table.column(name) for name in table.options.named_columns)}
        column = next((c.name for c in table.frame if c.name not in taken and looks_like_times(c)), None)
    return column if column and table.frame[column].count() else None


def log_roles(table: Table) -> Roles:
    user, item = require(table, "user", 0), require(table, "item", 1)
    if user == item:
        raise table.error(f"{table.label(user)} cannot be both the user and the item.")
    time = find_time(table, (user, item))
    if table.options.feedback == "events":
        return Roles(user, item, time)
    candidates = _feedback_candidates(table, [c for c in table.frame.columns if c not in (user, item, time)])
    if len(candidates) > 1:
        flags = [f"--{signal.replace('value', 'amount')}-col {shown(column)}" for column, signal in candidates]
        raise table.error(f"several columns could be the feedback. Choose one: {' or '.join(flags)}.")
    if not candidates and table.options.feedback:
        raise table.error(f"no column holds {table.options.feedback}. Name it with --rating-col or --amount-col.")
    return Roles(user, item, time, *candidates[0]) if candidates else Roles(user, item, time)


def _feedback_candidates(table: Table, free: list[str]) -> list[tuple[str, str]]:
    if flagged := [(column, signal) for signal in _FEEDBACK if (column := given(table, signal))]:
        return flagged
    free = [column for column in free if table.frame[column].count()]
    if not table.headed:
        return [(column, "type" if holds_event_types(table, column) else "value") for column in free]
    found = [(column, signal) for signal, wanted in _FEEDBACK.items() for column in free if _fits(column, wanted)]
    # A column called "type" may as well tell films from series.
    found = [
        (column, signal)
        for column, signal in found
        if signal != "type" or holds_event_types(table, column) or names.key(column) == "eventtype"
    ]
    if len(found) > 1:
        found = [pair for pair in found if table.frame[pair[0]].n_unique() > 1] or found[:1]
    return found or [(column, "rating") for column in free if names.key(column).endswith(("rating", "stars"))]


def _fits(column: str, wanted: frozenset[str]) -> bool:
    return names.key(column) in wanted
