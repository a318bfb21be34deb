"""What a request may ask of a list, besides its length."""

from __future__ import annotations

import os
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from matinee.data.ids import id_text, id_texts
from matinee.errors import MatineeError
from matinee.files import read_toml
from matinee.settings import Settings

Items = Annotated[tuple[str, ...], BeforeValidator(id_texts)]
Share = Annotated[float, Field(ge=0, le=1)]


def _keys_as_text(given: Any) -> Any:
    return {id_text(key): value for key, value in given.items()} if isinstance(given, dict) else given


class Rules(Settings):
    """Keywords of `recommend`, flags, a TOML file's `[rules]` and the service's fields all come from here."""

    name = "recommend"

    where: str | None = Field(None, description="Only items that pass, such as: genres = Comedy and year >= 1990.")
    allow: Items | None = Field(None, description="Only these ids or titles.")
    exclude: Items = Field((), description="Never these ids or titles.")
    boost: Annotated[dict[str, Annotated[float, Field(ge=1e-9, le=1e9)]], BeforeValidator(_keys_as_text)] = Field(
        default_factory=dict, max_length=100, description="For a filter, id or title: how many times as likely."
    )
    cap: dict[str, Annotated[int, Field(ge=1, le=10**6)]] = Field(
        default_factory=dict, description="For a column: the most picks that may share a value."
    )
    repeats: bool | None = Field(None, description="Whether seen items may come again; as trained by default.")
    diversity: Share = Field(0.0, description="From 0 to 1: less alike, and more from the long tail.")
    calibrate: Share = Field(0.0, description="From 0 to 1: genres in the proportions of the user's own likes.")
    explore: Share = Field(0.0, description="Share of slots for seeded draws from the long tail.")
    new_titles: Share | None = Field(None, description="Share of slots kept for titles without trained events.")
    seed: int = Field(0, ge=0, lt=2**31, description="Seed for the draws.")

    def overlaid(self, other: Rules | dict[str, Any] | str | os.PathLike[str] | None, /, **settings: Any) -> Self:
        """With more rules laid over these. Filters, exclusions, boosts and caps add up, and the rest replace."""
        if isinstance(other, str | os.PathLike):
            table = read_toml(other)
            other = table.get("rules", {} if "model" in table else table)
        if not isinstance(other, Rules | dict | None):
            raise MatineeError("rules takes a table of rules or a TOML file.")
        given = other.model_dump(exclude_unset=True) if isinstance(other, Rules) else other or {}
        merged = self
        for layer in (given, settings):
            if layer := {key: value for key, value in layer.items() if value is not None}:
                merged = merged._joined(type(self)(**layer))
        return merged

    def _joined(self, later: Self) -> Self:
        changes = {key: getattr(later, key) for key in later.model_fields_set}
        changes |= {
            "exclude": self.exclude + later.exclude,
            "boost": self.boost | later.boost,
            "cap": self.cap | later.cap,
        }
        if self.where and later.where:
            changes["where"] = f"({self.where}) and ({later.where})"
        return self.model_copy(update=changes)
