"""A column of times in any usual spelling, as seconds since 1970. A time without a zone is taken as UTC."""

from __future__ import annotations

import polars as pl

from matinee.data.reading.cells import numbers
from matinee.data.reading.table import Table, shown
from matinee.kernels.types import Doubles

_LOCAL_DATE = r"^(\d{1,2})[-/.] ?(\d{1,2})[-/.] ?(\d{4}|\d{2})\b"
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%B %d %Y", "%a %d %B %Y", "%A %B %d %Y")
_SHORT_DATES = ("%d-%B-%y", "%d %B %y")
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %H:%M%#z", " %I:%M:%S %p", " %I:%M %p")
_FORMATS = [date + clock for date in (*_SHORT_DATES, *_DATES) for clock in _CLOCKS]
_ISO = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d")
_EARLIEST, _LATEST = -3e9, 1e11  # The years 1875 and 5138.


def read_times(table: Table, column: str, optional: bool = False) -> Doubles:
    """Rows that hold no time are rejected, though an `optional` column may have empty cells, which give NaN."""
    seconds = _seconds(table, column).to_numpy(writable=True)
    bad = ~((seconds > _EARLIEST) & (seconds < _LATEST))
    if optional:
        bad &= table.text(column).is_not_null().to_numpy()
    table.reject_values(bad, column, "is not a time (such as 2024-03-31 18:30, or seconds since 1970)")
    return seconds


def looks_like_times(cells: pl.Series) -> bool:
    """For a column without a name: are these dates, or numbers too large to be anything but times?"""
    return _mostly(cells, r"^\s*\d{9}|\d[-/.]\w+[-/.]\d|\d:\d\d|\w ?,? \d{4}")


def _mostly(cells: pl.Series, pattern: str) -> bool:
    sample = cells.drop_nulls().head(200).cast(pl.String)
    return sample.str.contains(pattern).sum() > len(sample) / 2


def _seconds(table: Table, column: str) -> pl.Series:
    cells = table.frame[column]
    if cells.dtype in (pl.Datetime, pl.Date):
        return cells.dt.epoch("us") / 1e6
    if cells.dtype.is_numeric() or _mostly(cells, r"^\s*-?[\d, ]+(\.\d+)?([eE]\+?\d+)?\s*$"):
        return _from_numbers(numbers(table, column))
    for iso in _ISO:
        if not _parse(cells.drop_nulls().head(200).cast(pl.String), iso).has_nulls():
            seconds = _parse(cells.cast(pl.String), iso)
            if seconds.null_count() == cells.null_count():
                return seconds
    return _from_text(_year_first(table.text(column), table, column))


def _from_numbers(values: pl.Series) -> pl.Series:
    sample = values.drop_nulls().head(1000)
    for digits, pattern in ((8, "%Y%m%d"), (14, "%Y%m%d%H%M%S")):
        if (sample / 10 ** (digits - 4)).is_between(1950, 2100).all():
            dates = _parse(values.cast(pl.Int64, strict=False).cast(pl.String), pattern)
            if dates.count() > 0.99 * values.count():
                return dates
    if values.is_between(20_000, 80_000).all():
        return ((values - 25_569) * 86_400).round(3)  # A spreadsheet's days since 1899.
    for _ in range(3):  # Milliseconds, microseconds, nanoseconds.
        if not (large := values >= _LATEST).any():
            break
        values = (values / 1000).zip_with(large, values)
    return values


def _year_first(text: pl.Series, table: Table, column: str) -> pl.Series:
    """Rewrite dates like 31/03/2024, once it is known which number is the day."""
    parts = text.str.extract_groups(_LOCAL_DATE).struct.unnest().cast(pl.Int32)
    first, second = parts.to_series(0), parts.to_series(1)
    order = table.options.dates
    if order is None and (doubtful := first != second).any():
        day_first, month_first = (first > 12) & (second <= 12), (second > 12) & (first <= 12)
        if day_first.any() == month_first.any():
            row = (month_first if month_first.any() else doubtful).arg_true()[0]
            problem = "is month-first, but other rows are day-first" if month_first.any() else "may be either way round"
            raise table.error_at(
                row,
                f"the date {shown(text[row])} in {table.label(column)} {problem}. "
                "Say which with --dates day-first or --dates month-first.",
            )
        order = "day-first" if day_first.any() else "month-first"
    text = text.str.replace(_LOCAL_DATE, "$3-$2-$1" if order == "day-first" else "$3-$1-$2")
    return text.str.replace(r"^([7-9]\d-\d)", "19$1").str.replace(r"^(\d\d-\d)", "20$1")


def _from_text(text: pl.Series) -> pl.Series:
    """Mixed spellings are welcome. Each format is tried on a few of the cells left before it runs on them all."""
    text = text.str.replace(r"(\d)T(\d)", "$1 $2").str.replace(r"\s*(UTC|GMT|Z)$", "").str.replace_all(r"[,\s]+", " ")
    seconds = pl.Series(values=[None] * len(text), dtype=pl.Float64)
    for _ in range(2):
        for pattern in _FORMATS:
            left = text.filter(seconds.is_null()).drop_nulls()
            if left.is_empty():
                return seconds
            if _parse(left.gather_every(len(left) // 200 + 1), pattern).count():
                seconds = seconds.fill_null(_parse(text, pattern))
    return seconds


def _parse(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.to_datetime(pattern, strict=False, time_unit="us", cache=False).dt.epoch("us") / 1e6
