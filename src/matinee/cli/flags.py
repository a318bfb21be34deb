"""Flags that several commands share."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from matinee.data.reading.options import Options
from matinee.errors import MatineeError

Events = Annotated[str, Argument(metavar="EVENTS", help="A log: a file, Parquet shards, or a MovieLens folder or zip.")]
Items = Annotated[list[str] | None, Option(metavar="FILE", help="A catalogue. Repeat the flag to join several.")]
Users = Annotated[list[str] | None, Option(metavar="FILE", help="A table of users' attributes. May be repeated.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="A model folder.")]
Count = Annotated[int, Option("-n", metavar="N", help="Length of each list.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Write to a .csv, .parquet or .jsonl file.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads to use; all cores by default.")]
User = Annotated[str | None, Option(metavar="ID", help="A user. An unknown one is a newcomer.")]
Like = Annotated[list[str] | None, Option(metavar="ITEM...", help="Ids or titles that the person likes.")]
Dislike = Annotated[list[str] | None, Option(metavar="ITEM...", help="Ids or titles that they dislike.")]
History = Annotated[str | None, Option(metavar="FILE", help="Their ratings, or a Letterboxd, IMDb or Netflix export.")]
Taste = Annotated[
    list[str] | None, Option(metavar="NAME=0..5...", help="How much they like a genre or other attribute.")
]

# What a file of visits or a history can need.
REQUEST_FILE = ("user_col", "item_col", "rating_col", "time_col", "dates", "decimal", "encoding", "skip_bad_rows")


def reading_flags(*only: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each of the reader's options, or `only` some. It receives them as `reading`."""
    names = only or tuple(Options.model_fields)

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def wrapped(**arguments: Any) -> None:
            reading = {name: value for name in names if (value := arguments.pop(name)) is not None}
            if "weights" in reading:
                reading["weights"] = assignments(reading["weights"], "--weight")
            command(**arguments, reading=reading)

        own = inspect.signature(command, eval_str=True).parameters.values()
        parameters = [*(each for each in own if each.name != "reading"), *map(_flag, names)]
        wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        wrapped.__annotations__ = {each.name: each.annotation for each in parameters}
        return wrapped

    return decorate


def _flag(name: str) -> inspect.Parameter:
    field = Options.model_fields[name]
    kind: Any = field.annotation
    flag, metavar = f"--{name.replace('_', '-')}", "COLUMN" if name.endswith("_col") else None
    if name == "weights":
        kind, flag, metavar = list[str], "--weight", "TYPE=NUMBER"
    elif name == "header":
        flag = "--header/--no-header"
    elif name == "scale":
        metavar = "LOW HIGH"
    option = Option(flag, metavar=metavar, help=field.description)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def assignments(texts: list[str] | None, flag: str) -> dict[str, str]:
    pairs = [text.partition("=") for text in texts or ()]
    for key, sign, _ in pairs:
        if not sign:
            raise MatineeError(f"{flag} takes KEY=VALUE, not '{key}'.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def spread(arguments: list[str], flags: tuple[str, ...]) -> list[str]:
    """Rewrite `--like A B` as `--like A --like B`, since the parser takes one value a flag."""
    result: list[str] = []
    for argument in arguments:
        if len(result) > 1 and result[-2] in flags and not argument.startswith("-"):
            result.append(result[-2])
        result.append(argument)
    return result
