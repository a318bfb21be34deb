"""Refusing a job that cannot fit, before it starts."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import psutil

from matinee.errors import MatineeError

Needs = Mapping[str, float]
"""Bytes, by what the user could do to save them."""

# A container's limit, in the two versions of cgroups.
_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
# A job this small is never refused, so it need not wait for the system's figures.
_TRIFLE = 1e8


def available() -> float:
    """The bytes that this process could still take."""
    limits = [int(text) for path in _LIMITS if path.exists() and (text := path.read_text().strip()).isdecimal()]
    held = psutil.Process().memory_info()
    return min(
        [psutil.virtual_memory().available, *(limit - held.rss + getattr(held, "shared", 0) for limit in limits)]
    )


def require(job: str, needs: Needs) -> None:
    total = sum(needs.values())
    if total > _TRIFLE and total > (free := available()):
        remedy = max(needs, key=needs.__getitem__)
        raise MatineeError(
            f"{job} needs about {total / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
            f"To fit it, {remedy}, or use a larger machine."
        )
