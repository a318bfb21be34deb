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
    items: Annotated[list[str] | None, Option(metavar="FILE", help="Catalogue rows to add or change.")] = None,
    users: Annotated[list[str] | None, Option(metavar="FILE", help="Users' attributes to add or change.")] = None,
    withdraw: Annotated[list[str] | None, Option(metavar="ITEM...", help="Keep these out of every list.")] = None,
    restore: Annotated[list[str] | None, Option(metavar="ITEM...", help="Undo --withdraw.")] = None,
    forget: Annotated[list[str] | None, Option(metavar="USER...", help="Treat these users as strangers.")] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Tell a saved model what has happened since, without training it again. A running service sees it at once."""
    from matinee.cli import terminal
    from matinee.service import served
    from matinee.service.store import Change

    if not (events or items or users or withdraw or restore or forget):
        raise MatineeError("Give --events, --items, --users, --withdraw, --restore or --forget.")
    model, changes, lines = matinee.load_served(folder), [], []
    for kind, add, paths in (("listed", model.add_items, items), ("user", model.add_users, users)):
        for path in paths or ():
            changes += Change.of_rows(kind, rows := add(path, **reading))
            lines.append(f"Rows from {path}: {rows.height:,}")
    for path in events or ():
        before = len(model.live.log)
        model.add_events(path, **reading)
        changes += [Change("event", arrived, *event) for event, arrived in list(model.live.log.values())[before:]]
        lines.append(f"Events from {path}: {len(model.live.log) - before:,}")
    for kind, done, named in (("withdraw", "Withdrawn", withdraw), ("restore", "Restored", restore)):
        for item, title in getattr(model, kind)(named).items():
            changes.append(Change.of(kind, item=item))
            lines.append(f"{done}: {title} [id {item}]")
    for user in forget or ():
        lines.append(f"Forgotten: {user}{'' if model.live.knows(user) else ', who had no events'}")
        model.forget(user)
        changes.append(Change.of("forget", user=user))
    # A service lays its store over the folder, so there a change must come after those in the store.
    if url := served.store_of(folder):
        served.publish(url, changes)
        lines.append("These went to the service's store.")
    else:
        model.save(folder)
    terminal.say("\n".join(lines))
