"""Running the application under Uvicorn."""

from __future__ import annotations

import ipaddress
import json
import logging
import os
import socket
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import uvicorn

from matinee.errors import MatineeError
from matinee.recommender.folder import version_of
from matinee.service.store import Store, default_url

if TYPE_CHECKING:
    from fastapi import FastAPI

KEY_VARIABLE, _SETTINGS = "MATINEE_API_KEY", "MATINEE_SERVE"
_EXTRAS = ("model_version", "route", "status", "seconds", "cause")


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        when = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        entry = {"time": when, "level": record.levelname.lower(), "message": record.getMessage()}
        entry |= {key: vars(record)[key] for key in _EXTRAS if key in vars(record)}
        return json.dumps(entry | ({"traceback": self.formatException(record.exc_info)} if record.exc_info else {}))


_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": JsonLines}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": level, "propagate": False}
        for name, level in (("matinee", "INFO"), ("uvicorn", "WARNING"))
    },
}


def serve(
    folder: Path,
    db: str | None,
    host: str,
    port: int,
    workers: int,
    retrain_every: float | None,
    announce: Callable[[str], None],
) -> None:
    """Mistakes are found here, before any worker starts. `announce` is told the address."""
    if not (os.environ.get(KEY_VARIABLE) or _is_loopback(host)):
        raise MatineeError(
            f"Other machines could reach {host or 'that address'}, so the service needs a key. Set {KEY_VARIABLE}."
        )
    version_of(folder)
    Store(db or default_url(folder)).close()
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with closing(socket.create_server((host, port), family=family)) as probe:
            port = probe.getsockname()[1]
    except OSError as error:
        raise MatineeError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Choose another with --port."
        ) from None
    os.environ[_SETTINGS] = json.dumps({"folder": str(folder), "db": db, "host": host, "retrain_every": retrain_every})
    announce(f"http://{f'[{host}]' if ':' in host else host}:{port}/")
    with TemporaryDirectory(prefix="matinee-metrics") as shared:
        os.environ.update({"PROMETHEUS_MULTIPROC_DIR": shared} if workers > 1 else {})
        uvicorn.run(
            f"{__name__}:worker_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_config=_LOGGING,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_graceful_shutdown=10,
            timeout_worker_healthcheck=120,
        )


def worker_app() -> FastAPI:
    from matinee.service.app import create_app  # Prometheus reads its variable when it is imported.

    settings = json.loads(os.environ[_SETTINGS])
    return create_app(Path(settings.pop("folder")), key=os.environ.get(KEY_VARIABLE) or None, **settings)


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
