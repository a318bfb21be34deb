"""Flags that several commands share."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

from typer import Argument, Option

import matinee
from matinee.data.reading.options import Options
from matinee.errors import MatineeError

Events = Annotated[str, Argument(metavar="EVENTS", help="A log: a file, Parquet shards, or a MovieLens folder or zip.")]
Items = Annotated[list[str] | None, Option(metavar="FILE", help="A catalogue. Repeat the flag to join several.")]
Users = Annotated[list[str] | None, Option(metavar="FILE", help="A table of users' attributes. May be repeated.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="A model folder.")]
Count = Annotated[int, Option("-n", metavar="N", help="Length of each list.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Write to a .csv, .parquet or .jsonl file.")]
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]
Effort = Annotated[Literal["quick", "standard", "best"] | None, Option(help="How long auto trains.")]
Threads = Annotated[int | None, Option(metavar="N", help="Threads to use; all cores by default.")]
Address = Annotated[
    str | None, Option("--cluster", metavar="ADDRESS", help="Work on a Ray cluster: HOST:PORT, or local to start one.")
]

# What a file of visits or a history can need.
REQUEST_FILE = ("user_col", "item_col", "rating_col", "time_col", "dates", "decimal", "encoding", "skip_bad_rows")


def clustered(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flag `--cluster`. It receives the connection, or None, as `cluster`."""

    @wraps(command)
    def wrapped(cluster: str | None, **arguments: Any) -> None:
        with matinee.Cluster(cluster) if cluster else nullcontext() as joined:
            command(**arguments, cluster=joined)

    return _with_flags(wrapped, command, "cluster", [_parameter("cluster", Address)])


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

        return _with_flags(wrapped, command, "reading", list(map(_flag, names)))

    return decorate


def group(name: str, record: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each field of a named tuple, which it receives as `name`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def wrapped(**arguments: Any) -> None:
            given = record(*map(arguments.pop, record._fields))
            command(**arguments, **{name: given})

        fields = get_type_hints(record, include_extras=True).items()
        return _with_flags(wrapped, command, name, [_parameter(field, kind) for field, kind in fields])

    return decorate


def _with_flags(wrapped: Any, command: Callable[..., None], name: str, flags: list[inspect.Parameter]) -> Any:
    """Typer reads a command's flags from its signature."""
    own = inspect.signature(command, eval_str=True).parameters.values()
    parameters = [part for each in own for part in (flags if each.name == name else [each])]
    wrapped.__signature__ = inspect.Signature(parameters)
    wrapped.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapped


def _parameter(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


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
    return _parameter(name, Annotated[kind | None, option])


def assignments(texts: list[str] | None, flag: str, last: bool = False) -> dict[str, str]:
    """Each text is split at its first equals sign, or at its `last`."""
    pairs = [text.rpartition("=") if last else text.partition("=") for text in texts or ()]
    for pair in pairs:
        if not pair[1]:
            raise MatineeError(f"{flag} takes KEY=VALUE, not '{''.join(pair)}'.")
    return {key.strip(): value.strip() for key, _, value in pairs}


def spread(arguments: list[str], flags: tuple[str, ...]) -> list[str]:
    """Rewrite `--like A B` as `--like A --like B`, since the parser takes one value a flag."""
    result: list[str] = []
    for argument in arguments:
        if len(result) > 1 and result[-2] in flags and not argument.startswith("-"):
            result.append(result[-2])
        result.append(argument)
    return result
