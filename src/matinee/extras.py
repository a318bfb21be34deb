"""Libraries that only some installs have."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from matinee.errors import MatineeError


def optional(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise MatineeError(f"{purpose} needs {module}. Install it with: pip install 'matinee[{extra}]'") from None
