"""`matinee explain` and `matinee audit`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument

import matinee
from matinee.cli import flags
from matinee.cli.person import ListRules, Person

_USERS_SHOWN = 12


@flags.reading_flags(*flags.REQUEST_FILE)
@flags.group("person", Person)
@flags.group("shaping", ListRules)
def explain(
    folder: flags.Folder,
    item: Annotated[str, Argument(help="An id or a title.")],
    n: flags.Count = 10,
    as_json: flags.Json = False,
    *,
    person: Person,
    shaping: ListRules,
    reading: dict[str, Any],
) -> None:
    """Show why an item is, or is not, in one person's list."""
    from matinee.cli import terminal

    model = matinee.load_served(folder)
    found = model.explain(item=item, n=n, **person.request(model, reading), **shaping.keywords())
    if as_json:
        print(json.dumps(found.to_dict()))
        return
    terminal.say(found.title, style="bold")
    for line in (found.verdict, *(note for note in found.rules if note not in found.verdict)):
        terminal.say(line)
    for rows, headings in (
        (
            [(name, "yes" if proposed else "", effect) for name, proposed, effect in found.sources.rows()],
            ("source", "proposed it", "effect"),
        ),
        (found.history.drop("item").rows(), ("in the history", "effect")),
        (found.attributes.rows(), ("in common with the history", "weight")),
    ):
        if rows:
            terminal.say()
            terminal.table(rows, headings)


@flags.reading_flags()
def audit(
    source: Annotated[str, Argument(metavar="DIR|EVENTS", help="A model folder, or a log.")],
    items: flags.Items = None,
    out: flags.Out = None,
    as_json: flags.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """List suspected fake accounts, with their targets and the evidence."""
    from matinee.cli import output, terminal
    from matinee.recommender.folder import MANIFEST

    output.check_destination(out, source, *items or ())
    is_model = Path(source, MANIFEST).is_file()
    found = matinee.audit(
        matinee.load_served(source).current_data() if is_model else matinee.read(source, items, **reading)
    )
    if out or as_json:
        output.deliver([found], out, as_json)
        return
    for title, attack, evidence, users in (
        found.group_by("title", "attack", "evidence", maintain_order=True).agg("user").rows()
    ):
        more = f", and {len(users) - _USERS_SHOWN:,} more" if len(users) > _USERS_SHOWN else ""
        terminal.say(f"{title}: {attack}", style="bold")
        terminal.say(f"  {evidence}")
        terminal.say(f"  Users {', '.join(users[:_USERS_SHOWN])}{more}")
    count = found["user"].n_unique()
    terminal.say(f"{count:,} suspects. Pipelines discount them, and --out lists them all." if count else "No suspects.")
