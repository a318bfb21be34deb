"""Every model by name, and models from TOML files."""

from __future__ import annotations

import os
import tomllib
from pathlib import Path
from typing import Any

from matinee.errors import MatineeError
from matinee.models import REGISTERED, Model
from matinee.pipeline.auto import Auto

MODELS: dict[str, type[Model]] = {Auto.name: Auto} | {model.name: model for model in REGISTERED}


def model_class(name: str) -> type[Model]:
    if name.lower() not in MODELS:
        raise MatineeError(f"There is no model '{name}'. The models are: {', '.join(MODELS)}.")
    return MODELS[name.lower()]


def make_model(model: Model | str | os.PathLike[str], /, **settings: Any) -> Model:
    """An unfitted model, from another one, a name or a TOML file, with `settings` laid over it."""
    if isinstance(model, Model):
        return model.using(**settings)
    if not str(model).lower().endswith(".toml"):
        return model_class(str(model))(**settings)
    try:
        saved = tomllib.loads(Path(model).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise MatineeError(f"{model} cannot be read as TOML: {error}") from None
    return model_class(str(saved.pop("model", Auto.name)))(**{**saved, **settings})
