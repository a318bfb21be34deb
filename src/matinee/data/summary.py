"""What was understood of a log."""

from __future__ import annotations

from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset

_RESERVED = {"title": "title", "year": "year", "image": "image URL", "imdb": "IMDb id"}


def inspect(data: Dataset) -> dict[str, Any]:
    """Each column's role, the kind of feedback, counts and the time span, as plain values."""
    events, pairs = data.events, data.histories
    return {
        "events": len(events.items),
        "users": len(data.users),
        "items": len(data.items),
        "users_with_events": int(np.count_nonzero(events.lengths)),
        "items_with_events": data.used_items,
        "items_missing_from_catalogue": data.origin.unlisted_items,
        "repeats": len(events.items) - len(pairs.items),
        "liked": data.shards().total(lambda part: int(np.count_nonzero(part.liked))),
        "skipped_rows": data.origin.skipped_rows,
        "zero_rows": data.origin.zero_rows,
        "feedback": asdict(data.feedback),
        "first_event": _iso(data.debuts.min()) if data.timed else None,
        "last_event": _iso(data.newest) if data.timed else None,
        "columns": data.origin.columns,
        "item_attributes": _kinds(data.catalogue),
        "user_attributes": _kinds(data.people),
    }


def _iso(seconds: float) -> str:
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=float(seconds))).isoformat(timespec="seconds")


def _kinds(table: pl.DataFrame) -> dict[str, str]:
    def kind(column: pl.Series) -> str:
        return "text" if column.dtype == pl.String else "number" if column.dtype.is_numeric() else "categories"

    return {column.name: _RESERVED.get(column.name) or kind(column) for column in table}
