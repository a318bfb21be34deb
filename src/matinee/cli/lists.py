"""`matinee recommend` and `matinee similar`."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Argument, Option

import matinee
from matinee.cli import flags
from matinee.cli.person import ListRules, Person
from matinee.errors import MatineeError


@flags.reading_flags(*flags.REQUEST_FILE)
@flags.group("person", Person)
@flags.group("shaping", ListRules)
@flags.clustered
def recommend(
    folder: flags.Folder,
    visits: Annotated[str | None, Option(metavar="FILE", help="A table of user and, optionally, timestamp.")] = None,
    everyone: Annotated[bool, Option("--all", help="A list for every known user.")] = False,
    n: flags.Count = 10,
    out: flags.Out = None,
    as_json: flags.Json = False,
    reasons: Annotated[bool, Option("--reasons", help="Add titles and reasons to lists for many users.")] = False,
    threads: flags.Threads = None,
    *,
    person: Person,
    shaping: ListRules,
    cluster: Any,
    reading: dict[str, Any],
) -> None:
    """Recommend items to one person, or to many."""
    from matinee.cli import output, terminal
    from matinee.data.reading.formats import open_table
    from matinee.data.reading.options import Options

    if person.given + bool(visits) + everyone > 1:
        raise MatineeError("Ask for one person (--user, --like, --history), or --visits, or --all; not several.")
    output.check_destination(out, visits, person.history)
    model = matinee.load_served(folder)
    if visits or everyone:
        table = open_table(visits, Options(**reading)) if visits else None
        lists = model.recommend_batches(
            n=n, visits=table, at=person.at, reasons=reasons, threads=threads, cluster=cluster, **shaping.keywords()
        )
        output.deliver(lists, out, as_json)
        terminal.note_skipped(table.skipped if table else 0)
        return
    picks = model.recommend(n=n, **person.request(model, reading), **shaping.keywords())
    if picks.is_empty():
        terminal.note("No item is left that passes the rules. Check the spelling of any value in --where.")
    if person.user is not None and picks["newcomer"].any():
        terminal.note(f"User '{person.user}' has no events in this model, so this is a newcomer's list.")
    output.deliver([picks], out, as_json, hidden=("user", "newcomer"))


@flags.clustered
def similar(
    folder: flags.Folder,
    item: Annotated[str | None, Argument(help="An id or a title.")] = None,
    everything: Annotated[bool, Option("--all", help="A list for every item.")] = False,
    where: Annotated[str | None, Option(metavar="FILTER", help="Only items that pass this filter.")] = None,
    n: flags.Count = 10,
    out: flags.Out = None,
    as_json: flags.Json = False,
    threads: flags.Threads = None,
    *,
    cluster: Any,
) -> None:
    """List the items most like one item, or like each."""
    from matinee.cli import output

    if everything == (item is not None):
        raise MatineeError("Name one item, or use --all.")
    output.check_destination(out)
    model = matinee.load_served(folder)
    if item is None:
        output.deliver(model.similar_batches(n, threads=threads, cluster=cluster, where=where), out, as_json)
    else:
        output.deliver([model.similar(item, n, where=where)], out, as_json, hidden=("seed",))
