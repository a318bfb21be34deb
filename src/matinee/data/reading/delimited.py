"""Delimited text to a table."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import polars as pl

from matinee.data.reading import header, pieces
from matinee.data.reading.options import Options
from matinee.data.reading.table import Table
from matinee.errors import MatineeError

MAX_FIELD = 131_072
MAX_COLUMNS = 50_000
PIECE_BYTES = 80_000_000

_SEPARATORS = ("::", "\t", ";", ",", "|")
_SPOKEN = {"tab": "\t", "\\t": "\t", "space": " "}
_UNIT = "\x1f"  # Stands in for a separator of several characters.
_SAMPLE_BYTES = 1 << 21


def read_delimited(text: bytes, source: str, options: Options, names: list[str] | None = None) -> Table:
    """`text` is UTF-8, and stays bytes so that a large file is not copied."""
    if b"\n" not in text[:_SAMPLE_BYTES]:
        text = text.replace(b"\r", b"\n")
    chosen = _SPOKEN.get(options.separator or "", options.separator) or _sniff(text, source, options)
    text, separator = _single_separator(text, chosen)
    text, quoted = _regular_quotes(text, separator, source)
    rows, ends = _sample(text, separator, quoted, source)
    if not any(cell.strip() for row in rows for cell in row):
        raise MatineeError(f"{source} is empty.")
    start, headed = (0, False) if names else header.find_start(rows, options)
    names = rows[start][: _length(rows[start])] if headed else names
    skipped_lines = [0, *ends][start + headed]
    width = len(names) if names else header.usual([_length(row) for row in rows[start:] if _length(row)])
    # One column more than any sampled row has, to catch later rows that are too long.
    room, tables, used = max(map(len, rows[start:])) + 1, list[Table](), None
    lines = Lines(skipped_lines)
    for piece in _pieces(text, quoted):
        cells = _parse(piece, separator, quoted, 0 if tables else skipped_lines, room, source)
        used = used or header.used_columns(cells[:, :width], names)
        table = header.table_of(cells[:, :width], names, source, options, lines.add(cells, quoted), used)
        table.separator = chosen
        _check_fields(table, cells, width)
        tables.append(table if piece is text else pieces.compact(table))
    return pieces.joined(tables, lines.locate)


class Lines:
    """Which line each row starts on, where cells may hold line breaks."""

    def __init__(self, skipped: int) -> None:
        self._skipped, self._rows, self._broken = skipped, 0, np.empty(0, np.int64)

    def add(self, cells: pl.DataFrame, quoted: bool) -> Callable[[int], str]:
        """Note the next rows. Returns how to locate one of them."""
        first, self._rows = self._rows, self._rows + cells.height
        if quoted:
            breaks = cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
            self._broken = np.append(self._broken, np.repeat(np.arange(first, self._rows), breaks.to_numpy()))
        return lambda row: self.locate(first + row)

    def locate(self, row: int) -> str:
        return f"line {self._skipped + row + self._broken.searchsorted(row) + 1}"


def _pieces(text: bytes, quoted: bool) -> Iterator[bytes]:
    """As text, a cell takes 16 bytes or more, so a long file is parsed in pieces. None ends inside quotes."""
    if len(text) <= 4 * PIECE_BYTES:
        yield text
        return
    start = 0
    while start < len(text):
        stop = text.find(b"\n", start + PIECE_BYTES) + 1 or len(text)
        odd = quoted and text.count(b'"', start, stop) % 2 == 1
        while odd and stop < len(text):
            last, stop = stop, text.find(b"\n", stop) + 1 or len(text)
            odd ^= text.count(b'"', last, stop) % 2 == 1
        yield text[start:stop]
        start = stop


def _length(row: list[str]) -> int:
    """A row's number of fields, without empty ones at its end."""
    return max((at for at, cell in enumerate(row, start=1) if cell.strip()), default=0)


def _sniff(text: bytes, source: str, options: Options) -> str:
    """The separator that reveals the most usual column names, or failing that, the most even rows."""
    head = text[:_SAMPLE_BYTES]

    def merit(separator: str) -> tuple[int, float, int]:
        rows = [row for row in _sample(*_single_separator(head, separator), separator != "::", source)[0] if row]
        width = header.usual([len(row) for row in rows])
        if width < 2:
            return 0, 0, 0
        known = max(header.known_names(row, options) for row in rows[:30])
        return known if known > 1 else 0, round(sum(len(row) == width for row in rows) / len(rows), 1), width

    merits = {separator: merit(separator) for separator in _SEPARATORS if separator.encode() in head}
    if any(width for *_, width in merits.values()):
        return max(merits, key=merits.__getitem__)
    one_column = any(header.known_names(row, options) for row in _sample(head, _UNIT, False, source)[0][:10])
    return "," if one_column or not merit(" ")[2] else " "


def _single_separator(text: bytes, separator: str) -> tuple[bytes, str]:
    if separator == " " and (b"  " in text or b"\t" in text or b"\n " in text or text.startswith(b" ")):
        return re.sub(rb"(?m)^ ", b"", re.sub(rb"[ \t]+", b" ", text)), " "
    mark = separator.encode()
    return (text, separator) if len(mark) == 1 else (text.replace(mark, _UNIT.encode()), _UNIT)


def _regular_quotes(raw: bytes, separator: str, source: str) -> tuple[bytes, bool]:
    """The text with quoting that Polars reads safely, and whether quotes are special in it."""
    if b'"' not in raw or separator == _UNIT:
        return raw, False
    text = raw.decode()
    mark = f"\\x{ord(separator):02x}"
    field = f'(?:"(?:[^"]|"")*"|[^"{mark}\\n]*)'
    if pl.Series([text]).str.contains(f"\\A{field}(?:(?:{mark}|\\r?\\n){field})*\\z")[0]:
        return raw, True
    if separator in "\t|":
        return raw, False  # Such files are mostly written without quoting, so their quotes are text.
    text = re.sub(f'(?<=[^"{mark}\\n]") +(?={mark}|\\r?$)', "", text, flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    rewritten = io.StringIO()
    writer, line = csv.writer(rewritten, delimiter=separator), 0
    try:
        for row in reader:
            writer.writerow(row)
            line = reader.line_num
    except csv.Error as error:
        raise MatineeError(f"{source}, line {line + 1}: a quoted field is not closed properly ({error}).") from None
    return rewritten.getvalue().encode(), True


def _sample(text: bytes, separator: str, quoted: bool, source: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    lines = io.StringIO(text[:_SAMPLE_BYTES].decode(errors="ignore").replace("\r", ""))
    reader = csv.reader(lines, delimiter=separator, quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE)
    rows, ends = [], []
    try:
        for row in islice(reader, header.SAMPLE_ROWS):
            rows.append(row)
            ends.append(reader.line_num)
    except csv.Error:
        if not rows or max(map(len, rows)) > 1:
            line = [0, *ends][-1] + 1
            raise MatineeError(f"{source}, line {line}: a field is longer than {MAX_FIELD:,} characters.") from None
    return rows, ends


def _parse(text: bytes, separator: str, quoted: bool, skipped_lines: int, width: int, source: str) -> pl.DataFrame:
    if width > MAX_COLUMNS:
        raise MatineeError(f"{source} has more than {MAX_COLUMNS:,} columns.")
    return pl.read_csv(
        text,
        has_header=False,
        separator=separator,
        quote_char='"' if quoted else None,
        skip_lines=skipped_lines,
        schema={str(at): pl.String for at in range(width)},
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    )


def _check_fields(table: Table, cells: pl.DataFrame, width: int) -> None:
    longest = cells.lazy().select(pl.all().str.len_bytes().max().fill_null(0)).collect().row(0)
    for column, length in zip(cells, longest, strict=True):
        if length > MAX_FIELD:
            long = (column.str.len_chars() > MAX_FIELD).fill_null(False).to_numpy()
            table.reject(long, lambda _: f"a field is longer than {MAX_FIELD:,} characters")
    extra = np.zeros(cells.height, np.bool_)
    for column in cells[:, width:]:
        if column.count():
            extra |= (column.str.strip_chars().fill_null("") != "").to_numpy()
    table.reject(extra, lambda _: f"the row has more than {width} fields; text that holds the separator needs quotes")
