"""A comparison as one HTML page."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from matinee.data.summary import inspect
from matinee.recommender.titles import Titles
from matinee.report import charts

if TYPE_CHECKING:
    from matinee.report.comparison import Comparison

_MODELS_SHOWN, _LATEST = 4, 10


def render(found: Comparison) -> str:
    own = [label for label in found.ranking if label not in charts.GREYS]
    colours = charts.GREYS | dict(zip(own, cycle(charts.PALETTE)))
    environment = jinja2.Environment(loader=jinja2.PackageLoader("matinee.report", ""), autoescape=True)
    return environment.get_template("page.html").render(
        found=found,
        log=inspect(found.data),
        rows=found.table.to_dicts(),
        colours=colours,
        charts=_charts(found, colours) if found.ranking else {},
        people=_people(found),
    )


def _charts(found: Comparison, colours: dict[str, str]) -> dict[str, Any]:
    table, k = found.table.drop_nulls("ndcg"), found.k
    drawn = {
        "activity": found.data.timed and charts.activity(found.data),
        "tail": charts.long_tail(found.data),
        "time": charts.trade_off(table, "fit_seconds", "seconds to train", colours, k),
        "diversity": charts.trade_off(table, "diversity", "diversity within a list", colours, k),
        "segments": charts.segments(found.segments, colours, k),
    }
    if curves := {label: curve for label in found.ranking if (curve := found.calibration(label))}:
        drawn["calibration"] = charts.calibration(curves, colours)
    if label := next((label for label in found.ranking if found.answers[label][0].importances), None):
        recalls = dict(found.sources.filter(model=label)["source", "recall"].rows())
        importances = found.answers[label][0].importances
        drawn |= {"pipeline": label, "importance": charts.bars(importances, "change in score", colours[label])}
        drawn["recall"] = charts.bars(recalls, "share of the wanted items proposed", colours[label], percent=True)
    return drawn


def _people(found: Comparison) -> list[dict[str, Any]]:
    """Visits with a short, a middling and a long history, chosen without regard to how the models did."""
    trial = found.exams[0].trial
    titles, history = Titles(trial.data).names, trial.queries.history
    order, people = np.argsort(history.lengths, kind="stable"), []
    for row in dict.fromkeys(order[(np.array([0.3, 0.6, 0.9]) * len(order)).astype(int)].tolist()):
        wanted = trial.wanted.take(np.array([row])).indices.tolist()
        latest = range(history.indptr[row + 1] - 1, history.indptr[row] - 1, -1)[:_LATEST]
        lists = {
            label: found.answers[label][0].lists[row, :_LATEST].tolist() for label in found.ranking[:_MODELS_SHOWN]
        }
        person = {"user": trial.data.users[trial.queries.users[row]], "events": int(history.lengths[row])}
        person["latest"] = [(titles[int(history.items[event])], history.liked[event]) for event in latest]
        person["wanted"] = [titles[item] for item in wanted[:5]]
        person["lists"] = {
            label: [(titles[item], item in wanted) for item in items if item >= 0] for label, items in lists.items()
        }
        people.append(person)
    return people
