"""Finding where a sheet of text cells starts, below any title rows, and whether it has a header."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from matinee.data.reading import names
from matinee.data.reading.options import Options
from matinee.data.reading.table import Table, as_text

SAMPLE_ROWS = 200

Row = Sequence[str | None]

_NUMERIC = re.compile(r"[-+]?[\d.,]*\d%?|\d+[-/.]\d+[-/.]\d+.*")


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def _has_numbers(row: Row) -> bool:
    return any(_NUMERIC.fullmatch(cell) for cell in _filled(row))


def known_names(row: Row, options: Options) -> int:
    """How many of a row's cells are usual column names, or ones that the user gave."""
    given = {names.key(name) for name in options.named_columns if not name.isdecimal()}
    return sum(key in names.KNOWN or key in given for key in map(names.key, _filled(row)))


def usual(counts: Sequence[int]) -> int:
    """The commonest count, and of equally common ones the largest."""
    return max(Counter(counts).items(), key=lambda pair: pair[::-1], default=(0, 0))[0]


def find_start(rows: Sequence[Row], options: Options) -> tuple[int, bool]:
    """The first row that belongs to the table, and whether it is a header."""
    filled = [len(_filled(row)) for row in rows]
    if options.grid:
        return next((at for at, count in enumerate(filled) if count > 1), 0), options.header is not False
    width = usual([count for count in filled if count])
    full = [at for at, count in enumerate(filled) if count >= width]
    known = [known_names(row, options) for row in rows]
    # A title row such as "Exported, 2024" has numbers too, so two usual names outrank the first row of numbers.
    best = max(range(len(rows)), key=known.__getitem__)
    data = next((at for at in full if _has_numbers(rows[at])), len(rows))
    if options.header is not False and known[best] > 1 and not _has_numbers(rows[best]):
        return best, True
    above = [at for at in range(min(data, full[0] + 1)) if filled[at] >= min(width, 2) and not _has_numbers(rows[at])]
    if options.header is not False and above and (known[above[-1]] or data < len(rows) or options.header):
        return above[-1], True
    first = next((at for at in range(full[0]) if filled[at] > 1 and _NUMERIC.fullmatch(_filled(rows[at])[0])), full[0])
    return first, bool(options.header)


def _labels(header: Row | None, width: int) -> list[str]:
    labels = [(cell or "").strip() for cell in header or ()]
    return labels + [""] * (width - len(labels))


def used_columns(cells: pl.DataFrame, header: Row | None) -> list[int]:
    labels = _labels(header, cells.width)
    return [
        at for at, column in enumerate(cells) if labels[at] or (column.count() and as_text(column.drop_nulls()).count())
    ]


def table_of(
    cells: pl.DataFrame,
    header: Row | None,
    source: str,
    options: Options,
    locate: Callable[[int], str],
    used: list[int] | None = None,
) -> Table:
    """Name the columns of text `cells`, and set aside what is not data: empty rows and columns, repeated headers."""
    labels, used = _labels(header, cells.width), used or used_columns(cells, header)
    seen: Counter[str] = Counter()
    columns = {}
    for place, at in enumerate(used, start=1):
        name = labels[at] or (f"unnamed {place}" if header else str(place))
        seen[name] += 1
        columns[name if seen[name] == 1 else f"{name} ({seen[name]})"] = cells.to_series(at)
    table = Table(pl.DataFrame(columns), source, options, header is not None, locate)
    if columns:
        table.ignored = _matching(table.frame, [""] * len(used))
        if header and len(used) > 1:
            table.ignored |= _matching(table.frame, [labels[at] for at in used])
    return table


def _matching(frame: pl.DataFrame, values: list[str]) -> np.ndarray:
    """Which rows hold just these values. Each column looks only at the rows that the ones before it left."""
    first = pl.first().fill_null("")
    # Comparing is far cheaper than stripping, and anything blank sorts before "!".
    rows = frame.lazy().select(((first < "!") | (first == values[0])).arg_true()).collect().to_series()
    for column, value in zip(frame, values, strict=True):
        rows = rows.filter(column.gather(rows).fill_null("").str.strip_chars() == value)
        if rows.is_empty():
            break
    matches = np.zeros(frame.height, np.bool_)
    matches[rows.to_numpy()] = True
    return matches
