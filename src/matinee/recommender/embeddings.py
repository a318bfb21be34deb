"""A model's vectors, under the user's own ids."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from matinee.errors import MatineeError
from matinee.models import Model
from matinee.models.vectors import VectorModel
from matinee.recommender.live import Live
from matinee.workers import Workers, batches


def export(live: Live, users: pl.Series, of: str, source: str | None) -> Iterator[pl.DataFrame]:
    """An item added since training has a vector only where the model can make one from its features."""
    if of not in ("items", "users"):
        raise MatineeError(f"Embeddings are of 'items' or of 'users', not of {of!r}.")
    shelf, chosen = live.now().shelf, _choose(live.trained.model, source)
    if shelf is not live.trained:
        wider = chosen.extended(shelf.data)
        shelf, chosen = (shelf, wider) if isinstance(wider, VectorModel) else (live.trained, chosen)
    if of == "items":
        yield pl.DataFrame({"item": shelf.data.items.names, "vector": chosen.embeddings().astype(np.float32)})
        return
    for names in (users[rows] for rows in batches(len(users), 1 << 12)):
        with Workers(1):
            vectors = chosen.embeddings(
                live.queries(shelf, names, shelf.data.users.find(names), np.full(len(names), np.nan))
            )
        yield pl.DataFrame({"user": names, "vector": np.nan_to_num(vectors).astype(np.float32)})


def _choose(model: Model, source: str | None) -> VectorModel:
    found = {name: part for name, part in (model.parts or {model.name: model}).items() if isinstance(part, VectorModel)}
    if not found:
        raise MatineeError(f"{model.name} has no embeddings. Train auto, als, two-tower or node2vec instead.")
    if source is not None and source not in found:
        raise MatineeError(f"This model has no embeddings from '{source}'. It has: {', '.join(found)}.")
    return found[source] if source else found.get("two-tower") or next(iter(found.values()))
