"""Rows from any source, able to say where each came from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from matinee.data.reading import names
from matinee.data.reading.options import Options
from matinee.errors import MatineeError
from matinee.kernels.types import Doubles, Mask


def shown(value: object, limit: int = 60) -> str:
    """A user's value, quoted and cut to fit in a message."""
    text = str(value)
    return repr(text if len(text) <= limit else f"{text[:limit]}…")


@dataclass
class Table:
    """Without a header, columns are named 1, 2, 3. Rows stay in place, so a row's number finds its line."""

    frame: pl.DataFrame
    source: str
    options: Options
    headed: bool = True
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"
    separator: str | None = None
    ignored: Mask = field(init=False)
    """Empty rows, and the bad ones that were skipped."""
    skipped: int = 0

    def __post_init__(self) -> None:
        self.ignored = np.zeros(self.frame.height, np.bool_)

    def error(self, message: str) -> MatineeError:
        return MatineeError(f"{self.source}: {message}")

    def error_at(self, row: int, message: str) -> MatineeError:
        return MatineeError(f"{self.source}, {self.locate(row)}: {message}")

    def reject(self, rows: Mask, cause: Callable[[int], str]) -> None:
        """Stop at the first of these rows, or skip and count them all if the user asked for that."""
        rows = rows & ~self.ignored
        if not rows.any():
            return
        if not self.options.skip_bad_rows:
            first, count = int(rows.argmax()), int(rows.sum())
            others = f" ({count:,} rows are like this)" if count > 1 else ""
            raise self.error_at(first, f"{cause(first)}{others}. Mend it, or skip such rows with --skip-bad-rows.")
        self.ignored |= rows
        self.skipped += int(rows.sum())

    def reject_values(self, rows: Mask, column: str, problem: str) -> None:
        """As `reject`, for a column's cells that are empty or have the `problem`."""

        def cause(row: int) -> str:
            value = self.frame[column][row]
            if value is None or not str(value).strip():
                return f"{self.label(column)} is empty"
            return f"{shown(value)} in {self.label(column)} {problem}"

        self.reject(rows, cause)

    def kept(self, values: Doubles) -> Doubles:
        return values[~self.ignored] if self.ignored.any() else values

    def label(self, column: str) -> str:
        return f"column {shown(column) if self.headed else column}"

    def named(self, wanted: frozenset[str]) -> list[str]:
        return [column for column in self.frame.columns if names.key(column) in wanted]

    def column(self, name: str) -> str | None:
        """The column that a user means by `name`: spelled so, spelled nearly so, or at that position."""
        columns = self.frame.columns
        if name in columns:
            return name
        if len(near := self.named(frozenset([names.key(name)]))) == 1:
            return near[0]
        return columns[int(name) - 1] if name.isdecimal() and 1 <= int(name) <= len(columns) else None

    def listing(self) -> str:
        return ", ".join(shown(column) for column in self.frame.columns[:20])

    def text(self, column: str) -> pl.Series:
        """A column as text without stray spaces, null where empty. A whole number has no decimals."""
        return as_text(self.frame[column])


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        return cells.cast(pl.String).str.strip_suffix(".0")
    cells = cells.cast(pl.String).str.strip_chars()
    return cells.set(cells == "", None)
