"""Every model by name, and models from TOML files."""

from __future__ import annotations

import os
from typing import Any

from matinee.errors import MatineeError
from matinee.files import read_toml
from matinee.models import REGISTERED, Model
from matinee.pipeline.auto import Auto
from matinee.pipeline.blend import Ratings
from matinee.pipeline.hybrids import Mixed, Switching, Weighted

_ALL: tuple[type[Model], ...] = (Auto, *REGISTERED, Ratings, Weighted, Mixed, Switching)
MODELS: dict[str, type[Model]] = {model.name: model for model in _ALL}


def model_class(name: str) -> type[Model]:
    if name.lower() not in MODELS:
        raise MatineeError(f"There is no model '{name}'. The models are: {', '.join(MODELS)}.")
    return MODELS[name.lower()]


def make_model(model: Model | str | os.PathLike[str] | dict[str, Any], /, **settings: Any) -> Model:
    """An unfitted model, from another one, a name, a table of settings or a TOML file, with `settings` laid over it."""
    if isinstance(model, dict):
        given = {key: value for key, value in (model | settings).items() if key != "rules"}
        return model_class(str(given.pop("model", Auto.name)))(**given)
    if isinstance(model, Model):
        return model.using(**settings)
    if not str(model).lower().endswith(".toml"):
        return model_class(str(model))(**settings)
    return make_model(read_toml(model), **settings)
