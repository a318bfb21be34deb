"""Bulk import and export. A body is a file in any format that `matinee train` reads."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from matinee.data.reading import additions
from matinee.data.reading.archives import File
from matinee.data.reading.formats import read_file
from matinee.data.reading.options import Options
from matinee.data.reading.table import Table
from matinee.errors import MatineeError
from matinee.service import schemas
from matinee.service.routes import as_json, engine_of
from matinee.service.routes.events import as_stored, store_events
from matinee.service.store import Change

router = APIRouter(prefix="/v1", tags=["import and export"])

MAX_ROWS = 200_000
_FILE = {"requestBody": {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}}
_LINES = "application/x-ndjson"
_EVENTS, _IDS = TypeAdapter(list[schemas.NewEvent]), TypeAdapter(list[schemas.PathId])


async def _table(request: Request) -> Table:
    raw = await request.body()
    table = await asyncio.to_thread(read_file, File("the upload", lambda: raw), Options())
    if table.frame.height > MAX_ROWS:
        raise MatineeError(f"An upload may have {MAX_ROWS:,} rows. Send it in parts.")
    return table


def _checked(kind: TypeAdapter[Any], rows: list[Any]) -> Any:
    try:
        return kind.validate_python(rows)
    except ValidationError as error:
        first = error.errors()[0]
        raise MatineeError(f"Row {int(first['loc'][0]) + 1}: {first['msg']}. Nothing was stored.") from None


@router.post("/import/events", response_model=schemas.Accepted, openapi_extra=_FILE)
async def import_events(request: Request) -> Response:
    """All or nothing. With a column `id`, as an export has, importing twice counts once."""
    table = await _table(request)

    def events() -> Any:
        found = additions.read_events(table, engine_of(request).replica.recommender.data, Options())
        ids = table.text("id").filter(~table.ignored) if "id" in table.frame.columns else [None] * len(found)
        return _checked(_EVENTS, [event._asdict() | {"id": own} for event, own in zip(found, ids, strict=True)])

    return await store_events(request, await asyncio.to_thread(events))


@router.post("/import/items", response_model=schemas.Accepted, openapi_extra=_FILE)
async def import_items(request: Request) -> Response:
    """Add or change many items. They keep the columns that the file lacks, and withdrawn ones stay so."""
    engine, table = engine_of(request), await _table(request)
    rows = await asyncio.to_thread(engine.current().recommender.read_items, table)
    _checked(_IDS, rows["id"].to_list())
    await engine.commit(Change.of_rows("listed", rows))
    return as_json({"accepted": rows.height})


@router.post("/import/history", openapi_extra=_FILE)
async def import_history(request: Request, user: schemas.PathId) -> Response:
    """Store a person's Letterboxd, IMDb or Netflix export as their events. Says which rows were `unmatched`."""
    model = engine_of(request).current().recommender
    history = await asyncio.to_thread(model.read_history, await _table(request))
    ids, rows = model.items, []
    for item, value, moment in zip(
        history.items.tolist(), history.values.tolist(), history.times.tolist(), strict=True
    ):
        feeling = {"rating": value} if model.data.feedback.rated or value else {"type": "dislike"}
        when = None if np.isnan(moment) else moment
        rows.append(
            {
                "user": user,
                "item": ids[item],
                "timestamp": when,
                "id": f"import {when} {value} {ids[item]}"[:256],
                **feeling,
            }
        )
    await store_events(request, _checked(_EVENTS, rows))
    return as_json({"accepted": len(rows), "unmatched": history.unmatched})


@router.get("/export/events", response_class=StreamingResponse, responses={200: {"content": {_LINES: {}}}})
def export_events(request: Request) -> Response:
    """Every stored event, as JSON Lines."""
    store = engine_of(request).store

    def lines() -> Iterator[bytes]:
        for page in store.after(0):
            yield b"".join(to_json(as_stored(change)) + b"\n" for _, change in page if change.kind == "event")

    return StreamingResponse(lines(), media_type=_LINES)


@router.get("/export/recommendations", response_class=StreamingResponse, responses={200: {"content": {_LINES: {}}}})
def export_lists(request: Request, n: Annotated[int, Query(ge=1, le=schemas.MAX_N)] = 10) -> Response:
    """Every known user's list, as JSON Lines of `user, item, rank, score`."""
    frames = engine_of(request).current().recommender.recommend_batches(n=n, threads=1)
    return StreamingResponse((frame.write_ndjson() for frame in frames), media_type=_LINES)
