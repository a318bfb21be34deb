"""Cursors. Each holds the items served so far, so any worker can continue, and no page repeats one."""

from __future__ import annotations

import base64
import zlib

from matinee.errors import MatineeError

MAX_CURSOR = 6000
_MOST_BYTES = 1 << 18


def cursor_after(items: list[str]) -> str | None:
    """None once the items no longer fit in a URL, which takes a thousand or so short ids."""
    text = "\0".join(items).encode()
    cursor = base64.urlsafe_b64encode(zlib.compress(text, 1)).decode().rstrip("=")
    return cursor if len(cursor) <= MAX_CURSOR and len(text) <= _MOST_BYTES else None


def served_before(cursor: str | None) -> list[str]:
    if not cursor:
        return []
    try:
        reader = zlib.decompressobj()
        text = reader.decompress(base64.urlsafe_b64decode(f"{cursor}=="), _MOST_BYTES).decode()
    except (ValueError, zlib.error):
        text = None
    if text is None or not reader.eof:
        raise MatineeError("The cursor is not one that this service gave. Pass `next` on unchanged.")
    return text.split("\0")
