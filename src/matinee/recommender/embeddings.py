"""A model's vectors, under the user's own ids."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from matinee.data.dataset import Dataset
from matinee.errors import MatineeError
from matinee.models import Model
from matinee.models.vectors import VectorModel
from matinee.workers import Workers, batches


def export(data: Dataset, model: Model, of: str, source: str | None) -> Iterator[pl.DataFrame]:
    if of not in ("items", "users"):
        raise MatineeError(f"Embeddings are of 'items' or of 'users', not of {of!r}.")
    chosen = _choose(model, source)
    for rows in batches(len(data.items if of == "items" else data.users), 1 << 14):
        if of == "items":
            vectors = chosen.derived("embeddings", chosen.embeddings)[rows]
        else:
            with Workers(1):
                vectors = chosen.embeddings(data.queries(np.arange(rows.start, rows.stop, dtype=np.int32)))
        names = (data.items if of == "items" else data.users).names[rows]
        yield pl.DataFrame({of.removesuffix("s"): names, "vector": np.nan_to_num(vectors).astype(np.float32)})


def _choose(model: Model, source: str | None) -> VectorModel:
    found = {name: part for name, part in (model.parts or {model.name: model}).items() if isinstance(part, VectorModel)}
    if not found:
        raise MatineeError(f"{model.name} has no embeddings. Train auto, als, two-tower or node2vec instead.")
    if source is not None and source not in found:
        raise MatineeError(f"This model has no embeddings from '{source}'. It has: {', '.join(found)}.")
    return found[source] if source else found.get("two-tower") or next(iter(found.values()))
