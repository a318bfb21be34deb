"""Events, and the users that they belong to."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Query, Request, Response

from matinee.data.reading import additions
from matinee.data.reading.additions import Event
from matinee.data.reading.options import Options
from matinee.errors import MatineeError
from matinee.service import cards, schemas
from matinee.service.routes import as_json, engine_of
from matinee.service.schemas import PathId
from matinee.service.store import Change

router = APIRouter(prefix="/v1", tags=["events and users"])


async def store_events(request: Request, events: Sequence[schemas.NewEvent]) -> Response:
    engine, now, changes = engine_of(request), time.time(), []
    data = engine.replica.recommender.data
    for at, given in enumerate(events):
        event = Event(given.user, given.item, given.rating, given.type, given.timestamp)  # type: ignore[arg-type]
        try:
            additions.event_value(event, data)
        except MatineeError as error:
            raise MatineeError(f"Event {at + 1}: {error} Nothing was stored.") from None
        origin = cards.origin(given.request_id, given.item) if given.request_id else (None, None)
        changes.append(Change("event", now, *event, given.id, *origin))
    await engine.commit(changes)
    request.app.state.figures.stored(len(changes))
    return as_json({"accepted": len(changes)})


def as_stored(change: Change) -> dict[str, Any]:
    row = {name: getattr(change, name) for name in schemas.StoredEvent.model_fields}
    return row | {"timestamp": change.arrived if change.timestamp is None else change.timestamp}


@router.post("/events", response_model=schemas.Accepted)
async def add_events(
    request: Request, events: Annotated[list[schemas.NewEvent], Body(max_length=schemas.MAX_BATCH)]
) -> Response:
    """Store a batch, all or nothing. The answer comes once it is durable."""
    return await store_events(request, events)


@router.get("/users/{user:path}/events", response_model=schemas.StoredEvents)
def list_events(
    request: Request,
    user: PathId,
    n: Annotated[int, Query(ge=1, le=schemas.MAX_BATCH)] = 1000,
    cursor: Annotated[int, Query(ge=0, lt=2**63)] = 0,
) -> Response:
    """The user's stored events, in order of arrival."""
    found = engine_of(request).store.events_of(user, cursor, n + 1)
    following = str(found[n - 1][0]) if len(found) > n else None
    return as_json({"events": [as_stored(change) for _, change in found[:n]], "next": following})


@router.delete("/events", status_code=204)
async def retract_events(request: Request, user: PathId, item: PathId) -> None:
    """Undo a user's stored events on one item, unless the live model has been trained on them."""
    engine = engine_of(request)
    if engine.store.has_events(user, item, engine.current().release.through):
        raise HTTPException(409, "The live model has been trained on this. Send a new rating, or delete the user.")
    await engine.commit([Change.of("retract", user=user, item=item)])


@router.put("/users/{user:path}", status_code=204)
async def describe_user(request: Request, user: PathId, attributes: Annotated[schemas.Attributes, Body()]) -> None:
    """Set a user's attributes, as in the user table."""
    engine, row = engine_of(request), {**attributes, "user": user}
    live = engine.current().recommender.live
    await asyncio.to_thread(additions.read_rows, row, "user", live.trained.data, Options(), live.attributes)
    await engine.commit([Change.of("user", attributes, user=user)])


@router.delete("/users/{user:path}", status_code=204)
async def forget_user(request: Request, user: PathId) -> None:
    """Delete a user's stored events and attributes, stop using their history, and keep it out of later models."""
    await engine_of(request).commit([Change.of("forget", user=user)])
