"""Catalogues and user tables: each column typed by what it holds, and several files joined on the id."""

from __future__ import annotations

import ast
import json
from collections.abc import Sequence
from typing import Any

import polars as pl

from matinee.data.ids import Ids
from matinee.data.reading import names
from matinee.data.reading.cells import numbers, optional_numbers, read_ids
from matinee.data.reading.table import Table, shown
from matinee.errors import MatineeError

ID = "id"
YEAR_IN_TITLE = r"\((\d{4})(?:\s*[-–]\s*\d{0,4})?\)\s*$"  # noqa: RUF001

_MISSING = ("n/a", "na", "null", "none", "nan", "\\n", "?", "-", "unknown", "(no genres listed)", "[]")
_SHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?")
_FLAGS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}
_PROSE = ("plot", "synopsis", "overview", "description", "summary", "tagline", "text", "abstract", "bio", "about")
_PICTURES = ("image", "poster", "picture", "cover", "thumbnail", "img", "photo", "artwork")
_CATEGORIES = pl.List(pl.String)


def read_attributes(table: Table, role: str, log_column: str, like: pl.Schema | None = None) -> pl.DataFrame:
    """A row per id, with typed columns. `role` is "item" or "user", and `log_column` its name in the log.

    A few rows say little about their types, so columns that are in `like` take those.
    """
    if table.ignored.all():
        raise table.error("there are no rows.")
    key = _id_column(table, role, log_column)
    ids = read_ids(table, key).series()
    others = [column for column in table.frame.columns if column != key]
    columns: dict[str, pl.Series] = {}
    if role == "item" and (title := _title_column(table, key, others)):
        text = _spaced(table, title)
        columns["title"] = text.set(text.is_in(["N/A", "\\N"]), None)
        others = [column for column in others if column != title]
    if ids.n_unique() < len(ids) - table.ignored.sum():
        # A file with several rows an id, such as tags, also says who wrote each and when.
        others = [column for column in others if names.key(column) not in names.USER | names.TIME]
    flags = {column: flag for column in others if (flag := _flag(table, column)) is not None}
    for column in others:
        if column not in flags or len(flags) < 2:
            _add(columns, *_conformed(table, column, like or pl.Schema()) or _typed(table, column, role))
    if len(flags) > 1:
        marks = (pl.when(flag).then(pl.lit(column)) for column, flag in flags.items())
        _add(
            columns,
            "flags" if "genres" in columns else "genres",
            pl.select(pl.concat_list(marks).list.drop_nulls()).to_series(),
        )
    return _one_row_each(pl.DataFrame({ID: ids, **columns}).filter(~table.ignored))


def join_attributes(tables: Sequence[pl.DataFrame], ids: Ids) -> pl.DataFrame:
    """A row for each of `ids`. Where files share a column, categories are pooled and otherwise the first wins."""
    columns: dict[str, pl.Series] = {}
    for table in tables:
        for column in ids.names.to_frame(ID).join(table, on=ID, how="left", maintain_order="left").drop(ID):
            _add(columns, column.name, column)
    if "title" in columns:
        years = columns["title"].str.extract(YEAR_IN_TITLE).cast(pl.Float64)
        _add(columns, "year", years if years.count() > columns["title"].count() / 10 else None)
    return pl.DataFrame(columns)


def check_overlap(attributes: pl.DataFrame, logged: pl.Series, source: str, role: str) -> None:
    if len(logged) and not attributes[ID].is_in(logged.implode()).any():
        raise MatineeError(
            f"{source}: none of its ids is among the log's {role}s. It has {shown(attributes[ID][0])} where the "
            f"log has {shown(logged[0])}. Check that the files belong together and spell their ids alike."
        )


def _add(columns: dict[str, pl.Series], name: str, column: pl.Series | None) -> None:
    if column is None or not column.count():
        return
    earlier = columns.get(name)
    if earlier is None:
        columns[name] = column
    elif earlier.dtype != column.dtype:
        _add(columns, f"{name} 2", column)
    elif column.dtype == _CATEGORIES:
        pooled = pl.concat_list(earlier.fill_null([]), column.fill_null([]))
        columns[name] = pl.select(pooled.list.unique(maintain_order=True)).to_series()
    else:
        columns[name] = earlier.fill_null(column)


def _id_column(table: Table, role: str, log_column: str) -> str:
    if not table.headed:
        return table.frame.columns[0]
    as_in_log = frozenset([names.key(log_column)])
    for wanted in (as_in_log, names.ITEM if role == "item" else names.USER, frozenset([ID]), names.WEAK[role]):
        columns = table.named(wanted)
        columns = [column for column in columns if names.stem(column) != names.key(column)] or columns
        if wanted is names.ITEM and table.named(frozenset([ID])) and all(map(_is_bare, columns)):
            continue  # Beside "id", "artist" is an attribute.
        if len(columns) > 1:
            listing = " and ".join(map(shown, columns))
            raise table.error(f"{listing} could each be the {role} id. Name the right one {shown(log_column)}.")
        if columns:
            return columns[0]
    raise table.error(f"no column is the {role} id among {table.listing()}. Name it {shown(log_column)} or 'id'.")


def _is_bare(column: str) -> bool:
    return names.stem(column) == names.key(column) != "item"


def _title_column(table: Table, key: str, others: list[str]) -> str | None:
    if not table.headed:
        return others[0] if others and numbers(table, others[0]).has_nulls() else None
    titles = sorted(table.named(names.TITLE), key=lambda column: names.key(column) not in ("title", "name"))
    return next(iter(titles or [column for column in others if names.key(column) == names.stem(key)]), None)


def _spaced(table: Table, column: str) -> pl.Series:
    return table.text(column).str.replace_all(r"\p{Zs}", " ")


def _cleaned(table: Table, column: str) -> pl.Series:
    text = _spaced(table, column)
    return text.set(text.str.to_lowercase().is_in(_MISSING + _SHEET_ERRORS) | pl.Series(table.ignored), None)


def _flag(table: Table, column: str) -> pl.Series | None:
    if table.frame[column].dtype.is_nested():
        return None
    text = _cleaned(table, column).str.to_lowercase().str.strip_suffix(".0")
    return (
        text.replace_strict(_FLAGS, return_dtype=pl.Boolean)
        if text.count() and text.is_in(list(_FLAGS)).all()
        else None
    )


def _conformed(table: Table, column: str, like: pl.Schema) -> tuple[str, pl.Series] | None:
    name = column.strip().lower()
    if name not in like or name == "imdb" or table.frame[column].dtype.is_nested():
        return None
    text = _cleaned(table, column)
    if like[name] == _CATEGORIES:
        return None if text.str.starts_with("[").any() else (name, _pieces(text))
    if like[name] == pl.String:
        return name, text
    return name, optional_numbers(table, column, text)


def _typed(table: Table, column: str, role: str) -> tuple[str, pl.Series | None]:
    """A column's name and values in the catalogue. None for one that says nothing, such as a link."""
    cells, key = table.frame[column], names.key(column)
    name = column.strip().lower() if table.headed else f"column {column}"
    name = f"{name} 2" if name in (ID, "title", "year", "image", "imdb") else name
    if cells.dtype.is_nested():
        return name, pl.Series([entries(value) for value in cells.to_list()], dtype=_CATEGORIES)
    if cells.dtype in (pl.Binary, pl.Object, pl.Duration):
        return name, None
    text = _cleaned(table, column)

    def mostly(pattern: str) -> bool:
        return text.str.contains(pattern).sum() > text.count() / 2

    if key in names.IMDB and mostly(r"^(tt)?\d+$"):
        return "imdb", text.str.extract(r"^(?:tt)?0*(\d+)$")
    if mostly(r"(?i)^\S+\.(jpe?g|png|webp|gif)(\?\S*)?$") or (
        mostly("^https?://") and any(w in key for w in _PICTURES)
    ):
        return "image", text
    if mostly(r"^https?://") or (names.stem(column) != key and text.n_unique() > 0.9 * text.count() > 9):
        return name, None
    if role == "item" and (key in names.YEAR or key in ("releasedate", "released", "published", "publicationdate")):
        return "year", text.str.extract(r"\b([12]\d{3})\b").cast(pl.Float64)
    numeric = names.stem(column) == key and mostly(r"^[-+$€£]?[\d.,' ]+(%|[eE][-+]?\d+)?$")
    if numeric and (values := numbers(table, column)).count() >= 0.95 * text.count():
        return name, values.set(~values.is_finite() | text.is_null(), None)
    if mostly(r"^\[.*\]$"):
        return name, pl.Series([entries(_literal(value)) if value else None for value in text], dtype=_CATEGORIES)
    return name, text if key.endswith(_PROSE) else _list_or_prose(text)


def _pieces(text: pl.Series) -> pl.Series:
    bare = text.str.replace_all(r"\s*\([^()]*\)", "")  # "Joss Whedon (screenplay)" is Joss Whedon.
    separator = next((mark for mark in "|;" if bare.str.contains(mark, literal=True).sum() > text.count() / 20), ",")
    pieces = bare.str.replace_all("|", separator, literal=True).str.split(separator)
    pieces = pieces.list.eval(pl.element().str.strip_chars()).list.filter(pl.element() != "")
    return pieces.list.unique(maintain_order=True)


def _list_or_prose(text: pl.Series) -> pl.Series:
    """Short pieces between separators are categories, such as genres or names. Long ones are prose."""
    pieces = _pieces(text)
    words = pieces.explode().drop_nulls().str.count_matches(r"\S+").mean()
    return pieces if (words or 0) <= 3.5 else text  # type: ignore[operator]


def _literal(text: str) -> Any:
    """A list written as JSON, or as Python prints one."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return text.strip("[]").split(",")


def entries(value: Any) -> list[str] | None:
    if value is None:
        return None
    listed = value if isinstance(value, list | tuple) else [value]
    named = (entry.get("name") if isinstance(entry, dict) else entry for entry in listed)
    return [str(entry).strip() for entry in named if entry is not None]


def _one_row_each(frame: pl.DataFrame) -> pl.DataFrame:
    if frame[ID].n_unique() == frame.height:
        return frame

    def merged(column: pl.Series) -> pl.Expr:
        cells = pl.nth(frame.get_column_index(column.name))
        if column.dtype == _CATEGORIES:
            return cells.list.explode().drop_nulls().unique(maintain_order=True)
        return cells.drop_nulls().first()

    return frame.group_by(ID, maintain_order=True).agg(merged(column) for column in frame.drop(ID))
