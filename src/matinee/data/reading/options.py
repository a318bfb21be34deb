"""What a user can tell the reader. The command line's flags and `matinee.read`'s keywords both come from here."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from matinee.settings import Settings


class Options(Settings):
    """Everything is found from the file when left out."""

    name = "read"

    user_col: str | None = Field(None, description="Column of user ids: a name, or a position from 1.")
    item_col: str | None = Field(None, description="Column of item ids.")
    rating_col: str | None = Field(None, description="Column of stars or thumbs.")
    amount_col: str | None = Field(None, description="Column of plays, hours or another amount.")
    type_col: str | None = Field(None, description="Column of event types, such as view and purchase.")
    time_col: str | None = Field(None, description="Column of times; 'none' ignores them.")
    feedback: Literal["ratings", "amounts", "events"] | None = Field(
        None, description="What the numbers mean; 'events' ignores them."
    )
    scale: tuple[float, float] | None = Field(None, description="Lowest and highest possible rating.")
    liked: float | None = Field(None, description="Lowest rating that counts as liked; 70% of the top by default.")
    weights: dict[str, float] = Field(default_factory=dict, description="An event type's weight, as TYPE=NUMBER.")
    dates: Literal["day-first", "month-first"] | None = Field(None, description="How to read 01/02/2024.")
    decimal: Literal["point", "comma"] | None = Field(None, description="The decimal mark in 1,234 or 1.234.")
    encoding: str | None = Field(None, description="Text encoding other than UTF-8, UTF-16 and Windows-1252.")
    separator: str | None = Field(None, description="What separates the log's fields.")
    header: bool | None = Field(None, description="Whether the log's first row names its columns.")
    grid: bool = Field(False, description="The log has a row per user and a column per item.")
    skip_bad_rows: bool = Field(False, description="Count bad rows and go on, where the default is to stop.")

    @property
    def named_columns(self) -> list[str]:
        return [value for key, value in self if key.endswith("_col") and value]

    def for_side_file(self) -> Options:
        """The options that also hold for a catalogue or a user table."""
        return self.using(separator=None, header=None, grid=False)
