"""`matinee evaluate` and `matinee tune`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from typer import Option

import matinee
from matinee.cli import flags
from matinee.cli.describe import show_summary
from matinee.errors import MatineeError

if TYPE_CHECKING:
    from matinee.report.comparison import Comparison
    from matinee.validation.search import Found


class SplitFlags(NamedTuple):
    split: Annotated[
        Literal["time", "last", "random", "folds", "users", "items"] | None,
        Option(help="What to hide; by default, the newest events."),
    ] = None
    share: Annotated[float | None, Option(metavar="0..1", help="How much to hide; 0.1 by default.")] = None
    last: Annotated[int | None, Option(metavar="N", help="For last: events of each user; 5 by default.")] = None
    folds: Annotated[int | None, Option(metavar="N", help="For folds: how many; 5 by default.")] = None
    repeats: Annotated[bool | None, Option("--repeats", help="Seen items may come again, as for music.")] = None
    seed: Annotated[int | None, Option(metavar="N", help="Seed for everything random.")] = None


@flags.reading_flags()
@flags.group("splitting", SplitFlags)
def evaluate(
    events: flags.Events,
    items: flags.Items = None,
    users: flags.Users = None,
    model: Annotated[list[str] | None, Option(metavar="NAME|FILE.toml", help="A model. May be repeated.")] = None,
    lists: Annotated[list[str] | None, Option(metavar="FILE", help="Another system's user, item, rank.")] = None,
    test: Annotated[str | None, Option(metavar="FILE", help="Test on this log, and train on all of EVENTS.")] = None,
    effort: flags.Effort = None,
    k: Annotated[int, Option("-k", metavar="K", help="Length of each list.")] = 10,
    report: Annotated[Path | None, Option(metavar="FILE.html", help="Also write a page of the results.")] = None,
    save_split: Annotated[Path | None, Option(metavar="DIR", help="Also write the train and test events.")] = None,
    as_json: flags.Json = False,
    threads: flags.Threads = None,
    *,
    splitting: SplitFlags,
    reading: dict[str, Any],
) -> None:
    """Compare models on a held-out part of a log."""
    from matinee.cli import output, terminal
    from matinee.report.evaluation import DEFAULT_MODELS

    output.check_destination(report, suffixes=(".html", ".htm"), flag="--report")
    data = matinee.read(events, items, users, **reading)
    if not as_json:
        show_summary(data, full=False)
    given = {key: value for key, value in splitting._asdict().items() if value is not None}
    given |= {"test": test and matinee.read(test, **reading), "lists": {path: path for path in lists or ()}}
    models = [matinee.Auto(effort=effort) if effort and name == "auto" else name for name in model or DEFAULT_MODELS]
    with terminal.progress() as progress:
        found = matinee.evaluate(data, models, k=k, threads=threads, progress=progress, **given)
    if as_json:
        print(json.dumps(found.to_dicts()))
    else:
        _show(found)
    if report:
        found.report(report)
    if save_split:
        found.save_split(save_split)


def _show(found: Comparison) -> None:
    from matinee.cli import terminal

    table = found.table.drop_nulls("ndcg")
    terminal.say()
    terminal.say(f"Hidden: {found.hidden}.")
    terminal.say(f"{found.visits:,} visits; {found.skipped_users:,} users liked nothing hidden, and were skipped.")
    accuracy = table.select(
        "model", "ndcg", "ndcg_low", "ndcg_high", "p_value", "recall", "precision", "map", "mrr", "hit_rate"
    )
    others = table.select("model", "rmse", "coverage", "diversity", "novelty", "fit_seconds", "latency_ms", "size_mb")
    for rows, headings in (
        (accuracy, ("model", f"NDCG@{found.k}", "from", "to", "p", "recall", "precision", "MAP", "MRR", "hit rate")),
        (others, ("model", "RMSE", "coverage", "diversity", "novelty", "fit s", "list ms", "MB")),
        (segments := found.segments.pivot("segment", index="model", values="ndcg"), segments.columns),
    ):
        terminal.say()
        terminal.table(rows.rows(), headings)
    for label, error in found.errors.items():
        terminal.say(f"{label} failed: {error}", style="red")


@flags.reading_flags()
@flags.clustered
def tune(
    events: flags.Events,
    model: Annotated[str, Option(metavar="NAME|FILE.toml", help="The model to tune.")],
    out: Annotated[Path, Option(metavar="FILE.toml", help="Where to write the best settings.")],
    items: flags.Items = None,
    users: flags.Users = None,
    seconds: Annotated[float, Option(min=0, metavar="S", help="The time budget.")] = 60,
    runs: Annotated[int | None, Option(min=1, metavar="N", help="Also stop after this many runs.")] = None,
    measure: Annotated[Literal["ndcg", "rmse"] | None, Option(help="By default, RMSE for models of stars.")] = None,
    changes: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting to hold still.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Seed for everything random.")] = None,
    threads: flags.Threads = None,
    *,
    cluster: Any,
    reading: dict[str, Any],
) -> None:
    """Search a model's settings on validation data, and write the best for `train --model`."""
    from matinee.cli import output, terminal

    output.check_destination(out, suffixes=(".toml",))
    gains: list[Found] = []

    def report(best: Found) -> None:
        if not gains or best.quality > gains[-1].quality:
            terminal.note(f"Run {best.runs}: {'RMSE' if best.quality < 0 else 'NDCG@10'} {abs(best.quality):.4f}")
        gains.append(best)

    settings: dict[str, Any] = flags.assignments(changes, "--set") | ({} if seed is None else {"seed": seed})
    data = (cluster or matinee).read(events, items, users, **reading)
    budget = dict[str, Any](seconds=seconds, runs=runs, cluster=cluster)
    try:
        matinee.tune(data, model, out=out, measure=measure, threads=threads, report=report, **budget, **settings)
    except KeyboardInterrupt:
        if not gains:
            raise MatineeError("Stopped before the first run had ended, so nothing was written.") from None
    best = gains[-1]
    terminal.say(f"{best.runs} runs took validation from {abs(best.start):.4f} to {abs(best.quality):.4f}.")
    terminal.say(f"Train with: matinee train {events} --model {out} --out DIR")
