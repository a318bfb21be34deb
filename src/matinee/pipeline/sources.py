"""Which sources the default pipeline uses, given what a log has."""

from __future__ import annotations

from importlib.util import find_spec
from typing import Any

import numpy as np

from matinee.data.dataset import Dataset
from matinee.models import (
    ALS,
    EASE,
    PMF,
    Content,
    ItemKNN,
    Model,
    Node2Vec,
    Popular,
    Sequence,
    Spectral,
    Transitions,
    Trending,
    TwoTower,
    UserKNN,
    WideDeep,
)
from matinee.models.ease import default_regularisation
from matinee.models.history import typical_audience
from matinee.models.shortlists import WIDE, is_wide
from matinee.models.similarity import affordable_links
from matinee.pipeline.personal import Demographic, Favourites
from matinee.pipeline.plans import Plan, View, only

RATINGS = "predicted rating"
ESSENTIAL = ("popular", "trending", "demographic", "content", "als", RATINGS)
"""Never dropped: newcomers, live trends, new titles, similar items and stars need them, whatever validation says."""

# A network learns nothing from fewer events than this that the other sources have not.
_LEAST_FOR_NETWORKS = 10_000
# Without times, it also needs this many events an item.
_LEAST_AN_ITEM = 50
# With times, these add least for what they cost.
_NOT_QUICK = {"user-knn", "ease latest", "content latest", "transitions both ways", "transitions both ways sitting"}
_SEARCHED, _RUNS = ("als", "user-knn", "item-knn"), 20


def quick_rater() -> Model:
    return PMF(factors=22, iterations=6, index="exact")


def _view(quota: int, prior: float, label: str = "", *, when: bool = True, **settings: Any) -> list[View]:
    return [View(label, quota, prior, settings)] if when else []


def _plan(name: str, model: Model, *views: list[View], ladders: dict[str, list[Any]] | None = None) -> Plan:
    return Plan(name, model, [view for group in views for view in group], ladders or {})


def line_up(data: Dataset, effort: str, ranker: str, repeats: bool, seed: int) -> list[Plan]:
    plans = [*_for_everyone(data), *_collaborative(data), *_in_sequence(data), *_personal(data, repeats)]
    plans += _learned(data, effort, ranker)
    if effort == "quick" and data.timed:
        plans = only(plans, {name for plan in plans for name in plan.names} - _NOT_QUICK)
    if effort == "best":
        plans = [_deepened(plan, data) for plan in plans + _for_the_best(data)]
    return [plan._replace(model=plan.model.using(repeats=repeats, seed=seed)) for plan in plans if plan.views]


def _deepened(plan: Plan, data: Dataset) -> Plan:
    views = [view._replace(quota=view.quota * 3 // 2) for view in plan.views]
    return plan._replace(views=views, runs=_RUNS * (plan.name in _SEARCHED and not data.timed))


def enlarged(plans: list[Plan], sample: Dataset, data: Dataset) -> list[Plan]:
    """From plans that suit a sample of the users, those for the whole log."""
    growth = (typical_audience(data.audiences) / typical_audience(sample.audiences)) ** 0.5

    def grown(model: Model) -> Model:
        if isinstance(model, Transitions):  # The ranker knows its scores only on the sample's scale.
            return model.using(scale=sample.size / data.size)
        if isinstance(model, ItemKNN):
            return model.using(neighbours=affordable_links(model.neighbours, data.used_items))
        if isinstance(model, EASE | ALS) and model.regularisation:
            model = model.using(regularisation=model.regularisation * growth)
        return model.using(dense_items=_dense_items(data)) if isinstance(model, EASE) else model

    return plans if sample is data else [plan._replace(model=grown(plan.model)) for plan in plans]


def _dense_items(data: Dataset) -> int:
    """The exact solve is cubic in its items and is repeated for validation, so its size follows the log's."""
    return int(np.clip(40 * data.size ** (1 / 3), 3000, 4000 if is_wide(len(data.items)) else 8000))


def for_a_new_site(data: Dataset, repeats: bool) -> list[Plan]:
    """What works before there is any log: live trends, and descriptions."""
    content = [_plan("content", Content(repeats=repeats), _view(50, 1))] if data.terms.width else []
    return [_plan("trending", Trending(repeats=repeats), _view(50, 0.15)), *content]


def _for_everyone(data: Dataset) -> list[Plan]:
    return [
        _plan("popular", Popular(), _view(10 if data.timed else 20, 0.05)),
        _plan("trending", Trending(half_life=7), _view(25, 0.05, when=data.timed)),
        _plan("trending today", Trending(half_life=0.7), _view(10, 0, when=data.timed)),
        _plan("trending slowly", Trending(half_life=60), _view(25, 0, when=data.timed)),
        _plan("demographic", Demographic(), _view(10, 0, when=data.traits.width > 0)),
    ]


def _collaborative(data: Dataset) -> list[Plan]:
    """With times, order and trends decide a list. Without, these models do, and so they are always tuned."""
    events, timed, wide = data.sample().histories, data.timed, is_wide(len(data.items))
    tuned, used = not timed, data.used_items
    dislikes = not events.liked.all()
    ridge = default_regularisation(data.audiences)
    return [
        _plan(
            "ease",
            EASE(disliked=1, regularisation=ridge, dense_items=_dense_items(data), max_items=WIDE),
            _view(20 if timed else 50, 0 if dislikes else 0.3),
            _view(30, 0.3, "liked", when=dislikes, disliked=-0.2),
            _view(30, 0.1, "amounts", when=bool(events.strengths.max() > 1), amounts=1),
            _view(30, 0.1, "recent", when=timed, recency=0.9, disliked=0.5),
            _view(30, 0, "latest", when=timed, recency=0.7),
            _view(20, 0, "sitting", when=timed, staleness=0.5, recency=0.98, disliked=0.7),
            ladders={"regularisation": [ridge * 2.5**step for step in range(-3, 4)]} if tuned else None,
        ),
        _plan(
            "als",
            ALS(index="exact"),
            _view(15 if timed else 30, 0.2),
            ladders={"confidence": [0.5, 1.5, 4, 12, 36, 100], "factors": [16, 32, 64, 128]} if tuned else None,
        ),
        _plan(RATINGS, quick_rater(), _view(0 if wide else 10, 0.05, when=data.feedback.rated)),
        _plan("user-knn", UserKNN(max_users=20_000), _view(20, 0.2)),
        _plan(
            "item-knn",
            ItemKNN(neighbours=affordable_links(200, used), popularity_damping=0.1),
            _view(10 if timed and not wide else 30, 0.1, recency=0.9 if timed else 1),
        ),
    ]


def _in_sequence(data: Dataset) -> list[Plan]:
    timed = data.timed
    return [
        _plan(
            "transitions",
            Transitions(),
            _view(30, 0.1, when=timed, recency=0.85, disliked=0.7),
            _view(15, 0, "latest", when=timed, recency=0.4, disliked=1),
        ),
        _plan(
            "transitions both ways",
            Transitions(backward=1, disliked=1),
            _view(30, 0, when=timed, recency=0.75),
            _view(20, 0, "sitting", when=timed, staleness=1, recency=0.9),
        ),
    ]


def _suits_networks(data: Dataset) -> bool:
    """In a wide catalogue a network would have to score every item for each request."""
    return len(data.histories.items) >= _LEAST_FOR_NETWORKS and not is_wide(len(data.items))


def _passes(data: Dataset) -> int:
    """Each network is fitted once for every hold-out, so its passes are rationed."""
    return int(np.clip(2_000_000 // len(data.histories.items), 2, 5))


def _learned(data: Dataset, effort: str, ranker: str) -> list[Plan]:
    dense = data.timed or data.size >= _LEAST_AN_ITEM * data.used_items
    towers = TwoTower(objective="softmax", epochs=_passes(data) + 5 * (effort == "best"), learning_rate=0.008)
    return [
        _plan("two-tower", towers, _view(40, 0.3, when=_suits_networks(data) and dense and effort != "quick")),
        _plan("wide-deep", WideDeep(epochs=_passes(data)), _view(20, 0.1, when=ranker == "wide-deep")),
    ]


def _for_the_best(data: Dataset) -> list[Plan]:
    timed, enough = data.timed, _suits_networks(data)
    return [
        _plan("trending this week", Trending(half_life=2.5), _view(10, 0, when=timed)),
        _plan("als broadly", ALS(factors=16, confidence=10, index="exact"), _view(10, 0, when=not timed)),
        _plan("als finely", ALS(factors=256, confidence=30, index="exact"), _view(20, 0, when=enough and not timed)),
        _plan(
            "spectral",
            Spectral(disliked=1, smooth=0, popularity=0.25),
            _view(20, 0.1, when=enough),
            _view(15, 0.1, "smooth", when=enough, smooth=1, popularity=0.4),
            _view(15, 0, "recent", when=enough and timed, recency=0.85),
        ),
        _plan(
            "user-knn in order",
            UserKNN(max_users=20_000, focus=0.02, disliked=0.6, popularity_damping=0.5),
            _view(20, 0.1, when=enough and timed, recency=0.85),
            _view(10, 0, "latest", when=enough and timed, recency=0.7, focus=0.15),
        ),
        _plan("sequence", Sequence(epochs=2 * _passes(data) + 4), _view(40, 0.3, when=enough and timed)),
        _plan("node2vec", Node2Vec(), _view(10, 0.05, when=enough and find_spec("gensim") is not None)),
    ]


def _personal(data: Dataset, repeats: bool) -> list[Plan]:
    described = data.terms.width > 0
    return [
        _plan(
            "content",
            Content(),
            _view(10, 0.1, when=described),
            _view(10, 0, "latest", when=described and data.timed, recency=0.7, disliked=1),
        ),
        _plan(
            "favourites",
            Favourites(),
            _view(30, 0.5, when=repeats),
            _view(30, 0.2, "recent", when=repeats and data.timed, recency=0.9),
        ),
    ]
