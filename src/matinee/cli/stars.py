"""`matinee predict` and `matinee preferences`."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Argument, Option

import matinee
from matinee.cli import flags
from matinee.cli.person import Person
from matinee.errors import MatineeError


@flags.reading_flags(*flags.REQUEST_FILE)
@flags.group("person", Person)
@flags.clustered
def predict(
    folder: flags.Folder,
    pairs: Annotated[str | None, Argument(help="A table of user, item and, optionally, timestamp.")] = None,
    everything: Annotated[bool, Option("--all", help="Every user's stars for every item.")] = False,
    keep_known: Annotated[bool, Option("--keep-known", help="With --all, keep real ratings and fill gaps.")] = False,
    item: Annotated[list[str] | None, Option(metavar="ITEM...", help="Ids or titles to rate for one person.")] = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
    threads: flags.Threads = None,
    *,
    cluster: Any,
    person: Person,
    reading: dict[str, Any],
) -> None:
    """Predict the stars that users would give."""
    from matinee.cli import output, terminal
    from matinee.data.reading.formats import open_table
    from matinee.data.reading.options import Options

    if bool(pairs) + everything + bool(item) != 1 or (person.given and not item):
        raise MatineeError("Give a file of pairs, or --all, or --item with one person (--user, --like, --history).")
    if keep_known and not everything:
        raise MatineeError("--keep-known goes with --all.")
    output.check_destination(out, pairs, person.history)
    model = matinee.load_served(folder)
    if everything:
        output.deliver(model.predict_batches(keep_known=keep_known, threads=threads, cluster=cluster), out, as_json)
    elif item:
        output.deliver([model.predict(items=item, **person.request(model, reading))], out, as_json, hidden=("user",))
    else:
        table = open_table(pairs, Options(**reading))
        output.deliver([model.predict(table, threads=threads, cluster=cluster)], out, as_json)
        terminal.note_skipped(table.skipped)


@flags.reading_flags(*flags.REQUEST_FILE)
@flags.group("person", Person)
def preferences(
    folder: flags.Folder,
    out: flags.Out = None,
    as_json: flags.Json = False,
    *,
    person: Person,
    reading: dict[str, Any],
) -> None:
    """Show the stars that each genre or other attribute adds for one person."""
    from matinee.cli import output, terminal

    output.check_destination(out, person.history)
    model = matinee.load_served(folder)
    found = model.preferences(**person.request(model, reading))
    if out or as_json:
        output.deliver([found], out, as_json)
    elif rows := [(f"{stars:+.2f}", attribute) for attribute, stars in found.rows() if abs(stars) >= 0.005]:
        terminal.table(rows, ("stars", "attribute"))
    else:
        terminal.say("Nothing is known of this person's taste. Give a known --user, or --like, --history or --taste.")
