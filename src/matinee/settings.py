"""Typed, frozen settings that complain in plain words."""

from __future__ import annotations

from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from matinee.errors import MatineeError


def listed(given: Any) -> Any:
    """A setting that holds several values may be typed with commas between them."""
    if isinstance(given, str):
        return [part.strip() for part in given.split(",") if part.strip()]
    return [given] if isinstance(given, int | float) else given


class Settings(BaseModel):
    """Each setting is declared once, as a field. Keywords, flags, files and listings all come from that."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    name: ClassVar[str]

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise MatineeError(self._complaint(error)) from None

    @classmethod
    def _complaint(cls, error: ValidationError) -> str:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), MatineeError):
            return str(cause)
        setting = first["loc"][0]
        if first["type"] == "extra_forbidden":
            return f"{cls.name} has no setting '{setting}'. Its settings are: {', '.join(cls.model_fields)}."
        return f"{cls.name} cannot take {setting}={first['input']}. {first['msg']}."

    def using(self, /, **settings: Any) -> Self:
        """A new object with these settings changed, and nothing else that this one holds."""
        return type(self)(**{**dict(self), **settings})
