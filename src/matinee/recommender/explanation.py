"""Why an item is, or is not, in one person's list."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from matinee.data.queries import Queries
from matinee.kernels.types import Floats, Indices
from matinee.models import Content, Model
from matinee.pipeline.filters import column_called
from matinee.pipeline.rules import Rules
from matinee.pipeline.two_stage import TwoStage
from matinee.recommender.request import Request

_TRIED, _SHOWN, _DEPTH = 30, 5, 500


class Explanation(NamedTuple):
    """`rank` is None for an item that was left out, and `score` where the model has no opinion."""

    item: str
    title: str
    rank: int | None
    score: float | None
    verdict: str
    rules: list[str]
    """What the rules did to it."""
    sources: pl.DataFrame
    """Rows of `source, proposed, effect`: how far the score would fall if that source found the item average."""
    history: pl.DataFrame
    """Rows of `item, title, effect`: how far the score falls without that event."""
    attributes: pl.DataFrame
    """Rows of `attribute, weight`: what it adds to the item's likeness to the history."""

    def to_dict(self) -> dict[str, Any]:
        return {
            key: each.to_dicts() if isinstance(each, pl.DataFrame) else each for key, each in self._asdict().items()
        }


def explain(request: Request, item: int, n: int, rules: Rules) -> Explanation:
    (shelf, model, _), query, shape = request.present, request.query, request.shape(rules)
    picks, score = request.picks(n, rules), float(model.score(query, np.array([[item]], np.int32))[0, 0])
    rank, bars = _rank(picks.items[0], item), _bars(request, item, rules)
    plain = _rank(model.retrieve(query, min(_DEPTH, len(shelf.data.items)), shape.allowed).items[0], item)
    notes = [*bars, *_leans(request, item, rules)]
    if rank:
        reason = shelf.frames.reasons(query, picks, request.present.lister.reasons(query, picks))[rank - 1]
        verdict = f"Pick {rank} of {n}. {reason}."
        notes += [f"The rules moved it from place {plain} to {rank}."] if plain and plain != rank and shape.aims else []
    elif bars:
        verdict = f"Left out. {bars[0]}"
    elif plain and plain <= n:
        notes.append(_cap(request, item, picks.items[0], rules) or "Other picks took its slot, for the list's sake.")
        verdict = f"Left out, though the model puts it at place {plain}. {notes[-1]}"
    else:
        verdict = f"Left out: the model puts it {f'at place {plain}' if plain else 'far down, or has no opinion'}."
    votes = (
        model.testimony(query, item, shape.allowed) if isinstance(model, TwoStage) else _votes(model, query, item, n)
    )
    sources = pl.DataFrame(votes, {"source": str, "proposed": bool, "effect": float}, orient="row")
    return Explanation(
        *(shelf.data.items[item], shelf.titles.names[item], rank, None if np.isnan(score) else score, verdict, notes),
        sources.sort("effect", descending=True, nulls_last=True, maintain_order=True),
        _history(request, item),
        _attributes(request, item),
    )


def _rank(items: Indices, item: int) -> int | None:
    return int(np.argmax(items == item)) + 1 if item in items else None


def _votes(model: Model, query: Queries, item: int, n: int) -> list[tuple[str, bool, Any]]:
    parts = model.parts or {model.name: model}
    return [(name, item in part.retrieve(query, n).items, None) for name, part in parts.items()]


def _bars(request: Request, item: int, rules: Rules) -> list[str]:
    (shelf, model, available), query = request.present, request.query
    bars = {
        "It has been withdrawn.": available is not None and not available[item],
        "It is in the history already.": item in query.history.items and not model.repeating(query),
        f"It does not pass the filter: {rules.where}.": rules.where and not shelf.facets.passing(rules.where)[item],
        "It is not among the allowed items.": rules.allow is not None and not shelf.facets.listed(rules.allow)[item],
        "It is excluded.": rules.exclude and shelf.facets.listed(rules.exclude)[item],
    }
    return [text for text, applies in bars.items() if applies]


def _leans(request: Request, item: int, rules: Rules) -> list[str]:
    facets = request.present.shelf.facets
    boosts = [f"Boosted {by:g} times, by: {key}." for key, by in rules.boost.items() if facets.boosted(key)[item]]
    moves = {name: lean[item] - np.median(lean) for name, lean in request.leans().items()}
    return boosts + [f"{'Raised' if by > 0 else 'Lowered'} by {name}." for name, by in moves.items() if by]


def _cap(request: Request, item: int, picks: Indices, rules: Rules) -> str | None:
    facets = request.present.shelf.facets
    for column, most in rules.cap.items():
        groups = facets.groups(column_called(column, facets.table.schema))
        if (
            np.bincount(groups.take(picks).indices, minlength=groups.width)[groups.take(np.array([item])).indices]
            >= most
        ).any():
            return f"The list already has {most} with the same {column}, which is the cap."
    return None


def _history(request: Request, item: int) -> pl.DataFrame:
    """Each likely event is taken out in turn, and the item scored again."""
    (shelf, model, _), query = request.present, request.query
    history, asked = query.history, np.array([[item]], np.int32)
    promise: Floats = np.arange(len(history.items), dtype=np.float32) * 1e-9
    promise[-3:] += 1
    for part in (model.parts or {"": model}).values():
        terms = np.abs(part.contributions(query, asked)[:, 0])
        promise += terms / max(terms.max(initial=0), 1e-9)
    tried = np.argsort(-promise * (history.items != item))[:_TRIED]
    lacking = model.score(query.without_each(tried), asked.repeat(len(tried), 0))[:, 0] if len(tried) else tried
    items = history.items[tried]
    effects = np.nan_to_num(model.score(query, asked)[0] - np.nan_to_num(lacking))
    frame = pl.DataFrame({"item": shelf.data.items.names[items], "title": shelf.titles.names[items], "effect": effects})
    return frame.filter(pl.col("effect") > 0).sort("effect", descending=True).head(_SHOWN)


def _attributes(request: Request, item: int) -> pl.DataFrame:
    shelf, model, _ = request.present
    content = next((part for part in (model, *model.parts.values()) if isinstance(part, Content)), None)
    if content is None:
        return pl.DataFrame(schema={"attribute": str, "weight": pl.Float32})
    terms, weights = content.shared_terms(request.query, item)
    column, term = pl.col("column"), pl.col("term")
    labels = shelf.data.vocabulary[terms].select(column + ": " + term.str.strip_prefix(column + " ")).to_series()
    frame = pl.DataFrame({"attribute": labels, "weight": weights})
    return frame.filter(pl.col("weight") > 0).sort("weight", descending=True).head(_SHOWN)
