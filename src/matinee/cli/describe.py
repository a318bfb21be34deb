"""`matinee inspect` and `matinee models`."""

from __future__ import annotations

import inspect as introspection
import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

import matinee
from matinee.cli import flags

if TYPE_CHECKING:
    from matinee.models import Model

_ROLES = {"value": "feedback", "type": "event type"}


@flags.reading_flags()
def inspect(
    events: flags.Events,
    items: flags.Items = None,
    users: flags.Users = None,
    as_json: flags.Json = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Show what Matinee understands of a log."""
    data = matinee.read(events, items, users, **reading)
    if as_json:
        print(json.dumps(matinee.inspect(data)))
    else:
        show_summary(data, full=True)


def show_summary(data: matinee.Dataset, full: bool) -> None:
    from matinee.cli import terminal

    found = matinee.inspect(data)
    columns = {name: _ROLES.get(role, role) for name, role in found["columns"].items() if full or role != "unused"}
    span = f"{found['first_event'][:10]} to {found['last_event'][:10]}" if data.timed else "none"
    liked = (
        f" ({found['liked'] / len(data.histories.items):.0%} are likes)"
        if data.feedback.rated and found["events"]
        else ""
    )
    rows = {
        "Log": f"{found['events']:,} events, {found['users']:,} users, {found['items']:,} items",
        "Columns": _listing(columns),
        "Feedback": data.feedback.describe() + liked,
        "Times": span,
        "Skipped": _count(found["skipped_rows"], "bad rows"),
        "Left out": _count(found["zero_rows"], "rows with an amount of zero"),
    }
    if full:
        stands = "the later rating stands" if data.feedback.rated else "they add up"
        rows |= {
            "With events": f"{found['users_with_events']:,} users, {found['items_with_events']:,} items",
            "Repeats": _count(found["repeats"], f"events repeat a user and item; {stands}") or "none",
            "Catalogue": _listing(found["item_attributes"]) or "none",
            "Not in it": _count(found["items_missing_from_catalogue"], "items of the log"),
            "User table": _listing(found["user_attributes"]) or "none",
        }
    terminal.table((label, text) for label, text in rows.items() if text)


def _listing(kinds: dict[str, str]) -> str:
    return ", ".join(name if name == kind else f"{name} ({kind})" for name, kind in kinds.items())


def _count(count: int, what: str) -> str:
    return f"{count:,} {what}" if count else ""


def models(
    name: Annotated[str | None, Argument(help="A model to describe.")] = None, as_json: flags.Json = False
) -> None:
    """List the models, or show one's settings."""
    from matinee.cli import terminal
    from matinee.pipeline.registry import MODELS, model_class

    found = [_description(model) for model in ([model_class(name)] if name else MODELS.values())]
    if as_json:
        print(json.dumps(found))
    elif name:
        terminal.say(found[0]["description"] + "\n")
        settings = found[0]["settings"]
        rows = ((key, _typed(each["default"]), each["description"]) for key, each in settings.items())
        terminal.table(rows, ("setting", "default", "meaning"))
    else:
        terminal.table(((model["name"], model["summary"]) for model in found), ("model", "idea"))


def _typed(value: Any) -> str:
    """A default as `--set` takes it."""
    return ",".join(map(_typed, value)) if isinstance(value, list) else json.dumps(value).strip('"')


def _description(model: type[Model]) -> dict[str, Any]:
    text = introspection.getdoc(model) or ""
    settings = {}
    for key, schema in model.model_json_schema()["properties"].items():
        choices = f" One of: {', '.join(schema['enum'])}." if "enum" in schema else ""
        settings[key] = {"default": schema.get("default"), "description": schema["description"] + choices}
    summary = " ".join(text.partition("\n\n")[0].split())
    return {"name": model.name, "summary": summary, "description": " ".join(text.split()), "settings": settings}
