"""Ratings as a few ordered levels."""

from __future__ import annotations

import numpy as np

from matinee.kernels.types import Doubles, Floats, Offsets

_MAX_LEVELS = 24


def star_levels(ratings: Floats) -> tuple[Offsets, Doubles]:
    """Each rating's level, and each level's stars. A fine scale is cut into equally full levels."""
    edges = np.unique(ratings)
    if len(edges) > _MAX_LEVELS:
        edges = np.unique(np.quantile(ratings, np.arange(_MAX_LEVELS) / _MAX_LEVELS, method="lower"))
    levels = edges.searchsorted(ratings, side="right") - 1
    return levels, np.bincount(levels, ratings) / np.bincount(levels)
