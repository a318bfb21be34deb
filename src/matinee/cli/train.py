"""`matinee train`."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import matinee
from matinee.cli import flags
from matinee.cli.describe import show_summary


@flags.reading_flags()
@flags.clustered
def train(
    out: Annotated[Path, Option(metavar="DIR", help="The model folder to write or replace.")],
    events: Annotated[str | None, Argument(metavar="EVENTS", help="A log. A new site gives only --items.")] = None,
    items: flags.Items = None,
    users: flags.Users = None,
    model: Annotated[str, Option(metavar="NAME|FILE.toml", help="See `matinee models`.")] = "auto",
    changes: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A model setting.")] = None,
    effort: flags.Effort = None,
    repeats: Annotated[bool, Option("--repeats", help="Recommend seen items too, as for music.")] = False,
    seed: Annotated[int | None, Option(metavar="N", help="Seed for everything random.")] = None,
    threads: flags.Threads = None,
    *,
    cluster: Any,
    reading: dict[str, Any],
) -> None:
    """Train a model on a log, and save it."""
    from matinee.cli import terminal
    from matinee.pipeline.registry import make_model
    from matinee.recommender.api import standing_rules
    from matinee.recommender.folder import check_target

    started = time.perf_counter()
    given = {"seed": seed, "repeats": repeats or None, **flags.assignments(changes, "--set")}
    chosen = make_model(model, **{key: value for key, value in given.items() if value is not None})
    if effort and "effort" in type(chosen).model_fields:
        chosen = chosen.using(effort=effort)
    rules = standing_rules(model)
    check_target(out)
    data = (cluster or matinee).read(events, items, users, **reading)
    show_summary(data, full=False)
    with terminal.progress() as progress:
        trained = matinee.train(data, chosen, rules=rules, threads=threads, progress=progress)
    trained.save(out)
    # Compiling what a request needs now keeps the first `matinee recommend` quick.
    trained.recommend(trained.users.first())  # type: ignore[arg-type]
    terminal.say(f"Trained {chosen.name} in {time.perf_counter() - started:.1f} s, and saved it to {out}")
    if count := len(trained.model.suspects):
        terminal.note(f"{count:,} accounts look fake, and were discounted. See: matinee audit {out}")
    if trained.validation:
        terminal.say()
        parts = sorted(trained.validation.contributions, key=lambda part: -part.gain)
        rows = (
            (name, alone, f"{recall:.0%}", f"{gain:+.2%}", "" if kept else "dropped")
            for name, alone, recall, gain, kept in parts
        )
        terminal.table(rows, ("source", "NDCG@10", "recall", "loss without", ""))
    show_validation(trained)


def show_validation(trained: matinee.Recommender) -> None:
    from matinee.cli import terminal

    if found := trained.validation:
        best = found.best_source
        terminal.say()
        rows = [(trained.model.name, found.pipeline), (f"best single source ({best})", found.sources[best])]
        rows += [("popular", found.sources["popular"])] if "popular" in found.sources else []
        terminal.table(rows, (f"Validation on {found.visits:,} held-out visits", "NDCG@10"))
    elif isinstance(trained.model, matinee.Auto):
        terminal.say("The log is too small for validation, so the sources are blended with standard weights.")
