"""The application: routes, errors, and starting and stopping."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi_offline import FastAPIOffline

from matinee.errors import MatineeError
from matinee.service import schemas, web
from matinee.service.engine import Engine
from matinee.service.figures import Figures
from matinee.service.guard import Guard
from matinee.service.routes import events, items, lists, operations, transfer
from matinee.service.store import default_url

_FOR_FILES = re.compile(r"^the data frame(, row 1)?: |, or skip such rows with --skip-bad-rows")

log = logging.getLogger("matinee")


def create_app(
    folder: Path,
    db: str | None = None,
    key: str | None = None,
    host: str = "127.0.0.1",
    retrain_every: float | None = None,
) -> FastAPI:
    """`retrain_every` is in seconds. The model is loaded and warmed before any request is taken."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        engine = app.state.engine = Engine(folder, db or default_url(folder), retrain_every)
        following = asyncio.create_task(engine.keep_up())
        log.info("Ready", extra={"model_version": engine.replica.release.version})
        yield
        following.cancel()
        engine.close()

    problems: Any = {
        "4XX": {"model": schemas.Problem},
        422: {"model": schemas.Problem},
        503: {"model": schemas.Problem},
    }
    about: Any = {"title": "Matinee", "version": version("matinee"), "swagger_ui_parameters": {"validatorUrl": None}}
    app = FastAPIOffline(redoc_url=None, lifespan=lifespan, responses=problems, **about)
    app.state.figures = Figures()
    app.router.routes.insert(0, lists.UsualList())
    for part in (operations, lists, events, items, transfer):
        app.include_router(part.router)
    web.add_page(app)
    for kind in (MatineeError, RequestValidationError, sa.exc.SQLAlchemyError):
        app.add_exception_handler(kind, _problem)
    app.add_middleware(Guard, key=key, host=host, figures=app.state.figures)
    if key:
        spec = app.openapi()
        spec["components"]["securitySchemes"], spec["security"] = (
            {"key": {"type": "http", "scheme": "bearer"}},
            [{"key": []}],
        )
    return app


async def _problem(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, sa.exc.SQLAlchemyError):
        log.error("The store failed", extra={"cause": type(error).__name__})
        return JSONResponse({"detail": "The store is not available. Try again shortly."}, 503, {"Retry-After": "1"})
    text = _FOR_FILES.sub("", str(error)) if isinstance(error, MatineeError) else ""
    if isinstance(error, RequestValidationError):
        text = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3])
    return JSONResponse({"detail": text[:2000].encode(errors="replace").decode()}, 422)
