"""Any file or frame to a table. A file's format is told from its content, whatever its name."""

from __future__ import annotations

import io
import json
import os
import re
import sys
from codecs import BOM_UTF8
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from matinee import memory
from matinee.data.reading import archives, header
from matinee.data.reading.archives import File
from matinee.data.reading.delimited import read_delimited
from matinee.data.reading.options import Options
from matinee.data.reading.table import Table
from matinee.errors import MatineeError

Source = Any
"""A path; a Polars, pandas or Arrow frame; or a SciPy sparse matrix."""

MAX_NESTING = 50
TOO_LONG = "keep fewer rows, or give a folder of Parquet files with --cluster"
_TABLE_SUFFIXES = (".csv", ".tsv", ".dat", ".jsonl", ".ndjson", ".json", ".xlsx")
_HEAD = 65_536
_PARQUET, _ZIP = b"PAR1", b"PK\x03\x04"
_FORMATS = "Matinee reads delimited text, Parquet, JSON Lines and xlsx."


def open_table(source: Source, options: Options) -> Table:
    if isinstance(source, Table):
        return source
    if not isinstance(source, str | os.PathLike):
        return from_frame(_frame(source), "the data frame", options)
    path, sheet = Path(source).expanduser(), None
    if not path.exists() and "#" in path.name:
        book, _, sheet = path.name.rpartition("#")
        path = path.with_name(book)
    if not path.exists():
        raise MatineeError(f"{source} does not exist.")
    if path.is_dir():
        return _from_folder(archives.walk(path), str(path), options)
    memory.require(f"Reading {source}", {TOO_LONG: 3 * path.stat().st_size})
    return read_file(File.at(path), options, sheet)


def read_file(file: File, options: Options, sheet: str | None = None, names: list[str] | None = None) -> Table:
    """`names` are the columns of a text file that is known to have no header."""
    raw = file.read()
    if raw.startswith(_PARQUET):
        return from_frame(_parquet(raw, file.label), file.label, options)
    if raw.startswith(_ZIP):
        members = archives.unzip(raw, file.label)
        if any(member.name == "workbook.xml" for member in members):
            return _from_workbook(raw, file.label, sheet, options)
        return _from_folder(members, file.label, options)
    raw = _as_utf8(raw, file.label, options.encoding)
    if re.match(rb"\s*(\[\s*)?\{", raw):
        return _from_json(raw.decode(), file.label, options)
    return read_delimited(raw, file.label, options, names)


def _as_utf8(raw: bytes, label: str, encoding: str | None) -> bytes:
    from charset_normalizer import from_bytes

    encodings = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(raw[:_HEAD] if raw.isascii() else raw, cp_isolation=encodings, threshold=1.0).best()
    if match is None or re.search(r"[\x00-\x08]", str(match)[:_HEAD]):
        tried = encoding or "UTF-8, UTF-16 or Windows-1252"
        raise MatineeError(f"{label} is binary, or text that is not {tried} (see --encoding). {_FORMATS}")
    return (raw if match.encoding == "utf_8" else raw.decode(match.encoding).encode()).removeprefix(BOM_UTF8)


def _frame(source: Source) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    if (pandas := sys.modules.get("pandas")) and isinstance(source, pandas.DataFrame):
        return _from_pandas(source.reset_index() if any(source.index.names) else source)
    if hasattr(source, "tocoo"):
        cells = source.tocoo()
        return pl.DataFrame({"user": cells.row, "item": cells.col, "value": cells.data}).filter(pl.col("value") != 0)
    if hasattr(source, "__arrow_c_stream__"):
        return pl.DataFrame(source)
    raise MatineeError(f"Expected a path, a data frame or a sparse matrix, not {type(source).__name__}.")


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, which needs no PyArrow and takes columns of mixed types."""
    columns = {}
    for name, column in frame.items():
        if column.dtype.kind == "M":
            columns[str(name)] = pl.Series(column.to_numpy("datetime64[us]"))
        elif isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
            columns[str(name)] = pl.Series(column.to_numpy(), nan_to_null=True)
        else:
            columns[str(name)] = pl.Series(column.astype(object).where(column.notna(), None).tolist(), strict=False)
    return pl.DataFrame(columns)


def from_frame(frame: pl.DataFrame, label: str, options: Options) -> Table:
    table = Table(frame, label, options, headed=frame.columns != [str(at) for at in range(frame.width)])
    if not table.headed:
        table.frame = frame.rename(lambda name: str(int(name) + 1))
    if frame.width and all(column.has_nulls() for column in frame):
        table.ignored = frame.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy(writable=True)
    return table


def _parquet(source: bytes | list[str], label: str) -> pl.DataFrame:
    try:
        table = pl.scan_parquet(source, glob=False, hive_partitioning=isinstance(source, list))
        rows = table.select(pl.len()).collect().item()
        memory.require(f"Reading {label}", {TOO_LONG: rows * (40 + 8 * len(table.collect_schema()))})
        return table.collect()
    except pl.exceptions.PolarsError as error:
        raise MatineeError(f"{label} is not readable Parquet: {str(error).splitlines()[0]}") from None


def parquet_files(files: list[File]) -> list[str]:
    return [file.label for file in files if file.name.endswith(".parquet")]


def _from_folder(files: list[File], label: str, options: Options) -> Table:
    """Parquet shards as one table, or the folder's only table."""
    if Path(label).is_dir() and (shards := parquet_files(files)):
        return from_frame(_parquet(shards, label), label, options)
    tables = [file for file in files if len(files) == 1 or file.name.endswith(_TABLE_SUFFIXES)]
    if len(tables) != 1 or tables[0].name.endswith(".zip"):
        found = ", ".join(file.name for file in tables[:10]) or "no table"
        raise MatineeError(f"{label} holds {found}. Name one file, a folder of Parquet files, or a MovieLens folder.")
    return read_file(tables[0], options)


def _from_workbook(raw: bytes, label: str, wanted: str | None, options: Options) -> Table:
    import fastexcel

    try:
        book = fastexcel.read_excel(raw)
        sheets = {
            name: book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in book.sheet_names
            if wanted in (None, name)
        }
    except fastexcel.FastExcelError as error:
        raise MatineeError(f"{label} is not a readable workbook: {str(error).splitlines()[0]}") from None
    heads = {name: cells.head(header.SAMPLE_ROWS).rows() for name, cells in sheets.items() if cells.height}
    if not heads and wanted in (None, *book.sheet_names):
        raise MatineeError(f"{label} is empty.")
    tables = [name for name, rows in heads.items() if any(header.known_names(row, options) > 1 for row in rows)]
    if len(choices := tables or list(heads)) != 1:
        listing = ", ".join(choices or book.sheet_names)
        raise MatineeError(f"{label} has the sheets {listing}. Name one after the file: '{label}#SHEET'.")
    rows = heads[choices[0]]
    start, headed = header.find_start(rows, options)
    first = start + headed
    cells = sheets[choices[0]].slice(first)
    return header.table_of(cells, rows[start] if headed else None, label, options, lambda row: f"row {first + row + 1}")


def _from_json(text: str, label: str, options: Options) -> Table:
    whole = text.lstrip().startswith("[")
    lines = pl.Series([text]) if whole else pl.Series([text]).str.split("\n").explode().str.strip_chars()
    _check_nesting(lines, label)
    broken = np.zeros(len(lines), np.bool_)
    try:
        frame = pl.read_json(text.encode(), infer_schema_length=None) if whole else _records(lines)
    except pl.exceptions.PolarsError as error:
        broken = np.array([bool(line) and not _is_object(line) for line in lines])
        if whole or not broken.any():
            raise MatineeError(f"{label} is not JSON with one kind of value to a field: {error}") from None
        frame = _records(lines.set(pl.Series(broken), ""))
    table = from_frame(frame, label, options)
    if not whole:
        table.locate = lambda row: f"line {row + 1}"
        table.ignored &= ~broken
        table.reject(broken, lambda _: "the line is not a JSON object")
    return table


def _records(lines: pl.Series) -> pl.DataFrame:
    """A row for every line, empty ones too, so that rows and lines keep the same numbers."""
    text = lines.set(lines == "", "{}").str.join("\n")[0]
    return pl.read_ndjson(io.BytesIO(text.encode()), infer_schema_length=None)


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line, parse_constant=int), dict)  # int refuses NaN, as JSON does.
    except ValueError:
        return False


def _check_nesting(lines: pl.Series, label: str) -> None:
    crowded = lines.filter(lines.str.count_matches(r"[\[{]") > MAX_NESTING)
    for brackets in crowded.str.replace_all(r'"(?:[^"\\]|\\.)*"|[^\[\]{}"]+', ""):
        if any(depth > MAX_NESTING for depth in accumulate(1 if mark in "[{" else -1 for mark in brackets)):
            raise MatineeError(f"{label} nests values more than {MAX_NESTING} deep.")
