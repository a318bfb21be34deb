"""The flags that describe one person, as the library's keywords."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from matinee.cli import flags

if TYPE_CHECKING:
    from matinee import Recommender

_MISSES_SHOWN = 20


class Person(NamedTuple):
    user: str | None
    likes: list[str] | None
    dislikes: list[str] | None
    history: str | None
    tastes: list[str] | None

    @property
    def given(self) -> bool:
        return any(part is not None for part in self)

    def request(self, model: Recommender, reading: dict[str, Any]) -> dict[str, Any]:
        """Reads the history, and says which of its rows matched nothing."""
        from matinee.cli import terminal

        matched = model.read_history(self.history, **reading) if self.history else None
        if matched and (missed := matched.unmatched):
            more = f"; and {len(missed) - _MISSES_SHOWN:,} more" if len(missed) > _MISSES_SHOWN else ""
            listing = "; ".join(missed[:_MISSES_SHOWN])
            terminal.note(f"Matched {len(matched.items):,} rows. Could not match: {listing}{more}")
        return {**self._asdict(), "history": matched, "tastes": flags.assignments(self.tastes, "--taste") or None}
