"""Fitted objects as JSON and plain arrays, and back. Only the types listed here can be built from a file."""

from __future__ import annotations

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from matinee.data.dataset import Origin
from matinee.data.events import Events
from matinee.data.feedback import Feedback
from matinee.kernels.neighbours import Columns, Measure
from matinee.kernels.sparse import Sparse
from matinee.kernels.trees import Forest
from matinee.models import Model
from matinee.models.descriptions import Projection
from matinee.models.index import Cells
from matinee.models.ratings.biases import Biases
from matinee.pipeline.context import Context
from matinee.pipeline.plans import Source
from matinee.pipeline.ranker import Ranker
from matinee.pipeline.registry import MODELS
from matinee.pipeline.selection import Contribution
from matinee.pipeline.stage import Stage
from matinee.pipeline.training import Validation
from matinee.recommender.match import Matcher

Arrays = dict[str, NDArray[Any]]

_RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (
        *(Events, Feedback, Origin),
        *(Sparse, Columns, Measure, Forest, Biases, Matcher, Projection, Cells),
        *(Context, Ranker, Source, Stage, Contribution, Validation),
    )
}


def _model_classes(parent: type[Model] = Model) -> dict[str, type[Model]]:
    classes = {parent.name: parent} if isinstance(vars(parent).get("name"), str) else {}
    for child in parent.__subclasses__():
        classes |= _model_classes(child)
    return classes


def pack(root: Any) -> tuple[Any, Arrays]:
    """A tree for JSON, and the arrays that it names. An array that several objects share is stored once."""
    arrays: Arrays = {}
    keys: dict[int, str] = {}

    def each(values: dict[str, Any]) -> dict[str, Any]:
        return {name: walk(value) for name, value in values.items()}

    def walk(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            key = keys.setdefault(id(value), str(len(keys)))
            arrays[key] = np.ascontiguousarray(value)
            return {"array": key}
        if isinstance(value, Model):
            return {"model": value.name, "settings": value.model_dump(mode="json"), "learned": each(value.learned)}
        if type(value).__name__ in _RECORDS:
            names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
            return {"record": type(value).__name__, "fields": each({name: getattr(value, name) for name in names})}
        if isinstance(value, dict):
            return {"mapping": each(value)}
        if isinstance(value, list):
            return [walk(part) for part in value]
        return value.item() if isinstance(value, np.generic) else value

    return walk(root), arrays


def unpack(tree: Any, arrays: Arrays) -> Any:
    def each(values: dict[str, Any]) -> dict[str, Any]:
        return {name: unpack(value, arrays) for name, value in values.items()}

    match tree:
        case {"array": key}:
            return arrays[key]
        case {"model": name, "settings": settings, "learned": learned}:
            model = (MODELS | _model_classes())[name](**settings)
            for part, value in each(learned).items():
                setattr(model, f"_{part}", value)
            return model
        case {"record": name, "fields": values}:
            return _RECORDS[name](**each(values))
        case {"mapping": values}:
            return each(values)
        case list():
            return [unpack(part, arrays) for part in tree]
    return tree
