"""Tables, notes and progress bars. Users' text is never read as markup or as terminal codes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from matinee.workers import Progress


def plain(value: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))


def _console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 10_000  # A pipe gets whole lines.
    return console


def say(text: str = "", style: str | None = None) -> None:
    _console().print(plain(text), style=style, soft_wrap=True)


def note(text: str) -> None:
    """A remark beside the result, kept off standard output."""
    _console(stderr=True).print(plain(text), style="yellow", soft_wrap=True)


def note_skipped(count: int) -> None:
    if count:
        note(f"Skipped {count:,} bad rows.")


def table(rows: Iterable[Sequence[Any]], headings: Sequence[str] = ()) -> None:
    shape = box.SIMPLE_HEAD if headings else None
    grid = Table(box=shape, show_header=bool(headings), show_edge=False, pad_edge=False)
    rows = list(rows)
    for at, heading in enumerate(headings):
        numeric = any(
            isinstance(row[at], int | float) or re.fullmatch(r"[+-][\d.]+%?|\d+%", str(row[at])) for row in rows
        )
        grid.add_column(heading, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        grid.add_row(
            *(f"{cell:.3f}" if isinstance(cell, float) else plain("" if cell is None else cell) for cell in row)
        )
    _console().print(grid)


@contextmanager
def progress() -> Iterator[Progress]:
    """Bars on a terminal. Elsewhere, a line for each main stage."""
    from rich import progress as bars

    console = _console(stderr=True)
    columns = (bars.SpinnerColumn(), bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeElapsedColumn())
    display = bars.Progress(*columns, console=console, transient=True, disable=not console.is_terminal)

    def track(description: str, steps: Sequence[Any]) -> Iterator[Any]:
        if not console.is_terminal and not display.tasks and description not in announced:
            announced.add(description)
            console.print(f"{description}...")
        task = display.add_task("  " * len(display.tasks) + description, total=len(steps))
        try:
            for step in steps:
                yield step
                display.advance(task)
        finally:
            display.remove_task(task)

    announced: set[str] = set()
    with display:
        yield track
