"""Lists, home pages, onboarding, stars and explanations."""

from __future__ import annotations

import re
from difflib import get_close_matches
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from starlette.routing import Match, Route
from starlette.types import Scope

from matinee.data.reading.additions import Event, event_value
from matinee.data.reading.table import shown
from matinee.errors import MatineeError
from matinee.pipeline.rules import Rules
from matinee.recommender import home
from matinee.recommender.asking import History
from matinee.recommender.recommender import Recommender
from matinee.recommender.request import within
from matinee.service import cards, pages, schemas
from matinee.service.engine import Page, moment_for
from matinee.service.replica import Replica
from matinee.service.routes import as_json, engine_of
from matinee.service.schemas import PageParameters, PathId, RuleParameters
from matinee.workers import Workers

router = APIRouter(prefix="/v1", tags=["lists"])

_BY_POST = "Send that rule to POST /v1/recommendations."
_PLAIN_PATH, _PLAIN_QUERY = re.compile(r"/v1/users/[!-~]{1,256}/recommendations"), re.compile(rb"(n=[1-9]\d{0,2})?")


def _keywords(model: Recommender, given: schemas.Body, user: str | None) -> dict[str, Any]:
    """A body or a query string as the library's keywords."""
    keywords = given.model_dump(exclude_none=True, exclude={"user", "n", "cursor", "history", "item", "items"})
    if seen := getattr(given, "history", None):
        find = model.live.now().shelf.titles.find
        values = [(each, event_value(Event("", each.item, each.rating, each.type), model.data)) for each in seen]
        rows = [(find(each.item), value, each.timestamp) for each, value in values if value is not None]
        items, strengths, times = np.array(rows, float).reshape(-1, 3).T
        keywords["history"] = History(
            items.astype(np.int32), np.nan_to_num(strengths, nan=model.data.feedback.look), times
        )
    if isinstance(given, RuleParameters):
        for key in keywords.keys() & {"allow", "exclude"}:
            keywords[key] = [item for text in keywords[key] for item in _split(model, text)]
    return {"at": moment_for(model, user)} | keywords


def _split(model: Recommender, text: str) -> list[str]:
    """In a URL, ids may have commas between them. A title or an id that has one stays whole."""
    known, parts = model.live.now().shelf.data.items, [part.strip() for part in text.split(",")]
    ids = any(part in known for part in parts) and all(part in known or " " not in part for part in parts)
    return parts if ids and text not in known else [text]


def _check_names(request: Request) -> None:
    """Proxies and browsers add parameters of their own, so only one that looks like a rule is refused."""
    for name in request.query_params.keys() - PageParameters.model_fields.keys():
        if meant := get_close_matches(name[:50].lower(), Rules.model_fields, 1, 0.8):
            remedy = f"Did you mean {meant[0]}?" if meant[0] in RuleParameters.model_fields else _BY_POST
            raise MatineeError(f"There is no parameter {shown(name)}. {remedy}")


def _page(replica: Replica, user: str | None, given: PageParameters | schemas.PageRequest) -> Response:
    model, earlier = replica.recommender, pages.served_before(given.cursor)
    request, rules = model.request(user, _keywords(model, given, user))
    present = request.present
    items = present.shelf.data.items
    shape = within(request.shape(rules), ~items.mask(earlier) if earlier else None)
    with Workers(1):
        picks = present.lister.lists(request.query, min(given.n, len(items)), shape)
        listed = cards.cards(present, request.query, picks)[0]
    return as_json(Page.of(listed, given.n, earlier, replica.release.version, not model.live.knows(user)).json())


@router.get("/users/{user:path}/recommendations", response_model=schemas.Listing)
async def recommend(request: Request, user: PathId, given: Annotated[PageParameters, Query()]) -> Response:
    """A user's list, with every acknowledged event in it. `Cache-Control: no-cache` has it ranked afresh."""
    _check_names(request)
    return _page(engine_of(request).current(), user, given)


class UsualList(Route):
    """Takes the first pages that come without rules, which are most requests, past FastAPI's reading of parameters.

    That would cost more than a cached list does.
    """

    def __init__(self) -> None:
        super().__init__("/v1/users/{user}/recommendations", self._answer)

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        plain = _PLAIN_PATH.fullmatch(scope["path"]) and _PLAIN_QUERY.fullmatch(scope["query_string"])
        match, found = super().matches(scope) if plain else (Match.NONE, {})
        return match, {**found, "route": self}

    async def _answer(self, request: Request) -> Response:
        n, cached = (
            int(request.scope["query_string"][2:] or 10),
            "no-cache" not in request.headers.get("cache-control", ""),
        )
        return as_json((await engine_of(request).usual_list(request.path_params["user"], n, cached)).json())


@router.post("/recommendations", response_model=schemas.Listing)
async def recommend_for(request: Request, given: schemas.PageRequest) -> Response:
    """A list for a history or stated tastes, with any rules. Nothing is stored."""
    return _page(engine_of(request).current(), given.user, given)


@router.get("/users/{user:path}/home", response_model=schemas.Home)
async def home_page(request: Request, user: PathId, given: Annotated[RuleParameters, Query()]) -> Response:
    """Rows of up to `n`: top picks, because you liked, trending, new and something different, without repeats."""
    _check_names(request)
    replica = engine_of(request).current()
    model, version, rows = replica.recommender, replica.release.version, []
    trending = model.live.trending()[1]
    asked, rules = model.request(user, _keywords(model, given, user))
    with Workers(1):
        for kind, title, picks, reasons in home.rows(asked, trending, min(given.n, len(model.items)), rules):
            listed = cards.cards(asked.present, asked.query, picks, reasons)[0]
            rows.append(
                {
                    "kind": kind,
                    "title": title,
                    "items": listed,
                    "request_id": cards.request_id(version, cards.trace(listed)),
                }
            )
    return as_json({"rows": rows, "newcomer": not model.live.knows(user), "model_version": version})


@router.post("/onboarding", response_model=schemas.Faces)
async def onboarding(request: Request, given: schemas.ListRequest) -> Response:
    """The titles to ask about next, given the `likes`, `dislikes` and `unseen` so far."""
    model = engine_of(request).current().recommender
    asked, shelf = model.questions(given.user, given.n, **_keywords(model, given, given.user)), model.live.now().shelf
    return as_json({"items": [cards.face(shelf, item) for item in shelf.data.items.find(asked["item"]).tolist()]})


@router.post("/predictions")
async def predict(request: Request, given: schemas.PredictionRequest) -> Response:
    """One person's stars for some items, as `items` of `item, title, rating, match, basis`."""
    replica = engine_of(request).current()
    model = replica.recommender
    found = model.predict(user=given.user, items=given.items, **_keywords(model, given, given.user))
    return as_json({"items": found.drop("user").to_dicts(), "model_version": replica.release.version})


@router.post("/explanations")
async def explain(request: Request, given: schemas.ExplanationRequest) -> Response:
    """Why an item is, or is not, in the list that the same body gets from `/v1/recommendations`."""
    model = engine_of(request).current().recommender
    return as_json(model.explain(given.user, given.item, given.n, **_keywords(model, given, given.user)).to_dict())
