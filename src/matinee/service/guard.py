"""What every request passes first: who may ask, how much, and the figures kept on it."""

from __future__ import annotations

import hmac
import logging
import time
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from matinee.service.figures import Figures

MAX_BODY, MAX_FILE, MAX_WAITING = 4 << 20, 64 << 20, 1024
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")

_PRIVATE = ("/v1/", "/metrics")
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store"), (b"x-frame-options", b"DENY")]

log = logging.getLogger("matinee")


class Guard:
    def __init__(self, app: ASGIApp, key: str | None, host: str, figures: Figures) -> None:
        self._app, self._key, self._figures = app, key and key.encode(), figures
        self._names, self._waiting = {*LOOPBACK_NAMES, host}, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status, read = time.perf_counter(), 500, 0
        limit = MAX_FILE if scope["path"].startswith("/v1/import/") else MAX_BODY

        async def counted() -> Message:
            nonlocal read
            message = await receive()
            if (read := read + len(message.get("body", b""))) > limit:
                raise HTTPException(413, _too_large(limit))
            return message

        async def noted(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message["headers"] = message["status"], [*message["headers"], *_HEADERS]
            await send(message)

        refusal = self._refusal(scope, limit)
        self._waiting += 1
        try:
            await (JSONResponse({"detail": refusal[1]}, *refusal[::2]) if refusal else self._app)(scope, counted, noted)
        finally:
            self._waiting -= 1
            # The route's pattern, since the path itself holds ids.
            route, seconds = getattr(scope.get("route"), "path_format", "other"), time.perf_counter() - started
            self._figures.answered(route, status, seconds)
            if status >= 500 or seconds > 1:
                log.warning(
                    "A request failed or was slow", extra={"route": route, "status": status, "seconds": seconds}
                )
        return None

    def _refusal(self, scope: Scope, limit: int) -> tuple[int, str, dict[str, str]] | None:
        headers, private = dict(scope["headers"]), scope["path"].startswith(_PRIVATE)
        host = headers.get(b"host", b"").decode("latin-1").lower()
        if self._key:
            given = headers.get(b"x-api-key") or headers.get(b"authorization", b"").partition(b" ")[2]
            if private and not hmac.compare_digest(given, self._key):
                return (
                    401,
                    "This service needs its API key, as `Authorization: Bearer KEY`.",
                    {"WWW-Authenticate": "Bearer"},
                )
        # Without a key, a page on another site could call this address, or point its own name at it.
        elif _name_in(host) not in self._names:
            return 403, "Without an API key, this service answers only as localhost.", {}
        elif private and _is_foreign(headers, host):
            return 403, "Pages on other sites may not use this service.", {}
        if int(headers.get(b"content-length", 0)) > limit:
            return 413, _too_large(limit), {}
        if private and self._waiting >= MAX_WAITING:
            return 503, f"{MAX_WAITING:,} requests are waiting already. Try again shortly.", {"Retry-After": "1"}
        return None


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _is_foreign(headers: dict[bytes, bytes], host: str) -> bool:
    origin = headers.get(b"origin", b"").decode("latin-1").lower()
    return origin not in ("", f"http://{host}") or headers.get(b"sec-fetch-site") in (b"cross-site", b"same-site")


def _too_large(limit: int) -> str:
    return f"The body may have {limit >> 20} MB. Send it in parts."
