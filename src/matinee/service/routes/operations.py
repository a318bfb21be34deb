"""Running the service: health, figures, and the model's life."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import asdict
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from matinee.errors import MatineeError
from matinee.recommender.api import audit
from matinee.recommender.live import SHOWN
from matinee.service import retraining
from matinee.service.replica import releases
from matinee.service.routes import as_json, engine_of

router = APIRouter(tags=["operations"])


@router.get("/healthz")
async def health() -> Response:
    """The process is alive."""
    return as_json(b'{"status":"ok"}')


@router.get("/readyz")
async def readiness(request: Request) -> Response:
    """The kernels are warm, and the store answers."""
    engine_of(request).current()
    return as_json(b'{"status":"ready"}')


@router.get("/metrics", response_class=Response)
def metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(request.app.state.figures.exposition(), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/model")
def describe(request: Request) -> Response:
    """The live model, its data and validation, and how the last retraining went."""
    engine = engine_of(request)
    replica, running = engine.current(), engine.retraining
    model, previous = replica.recommender, releases(engine.root, engine.store)[1]
    shelf, found = model.live.now().shelf, model.validation
    last = next(({**change.content, "time": change.arrived} for change in engine.store.latest("retrain")), None)
    if last and last["outcome"] == "started" and not running:
        last |= {"outcome": "failed", "message": "It stopped before the end, and the model was left as it was."}
    column = shelf.facets.genre_column
    return as_json(
        {
            "name": model.model.name,
            "version": replica.release.version,
            "previous_version": previous and previous.version,
            "feedback": asdict(model.data.feedback),
            "counts": {"events": len(model.data.events.items), "events_since": len(model.live.log)}
            | {"users": len(model.users), "items": len(model.items)},
            "genres": column
            and {
                "column": column,
                "values": shelf.data.catalogue[column].explode().drop_nulls().unique().sort().to_list(),
            },
            "has_years": "year" in shelf.data.catalogue,
            "example_user": model.users.first(),
            "validation": found
            and {"visits": found.visits, "ndcg": found.pipeline}
            | {"sources": [part._asdict() for part in found.contributions]},
            "retraining": running,
            "last_retraining": last,
        }
    )


@router.post("/v1/model/retrain", status_code=202)
async def retrain(request: Request) -> dict[str, bool]:
    """Start retraining in another process. `/v1/model` says how it went."""
    if not engine_of(request).start_retraining():
        raise HTTPException(409, "A retraining is running already.")
    return {"retraining": True}


@router.post("/v1/model/rollback")
def roll_back(request: Request) -> dict[str, str]:
    """Go back to the previous model."""
    engine = engine_of(request)
    try:
        release = retraining.roll_back(engine.root, engine.store)
    except MatineeError as error:
        raise HTTPException(409, str(error)) from None
    engine.switch()
    return {"version": release.version}


@router.get("/v1/model/clicks")
def clicks(request: Request) -> Response:
    """Click-through by source and by model version, from the `shown` and `click` events that quote a request id."""
    counts: dict[str, dict[str, Counter[str]]] = {"source": defaultdict(Counter), "version": defaultdict(Counter)}
    for version, source, kind, count in engine_of(request).store.responses():
        for key, name in (("source", source), ("version", version)):
            counts[key][name].update(shown=count * (kind in SHOWN), clicks=count * (kind in ("click", "clicked")))

    def rows(key: str) -> list[dict[str, Any]]:
        total = max(sum(own["shown"] for own in counts[key].values()), 1)
        return [
            {
                key: name,
                **own,
                "share": own["shown"] / total,
                "rate": own["clicks"] / own["shown"] if own["shown"] else None,
            }
            for name, own in sorted(counts[key].items(), key=lambda pair: -pair[1]["shown"])
        ]

    return as_json({"sources": rows("source"), "versions": rows("version")})


@router.get("/v1/model/audit")
def suspects(request: Request) -> Response:
    """Suspected fake accounts among the trained and the stored events, grouped by their target."""
    found = audit(engine_of(request).current().recommender.current_data())
    return as_json(
        {
            "attacks": found.group_by("item", "title", "attack", "evidence", maintain_order=True)
            .agg(users="user")
            .to_dicts()
        }
    )


@router.get("/v1/activity")
async def activity(request: Request) -> Response:
    """Events, lists and their median latency in each of the last 60 minutes, on the worker that answers."""
    return as_json({"minutes": request.app.state.figures.by_minute()})
