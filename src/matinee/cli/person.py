"""The flags that describe one person and the rules of a list, as the library's keywords."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from matinee.cli import flags

if TYPE_CHECKING:
    from matinee import Recommender

_MISSES_SHOWN = 20


class Person(NamedTuple):
    user: Annotated[str | None, Option(metavar="ID", help="A user. An unknown one is a newcomer.")] = None
    likes: Annotated[
        list[str] | None, Option("--like", metavar="ITEM...", help="Ids or titles that the person likes.")
    ] = None
    dislikes: Annotated[
        list[str] | None, Option("--dislike", metavar="ITEM...", help="Ids or titles that they dislike.")
    ] = None
    unseen: Annotated[
        list[str] | None, Option("--unseen", metavar="ITEM...", help="Onboarding questions that they could not answer.")
    ] = None
    history: Annotated[
        str | None, Option(metavar="FILE", help="Their ratings, or a Letterboxd, IMDb or Netflix export.")
    ] = None
    tastes: Annotated[
        list[str] | None, Option("--taste", metavar="NAME=0..5...", help="How much they like a genre or person.")
    ] = None
    attributes: Annotated[
        list[str] | None, Option("--attribute", metavar="COLUMN=VALUE...", help="As in the user table.")
    ] = None
    at: Annotated[str | None, Option(metavar="TIME", help="When they ask, as ISO 8601 or seconds since 1970.")] = None

    @property
    def given(self) -> bool:
        return any(part is not None for part in self._replace(at=None))

    def request(self, model: Recommender, reading: dict[str, Any]) -> dict[str, Any]:
        """Reads the history, and says which of its rows matched nothing."""
        from matinee.cli import terminal

        matched = model.read_history(self.history, **reading) if self.history else None
        if matched and (missed := matched.unmatched):
            more = f"; and {len(missed) - _MISSES_SHOWN:,} more" if len(missed) > _MISSES_SHOWN else ""
            listing = "; ".join(missed[:_MISSES_SHOWN])
            terminal.note(f"Matched {len(matched.items):,} rows. Could not match: {listing}{more}")
        tastes, attributes = (
            flags.assignments(self.tastes, "--taste"),
            flags.assignments(self.attributes, "--attribute"),
        )
        return {**self._asdict(), "history": matched, "tastes": tastes or None, "attributes": attributes or None}


class ListRules(NamedTuple):
    rules: Annotated[Path | None, Option(metavar="FILE.toml", help="Rules from a file, under the flags below.")] = None
    where: Annotated[str | None, Option(metavar="FILTER", help="Such as 'genres = Comedy and year >= 1990'.")] = None
    allow: Annotated[list[str] | None, Option("--allow", metavar="ITEM...", help="Only these ids or titles.")] = None
    exclude: Annotated[list[str] | None, Option("--exclude", metavar="ITEM...", help="Never these ids or titles.")] = (
        None
    )
    boost: Annotated[
        list[str] | None, Option("--boost", metavar="WHAT=FACTOR", help="Such as 'genres = Horror=3' or 'Alien=0.1'.")
    ] = None
    cap: Annotated[
        list[str] | None, Option("--cap", metavar="COLUMN=N", help="The most picks that may share a value.")
    ] = None
    repeats: Annotated[bool | None, Option("--repeats/--no-repeats", help="Whether seen items may come again.")] = None
    diversity: Annotated[float | None, Option(metavar="0..1", help="Less alike, and more from the long tail.")] = None
    calibrate: Annotated[float | None, Option(metavar="0..1", help="Genres in the person's own proportions.")] = None
    explore: Annotated[float | None, Option(metavar="SHARE", help="Slots for draws from the long tail.")] = None
    new_titles: Annotated[float | None, Option(metavar="SHARE", help="Slots for titles without events.")] = None
    seed: Annotated[int | None, Option(metavar="N", help="Seed for the draws.")] = None

    def keywords(self) -> dict[str, Any]:
        boost, cap = flags.assignments(self.boost, "--boost", last=True), flags.assignments(self.cap, "--cap")
        return {**self._asdict(), "boost": boost or None, "cap": cap or None}
