"""The web page's files."""

from __future__ import annotations

from pathlib import Path

from fastapi import FastAPI
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_FILES = Path(__file__).with_name("page")
# Only the catalogue's images may come from elsewhere.
_POLICY = {
    "Content-Security-Policy": "default-src 'self'; img-src * data:; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
}


def add_page(app: FastAPI) -> None:
    app.mount("/page", StaticFiles(directory=_FILES))

    @app.get("/", include_in_schema=False)
    def page() -> FileResponse:
        return FileResponse(_FILES / "index.html", headers=_POLICY)
