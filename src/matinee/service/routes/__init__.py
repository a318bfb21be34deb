"""The API, a file for each resource.

Quick handlers are coroutines that compute in place, since threads would only queue for the GIL.
"""

from __future__ import annotations

from typing import Any

from fastapi import Request, Response
from pydantic_core import to_json

from matinee.service.engine import Engine


def engine_of(request: Request) -> Engine:
    return request.app.state.engine


def as_json(body: Any) -> Response:
    """Bytes are JSON already."""
    return Response(
        body if isinstance(body, bytes) else to_json(body, inf_nan_mode="null"), media_type="application/json"
    )
