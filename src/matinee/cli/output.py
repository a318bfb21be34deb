"""Streams of frames to a file, to JSON or to the screen."""

from __future__ import annotations

import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

import polars as pl

from matinee import files
from matinee.errors import MatineeError

_IDS = ("user", "item", "seed")
_FORMULA = r"^\s*[=+\-@]"
# An id must still join to the user's own, so only one that could call a function or a program is changed.
_CALL = _FORMULA + r".*([A-Za-z]\(|\|.*!)"


def check_destination(
    out: Path | None, *inputs: str | None, suffixes: Collection[str] = (), flag: str = "--out"
) -> None:
    if out is None:
        return
    if out.exists() and any(path and Path(path).exists() and out.samefile(path) for path in inputs):
        raise MatineeError(f"{flag} would overwrite {out}, which this command reads. Choose another name.")
    if out.suffix.lower() not in (suffixes or _WRITERS):
        raise MatineeError(f"{flag} must end in {' or '.join(suffixes or _WRITERS)}, and {out} does not.")
    if out.is_dir() or not out.parent.is_dir():
        raise MatineeError(f"{out} cannot be written: {'it is a folder' if out.is_dir() else 'its folder is missing'}.")


def deliver(frames: Iterable[pl.DataFrame], out: Path | None, as_json: bool, hidden: tuple[str, ...] = ()) -> None:
    """Holds one frame at a time. A table on the screen leaves out the `hidden` columns."""
    stream = _echoed_as_json(frames) if as_json else iter(frames)
    if out:
        with files.replacing(out.resolve()) as draft:
            _WRITERS[out.suffix.lower()](stream, draft)
        return
    for number, frame in enumerate(stream):
        if as_json:
            continue
        if number == 0 and frame.height <= 1000:
            from matinee.cli import terminal

            shown = frame.drop(hidden, strict=False)
            terminal.table(shown.iter_rows(), shown.columns)
        else:
            sys.stdout.write(_csv(frame, header=number == 0))


def _echoed_as_json(frames: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    opening = "["
    for frame in frames:
        if frame.height:
            sys.stdout.write(opening + frame.write_json()[1:-1])
            opening = ","
        yield frame
    print("[]" if opening == "[" else "]")


def _csv(frame: pl.DataFrame, header: bool) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    safe = [
        pl.col(name).str.replace(f"(?s)({_CALL if name in _IDS else _FORMULA})", "'$1")
        for name, kind in frame.schema.items()
        if kind == pl.String
    ]
    return frame.with_columns(safe).write_csv(include_header=header)


def _write_csv(frames: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_csv(frame, header=number == 0) for number, frame in enumerate(frames))


def _write_lines(frames: Iterator[pl.DataFrame], path: Path) -> None:
    with path.open("wb") as file:
        for frame in frames:
            frame.write_ndjson(file)


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path) -> None:
    """Frames are made here, where Ctrl-C and errors reach us, and parked on disk for Polars to stream."""
    with files.scratch(files.draft_of(path)) as folder:
        folder.mkdir()
        parts = []
        for number, frame in enumerate(frames):
            parts.append(folder / f"{number}.parquet")
            frame.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False, hive_partitioning=False).sink_parquet(path)


_WRITERS: dict[str, Callable[[Iterator[pl.DataFrame], Path], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".jsonl": _write_lines,
    ".ndjson": _write_lines,
}
