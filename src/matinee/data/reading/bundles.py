"""Public data sets that come as a folder or a zip of several files: MovieLens and its relatives."""

from __future__ import annotations

import os
import zipfile
from dataclasses import dataclass, field
from pathlib import Path

from matinee.data.reading import archives
from matinee.data.reading.archives import File
from matinee.data.reading.formats import Source, read_file
from matinee.data.reading.options import Options
from matinee.data.reading.table import Table

_LOG = "user item rating timestamp"
_GENRES_100K = (
    "unknown Action Adventure Animation Children's Comedy Crime Documentary Drama Fantasy Film-Noir Horror Musical "
    "Mystery Romance Sci-Fi Thriller War Western"
)


@dataclass(frozen=True)
class _Layout:
    """File names, each with its separator and columns where it has no header."""

    log: dict[str, tuple[str, str] | None]
    items: dict[str, tuple[str, str] | None]
    users: dict[str, tuple[str, str] | None] = field(default_factory=dict)


_LAYOUTS = (
    _Layout(
        {"u.data": ("\t", _LOG)},
        {"u.item": ("|", f"item title released video url {_GENRES_100K}")},
        {"u.user": ("|", "user age gender occupation zipcode")},
    ),
    _Layout(
        {"ratings.dat": ("::", _LOG)},
        {"movies.dat": ("::", "item title genres"), "tags.dat": ("::", "user item tag timestamp")},
        {"users.dat": ("::", "user gender age occupation zipcode")},
    ),
    _Layout({"ratings.csv": None}, {"movies.csv": None, "tags.csv": None, "links.csv": None}, {"users.csv": None}),
    _Layout({"user_artists.dat": None}, {"artists.dat": None}),
)


def open_bundle(source: Source, options: Options) -> tuple[Table, list[Table], list[Table]] | None:
    """The log, item tables and user tables, if `source` is a folder or zip with a known layout."""
    files = {file.name: file for file in _contents(source)}
    for layout in _LAYOUTS:
        if layout.log.keys() <= files.keys():
            log, items, users = (
                [_table(files[name], form, given) for name, form in group.items() if name in files]
                for group, given in (
                    (layout.log, options),
                    (layout.items, options.for_side_file()),
                    (layout.users, options.for_side_file()),
                )
            )
            return log[0], items, users
    return None


def _contents(source: Source) -> list[File]:
    if not isinstance(source, str | os.PathLike):
        return []
    path = Path(source).expanduser()
    if path.is_dir():
        return [File.at(child) for child in sorted(path.iterdir())]
    is_zip = path.suffix.lower() == ".zip" and zipfile.is_zipfile(path)
    return archives.unzip(File.at(path).read(), str(path)) if is_zip else []


def _table(file: File, form: tuple[str, str] | None, options: Options) -> Table:
    if form is None:
        return read_file(file, options)
    separator, columns = form
    table = read_file(file, options.using(separator=separator), names=columns.split())
    table.options = options
    return table
