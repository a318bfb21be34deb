"""Columns of ids and numbers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl

from matinee.data.ids import Ids
from matinee.data.reading.table import Table, as_text, shown
from matinee.kernels.types import Doubles, Indices, Mask

# Above this a float has lost digits, and two ids may have become one.
_EXACT: dict[type, int] = {pl.Float32: 2**24, pl.Float64: 2**53}


class Coded(NamedTuple):
    """A column as its distinct values, and each row's place among them."""

    names: pl.Series
    codes: Indices

    @classmethod
    def of(cls, cells: pl.Series) -> Coded:
        if cells.dtype.is_numeric():
            distinct = cells.drop_nulls().unique()
            codes = cells.replace_strict(distinct, np.arange(len(distinct)), default=None, return_dtype=pl.Int32)
        else:
            categories = pl.Categories.random()
            coded = _text_as(cells, pl.Categorical(categories))
            distinct, codes = categories.to_series(), coded.to_physical()
        # An empty cell takes the last name, which is null.
        names = as_text(distinct).append(pl.Series([None], dtype=pl.String))
        return cls(names, codes.cast(pl.Int32).fill_null(len(distinct)).to_numpy())

    def only(self, rows: Mask | slice) -> Coded:
        return Coded(self.names, self.codes[rows])

    def used(self) -> pl.Series:
        present = np.zeros(len(self.names), np.bool_)
        present[self.codes] = True
        return self.names.filter(present)

    def series(self) -> pl.Series:
        return self.names.gather(self.codes)

    def indices(self, ids: Ids) -> Indices:
        return ids.find(self.names).take(self.codes)


def _text_as(cells: pl.Series, kind: pl.DataType) -> pl.Series:
    """As a query, which Polars spreads over all cores."""
    return (
        pl.LazyFrame({"cells": cells}).select(pl.all().cast(pl.String).cast(kind, strict=False)).collect().to_series()
    )


def read_ids(table: Table, column: str) -> Coded:
    cells = table.frame[column]
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        raise table.error(f"{table.label(column)} holds {cells.dtype.base_type()} values, not ids.")
    if cells.dtype.is_float() and (cells.drop_nans().abs() >= _EXACT.get(type(cells.dtype), 0)).any():
        raise table.error(f"{table.label(column)} holds floats too large to keep every digit. Store ids as text.")
    coded = Coded.of(cells)
    if cells.has_nulls() or coded.names.null_count() > 1:
        table.reject_values(coded.names.is_null().to_numpy()[coded.codes], column, "is no id")
    return coded


def read_numbers(table: Table, column: str) -> Doubles:
    """A column of finite numbers. Rows that hold anything else are rejected."""
    values = numbers(table, column).to_numpy()
    table.reject_values(~((values > -1e30) & (values < 1e30)), column, "is not a finite number")
    return values


def optional_numbers(table: Table, column: str, text: pl.Series | None = None) -> pl.Series:
    """As `read_numbers`, with null where the column, or its cleaned `text`, is empty."""
    values, text = numbers(table, column), table.text(column) if text is None else text
    unreadable = text.is_not_null() & ~values.is_finite().fill_null(False)
    table.reject_values(unreadable.to_numpy(), column, "is not a finite number")
    return values


def numbers(table: Table, column: str) -> pl.Series:
    """A column as floats, with null for anything else."""
    cells = table.frame[column]
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    if cells.dtype == pl.Duration:
        return cells.dt.total_milliseconds() / 1000
    if cells.dtype.is_nested():
        raise table.error(f"{table.label(column)} holds {cells.dtype.base_type()} values, not numbers.")
    plain = _text_as(cells, pl.Float64())
    if plain.null_count() == cells.null_count() and table.separator != ";" and not table.options.decimal:
        return plain
    text = table.text(column).str.replace_all(r"[\s'’%$€£]", "").str.replace("−", "-", literal=True)  # noqa: RUF001
    if (table.options.decimal or _decimal_mark(text, table, column)) == "comma":
        text = text.str.replace_all(r"\.(\d{3})\b", "$1").str.replace(",", ".", literal=True)
    else:
        text = text.str.replace_all(r",(\d{3})\b", "$1")
    return text.cast(pl.Float64, strict=False)


def _decimal_mark(text: pl.Series, table: Table, column: str) -> str:
    """A mark is surely decimal where it is last in some number and cannot be grouping thousands."""
    numeric = text.str.contains(r"^[-+]?[\d.,]*\d$") & text.str.contains("[.,]")
    marked = text.filter(numeric)
    doubtful = marked.str.contains(r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$")
    if len(clear := marked.filter(~doubtful)):
        comma_last = clear.str.contains(r"^[^,]*,\d*$") | clear.str.contains(r"^[^,]*\.\d{3}\.\d{3}$")
        return "comma" if comma_last.any() else "point"
    if len(marked) and (table.separator == ";" or "," in marked[0]):
        raise table.error_at(
            numeric.arg_true()[0],
            f"{shown(marked[0])} in {table.label(column)} may have decimals or thousands. "
            "Say which mark is decimal with --decimal point or --decimal comma.",
        )
    return "point"
