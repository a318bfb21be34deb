"""`matinee serve` and `matinee retrain`."""

from __future__ import annotations

import os
from contextlib import closing
from typing import Annotated

from typer import Option

from matinee.cli import flags

Database = Annotated[
    str | None,
    Option(metavar="URL", envvar="MATINEE_DB", help="A SQLite file or postgresql://...; DIR/events.db by default."),
]
Port = Annotated[int, Option(min=0, max=65_535, metavar="N", help="The port to listen on.")]


def serve(
    folder: flags.Folder,
    db: Database = None,
    host: Annotated[str, Option(help="The address. Any but loopback needs MATINEE_API_KEY.")] = "127.0.0.1",
    port: Port = 8000,
    workers: Annotated[int, Option(min=1, metavar="N", help="How many processes answer.")] = 1,
    retrain_every: Annotated[float | None, Option(min=0, metavar="HOURS", help="Retrain on this schedule.")] = None,
) -> None:
    """Serve a model over HTTP, with a web page, and learn from the events that come in."""
    from matinee.cli import terminal
    from matinee.service import server

    def announce(address: str) -> None:
        terminal.say(f"Open {address} in a browser. The API is at {address}docs, and Ctrl-C stops.", style="bold")

    server.serve(folder, db, host, port, workers, retrain_every and retrain_every * 3600, announce)


def retrain(
    folder: flags.Folder,
    db: Database = None,
    rollback: Annotated[bool, Option("--rollback", help="Go back to the previous model instead.")] = False,
    nice: Annotated[bool, Option("--nice", help="Leave the processor to a running service when it needs it.")] = False,
    threads: flags.Threads = None,
) -> None:
    """Train a served model again, with the stored events. A running service switches to it."""
    if nice and hasattr(os, "nice"):
        os.nice(15)
    from matinee.cli import terminal
    from matinee.recommender.folder import version_of
    from matinee.service import retraining
    from matinee.service.store import Store, default_url

    version_of(folder)
    with closing(Store(db or default_url(folder))) as store:
        if rollback:
            message = f"Model {retraining.roll_back(folder, store).version} is live again."
        else:
            with terminal.progress() as progress:
                message = retraining.retrain(folder, store, threads, progress)
    terminal.say(message)
