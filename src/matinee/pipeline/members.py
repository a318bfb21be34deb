"""A setting that holds other models."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from matinee.data.dataset import Dataset
from matinee.errors import MatineeError
from matinee.models import Model
from matinee.models.base import FEWER_EVENTS, FEWER_ITEMS

# A candidate has one of 32 bits for each source that proposed it.
_MOST = 32


def _parse(given: Any) -> tuple[Model, ...]:
    """From names with commas between them, or a list of names, tables of settings and models."""
    from matinee.pipeline.registry import make_model  # The registry lists the models that use this setting.

    entries = re.findall(r"[^,\s]+", given) if isinstance(given, str) else given
    if not isinstance(entries, list | tuple) or len(entries) > _MOST:
        raise MatineeError(f"models takes up to {_MOST} models, such as models=als,content.")
    if any(str(entry).lower().endswith(".toml") for entry in entries if not isinstance(entry, Model | dict)):
        raise MatineeError("models takes names, or tables of settings written in place, and no files.")
    return tuple(map(make_model, entries))


def _dump(models: tuple[Model, ...]) -> list[dict[str, Any]]:
    return [{"model": model.name, **model.model_dump(mode="json")} for model in models]


def named(models: list[Model]) -> dict[str, Model]:
    """By name, where the second `als` is `als 2`."""
    earlier = [[other.name for other in models[:at]].count(model.name) for at, model in enumerate(models)]
    return {f"{model.name} {n + 1}" if n else model.name: model for model, n in zip(models, earlier, strict=True)}


def needs_of(models: Iterable[Model], data: Dataset) -> dict[str, float]:
    """What the models need when fitted in turn: each keeps about half of its peak, and none keeps the log's copies."""
    needs: dict[str, float] = {}
    for model in models:
        for remedy, size in model.needs(data).items():
            key = remedy if remedy in (FEWER_EVENTS, FEWER_ITEMS) else f"{remedy} of {model.name}"
            earlier = needs.get(key, 0)
            needs[key] = max(earlier, size) if remedy == FEWER_EVENTS else earlier + 0.6 * size
    return needs


Members = Annotated[Any, PlainValidator(_parse), PlainSerializer(_dump), WithJsonSchema({"type": "array"})]
