"""What a blend of rating models knows of a pair, besides the models' predictions."""

from __future__ import annotations

from typing import Any

import numpy as np

from matinee.data.queries import Pairs, Queries
from matinee.kernels.candidates import MISSING
from matinee.kernels.sparse import row_sums
from matinee.kernels.types import Floats
from matinee.kernels.votes import count_before
from matinee.models.ratings.biases import Biases

# People rate in runs, so the ratings within these many seconds tell of the mood.
_REACHES = np.array([0.5, 30, 300, 7200])


def circumstances(queries: Queries, pairs: Pairs, biases: Biases, audiences: Floats, stars: Floats) -> list[Floats]:
    """A row for each feature. `stars` are the predictions that nearby ratings are compared with."""
    history, rows = queries.history, pairs.rows
    residuals = biases.residuals(history)
    spread = np.sqrt(row_sums(history.indptr, residuals**2) / np.maximum(history.lengths, 1))
    features: list[Any] = [history.lengths[rows], biases.levels(history)[rows], spread[rows]]
    features += [audiences[pairs.items], biases.items[pairs.items], np.isnan(pairs.times)]
    totals = np.zeros((2, len(residuals) + 1))
    np.cumsum([history.values, residuals], axis=1, dtype=np.float64, out=totals[:, 1:])
    for reach in _REACHES:
        start, stop = (
            count_before(history.indptr, history.times, pairs.indptr, pairs.times + by) for by in (-reach, reach)
        )
        values, rests = (totals[:, stop] - totals[:, start]) / np.where(stop > start, stop - start, np.nan)
        features += [stop - start, values - stars, rests]
    return [np.fmax(feature.astype(np.float32), MISSING) for feature in features]
