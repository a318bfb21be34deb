"""A long table of text, held compactly without changing what any cell says."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import polars as pl

from matinee.data.reading.table import Table


def compact(table: Table) -> Table:
    blank = pl.Series(table.ignored)
    table.frame = pl.DataFrame([_compact(column.set(blank, None) if blank.any() else column) for column in table.frame])
    return table


def _compact(text: pl.Series) -> pl.Series:
    """As whole numbers where those spell the same, so `007` stays text, or as codes where cells repeat."""
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.cast(pl.String).equals(text):
        return numbers.cast(pl.Int32) if numbers.abs().lt(2**31).all() else numbers
    return text.cast(pl.Categorical) if 2 * text.approx_n_unique() < len(text) else text  # type: ignore[operator]


def joined(tables: list[Table], locate: Callable[[int], str]) -> Table:
    first = tables[0]
    if len(tables) == 1:
        return first
    frame = pl.DataFrame([_column([table.frame[name] for table in tables]) for name in first.frame.columns])
    skipped = sum(table.skipped for table in tables)
    whole = Table(frame, first.source, first.options, first.headed, locate, first.separator, skipped)
    whole.ignored = np.concatenate([table.ignored for table in tables])
    return whole


def _column(parts: list[pl.Series]) -> pl.Series:
    kinds = {part.dtype for part in parts}
    if len(kinds) > 1:
        kind = pl.Int64 if all(kind.is_integer() for kind in kinds) else pl.String
        parts = [part.cast(kind) for part in parts]
    return pl.concat(parts, rechunk=False)
