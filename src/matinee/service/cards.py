"""Picks as the API sends them, and the request ids that let a later click be traced to its source."""

from __future__ import annotations

import base64
import secrets
import zlib
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl

from matinee.data.queries import Queries
from matinee.models.picks import Picks, Reasons
from matinee.recommender.live import Present
from matinee.recommender.shelf import Shelf

Card = dict[str, Any]

_FACES: WeakKeyDictionary[Shelf, dict[int, Card]] = WeakKeyDictionary()
# Every source that this process has heard of, by its two-byte code.
_SOURCES: dict[bytes, str] = {}


def face(shelf: Shelf, item: int) -> Card:
    """What a card shows of an item, whoever asks."""
    faces = _FACES.setdefault(shelf, {})
    if item not in faces:
        row, genres = attributes(shelf, item), shelf.facets.genre_column
        year = row.get("year")
        faces[item] = {"item": shelf.data.items[item], "title": shelf.titles.names[item], "year": year and int(year)}
        faces[item] |= {"image": row.get("image"), "genres": row.get(genres or "") or []}
    return faces[item]


def attributes(shelf: Shelf, item: int) -> dict[str, Any]:
    catalogue: pl.DataFrame = shelf.data.catalogue
    return catalogue.row(item, named=True) if catalogue.width else {}


def cards(present: Present, queries: Queries, picks: Picks, reasons: Reasons | None = None) -> list[list[Card]]:
    """For each query."""
    shelf, real = present.shelf, picks.items >= 0
    reasons = reasons or present.lister.reasons(queries, picks)
    matches = shelf.matcher.for_picks(present.model, queries, picks).tolist()
    columns = (
        picks.scores[real].tolist(),
        matches,
        shelf.frames.reasons(queries, picks, reasons),
        reasons.sources[real],
    )
    lists: list[list[Card]] = [[] for _ in range(len(queries))]
    for row, item, score, match, reason, source in zip(
        np.nonzero(real)[0].tolist(), picks.items[real].tolist(), *columns, strict=True
    ):
        lists[row].append({**face(shelf, item), "score": score, "match": match, "reason": reason, "source": source})
    return lists


@lru_cache(1 << 16)
def _code(text: str) -> bytes:
    return (zlib.crc32(text.encode()) & 0xFFFF).to_bytes(2)


def know_sources(names: Iterable[str]) -> None:
    _SOURCES.update({_code(name): name for name in names})


def trace(shown: list[Card]) -> str:
    """A code for each item and one for its source. With that in the id, no list needs storing to count its clicks."""
    return base64.urlsafe_b64encode(b"".join(_code(card["item"]) + _code(card["source"]) for card in shown)).decode()


def request_id(version: str, traced: str) -> str:
    return f"{version}.{secrets.token_hex(6)}.{traced}"


def origin(quoted: str, item: str) -> tuple[str | None, str | None]:
    """The model version and the source behind an item of a list. An id that was not ours has neither."""
    try:
        version, _, traced = quoted.split(".")
        codes = base64.urlsafe_b64decode(traced)
    except ValueError:
        return None, None
    sources = (codes[at + 2 : at + 4] for at in range(0, len(codes), 4) if codes[at : at + 2] == _code(item))
    return version[:16], _SOURCES.get(next(sources, b""), "other")
