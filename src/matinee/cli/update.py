"""`matinee update`."""

from __future__ import annotations

from typing import Annotated, Any

from typer import Option

import matinee
from matinee.cli import flags
from matinee.errors import MatineeError


@flags.reading_flags(*flags.REQUEST_FILE)
def update(
    folder: flags.Folder,
    events: Annotated[list[str] | None, Option(metavar="FILE", help="Events to add, on the model's scale.")] = None,
    items: Annotated[list[str] | None, Option(metavar="FILE", help="Catalogue rows to add or replace.")] = None,
    users: Annotated[list[str] | None, Option(metavar="FILE", help="Users' attributes to add or replace.")] = None,
    withdraw: Annotated[list[str] | None, Option(metavar="ITEM...", help="Keep these out of every list.")] = None,
    restore: Annotated[list[str] | None, Option(metavar="ITEM...", help="Undo --withdraw.")] = None,
    forget: Annotated[list[str] | None, Option(metavar="USER...", help="Treat these users as strangers.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Tell a saved model what has happened since, without training it again."""
    from matinee.cli import terminal

    if not (events or items or users or withdraw or restore or forget):
        raise MatineeError("Give --events, --items, --users, --withdraw, --restore or --forget.")
    model = matinee.load(folder)
    before = len(model.live.log)
    for add, paths in ((model.add_items, items), (model.add_users, users), (model.add_events, events)):
        for path in paths or ():
            add(path, **reading)
    added = len(model.live.log) - before
    model.withdraw(withdraw)
    model.restore(restore)
    for user in forget or ():
        model.forget(user)
    model.save(folder)
    catalogue = f"{len(model.items):,} items, {len(model.live.withdrawn):,} of them withdrawn"
    terminal.say(f"Added {added:,} events. {folder} has {catalogue}.")
