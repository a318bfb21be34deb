"""The catalogue."""

from __future__ import annotations

import asyncio
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Body, HTTPException, Query, Request, Response

from matinee.recommender.shelf import Shelf
from matinee.service import cards, schemas
from matinee.service.routes import as_json, engine_of
from matinee.service.schemas import PathId
from matinee.service.store import Change

router = APIRouter(prefix="/v1/items", tags=["items"])

Length = Annotated[int, Query(ge=1, le=schemas.MAX_N)]


def _number(shelf: Shelf, item: str) -> int:
    if item not in shelf.data.items:
        raise HTTPException(404, "No item has this id. Search titles with /v1/items?q=")
    return int(shelf.data.items.find([item])[0])


@router.get("", response_model=schemas.Faces)
async def search(request: Request, q: Annotated[str, Query(max_length=500)] = "", n: Length = 20) -> Response:
    """Items by title or id, forgiving case, accents and small typos. Without `q`, the best known."""
    live = engine_of(request).current().recommender.live
    shelf, _, available = live.now()
    count = n + len(live.withdrawn)
    found = (
        shelf.titles.search(q, count)
        if q.strip()
        else np.argsort(-shelf.data.audiences, kind="stable")[:count].tolist()
    )
    return as_json({"items": [cards.face(shelf, item) for item in found if available is None or available[item]][:n]})


@router.get("/{item:path}/similar", response_model=schemas.Neighbours)
async def similar(request: Request, item: PathId, n: Length = 10, where: str | None = None) -> Response:
    """The items most like one."""
    replica = engine_of(request).current()
    shelf, version = replica.recommender.live.now().shelf, replica.release.version
    _number(shelf, item)
    found = replica.recommender.similar(item, n, where=where)["item", "score"].rows()
    shown = [
        {**cards.face(shelf, _number(shelf, other)), "score": score, "source": "similar"} for other, score in found
    ]
    return as_json(
        {"items": shown, "request_id": cards.request_id(version, cards.trace(shown)), "model_version": version}
    )


@router.get("/{item:path}")
async def show(request: Request, item: PathId) -> Response:
    """An item with all its `attributes`, and whether it is `withdrawn`."""
    live = engine_of(request).current().recommender.live
    shelf = live.now().shelf
    number = _number(shelf, item)
    return as_json(
        {
            **cards.face(shelf, number),
            "attributes": cards.attributes(shelf, number),
            "withdrawn": item in live.withdrawn,
        }
    )


@router.put("/{item:path}", status_code=204)
async def put(request: Request, item: PathId, attributes: Annotated[schemas.Attributes, Body()]) -> None:
    """Add an item or replace its attributes, named as in the catalogue. A withdrawn one comes back."""
    engine = engine_of(request)
    await asyncio.to_thread(engine.current().recommender.read_items, {**attributes, "item": item}, replace=True)
    await engine.commit([Change.of("item", attributes, item=item)])


@router.delete("/{item:path}", status_code=204)
async def withdraw(request: Request, item: PathId) -> None:
    """Keep an item out of every list. It still counts in histories."""
    engine = engine_of(request)
    _number(engine.current().recommender.live.now().shelf, item)
    await engine.commit([Change.of("withdraw", item=item)])


@router.post("/{item:path}/restore", status_code=204)
async def restore(request: Request, item: PathId) -> None:
    """Undo a withdrawal."""
    engine = engine_of(request)
    _number(engine.current().recommender.live.now().shelf, item)
    await engine.commit([Change.of("restore", item=item)])
