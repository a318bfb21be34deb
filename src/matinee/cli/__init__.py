"""The command line: it parses, calls and prints. Heavy imports wait inside the commands, so that help is instant."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

import matinee
from matinee.cli import compare, demo, describe, embeddings, lists, onboard, serve, stars, train, update, why
from matinee.cli.flags import spread
from matinee.cli.stopping import promptly
from matinee.errors import MatineeError

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
_OF_SEVERAL = (
    *("--like", "--dislike", "--unseen", "--item", "--taste", "--attribute"),
    *("--allow", "--exclude", "--withdraw", "--restore", "--forget"),
)
# A server ends in its own time, once it has answered what it has begun.
_SERVERS = (demo.demo, serve.serve)
for command in (
    *(demo.demo, describe.inspect, train.train, lists.recommend, lists.similar),
    *(serve.serve, serve.retrain, update.update),
    *(compare.evaluate, compare.tune),
    *(onboard.onboard, why.explain, why.audit),
    *(stars.predict, stars.preferences, embeddings.embeddings, describe.models),
):
    app.command()(command if command in _SERVERS else promptly()(command))


def _version(wanted: bool) -> None:
    if wanted:
        print(f"matinee {matinee.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """From a log of ratings or plays to ranked recommendations."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command. A user's mistake gets one message and exit status 2."""
    # Imports make many objects and little garbage. Searching them, also at exit, would take a fifth of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app(spread(sys.argv[1:] if arguments is None else arguments, _OF_SEVERAL), prog_name="matinee")
    except (MatineeError, OSError) as error:
        from matinee.cli.terminal import plain

        named = isinstance(error, OSError) and error.filename
        print("Error:", plain(f"{error.filename}: {os.strerror(error.errno)}" if named else error), file=sys.stderr)  # type: ignore[union-attr, arg-type]
        sys.exit(2)
