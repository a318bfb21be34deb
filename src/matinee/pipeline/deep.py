"""A network over the ranker's features, in place of the trees."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from matinee.kernels.candidates import MISSING
from matinee.kernels.types import Floats, Mask, Offsets
from matinee.models.neural.layers import Array, Arrays, Parameters, softmax, stack
from matinee.models.neural.training import Course, optimise
from matinee.workers import Workers, batches

_LAYERS = (64, 32)
_VISITS_A_BATCH = 64


class Lists(NamedTuple):
    """Candidates by visit, with the scores that the network adds to."""

    indptr: Offsets
    features: Floats
    hits: Mask
    scores: Floats

    def batches(self, rng: np.random.Generator) -> Iterator[Arrays]:
        lengths = np.diff(self.indptr)
        visits = np.resize(rng.permutation(len(lengths)), -(-len(lengths) // _VISITS_A_BATCH) * _VISITS_A_BATCH)
        slots = np.arange(-(-lengths.max() // 32) * 32)  # Rounded up, since JAX compiles for each shape.
        for block in batches(len(visits), _VISITS_A_BATCH):
            real = slots < lengths[visits[block], None]
            places = (self.indptr[visits[block], None] + slots) * real
            scores = np.where(real, self.scores[places], np.float32(-1e4))
            yield {"features": self.features.T[places], "hits": self.hits[places] & real, "scores": scores}


def _compressed(xp: Any, sizes: Array, features: Array) -> Array:
    """Counts and ages span orders of magnitude, which a network cannot take as they are."""
    scaled = xp.where(features > MISSING, features, 0) / sizes
    return xp.sign(scaled) * xp.log1p(xp.abs(scaled))


def correction(xp: Any, weights: Arrays, features: Array) -> Array:
    """For features in the last axis."""
    standard = (_compressed(xp, weights["sizes"], features) - weights["means"]) / weights["spreads"]
    return stack(xp, weights, "deep", xp.clip(standard, -5, 5))[..., 0]


def scaled(weights: Arrays, factor: np.float32) -> Arrays:
    last = f"deep {len(_LAYERS)}"
    return weights | {name: weights[name] * factor for name in (last, f"{last} bias")}


def _loss(_: None, xp: Any, weights: Arrays, batch: Arrays) -> Array:
    """The same listwise loss as the trees have."""
    chances = softmax(xp, batch["scores"] + correction(xp, weights, batch["features"]))
    return -((batch["hits"] * xp.log(chances + 1e-12)).sum(axis=1) / xp.sqrt(batch["hits"].sum(axis=1))).mean()


def fit(taught: Lists, held_out: Lists, seed: int, workers: Workers) -> Arrays:
    rng = np.random.default_rng(seed)
    sample = taught.features[:, :: len(taught.hits) // 50_000 + 1].T
    sizes = np.quantile(np.abs(sample * (sample > MISSING)), 0.75, axis=0).astype(np.float32)
    sizes[sizes < 1e-12] = 1
    compressed = _compressed(np, sizes, sample)
    fixed = {"sizes": sizes, "means": compressed.mean(axis=0), "spreads": compressed.std(axis=0) + np.float32(1e-3)}
    start = Parameters(rng)
    start.stack("deep", (len(sizes), *_LAYERS, 1))
    taught = taught._replace(features=np.asfortranarray(taught.features))
    course = Course("Training the ranker", lambda: taught.batches(rng), list(held_out.batches(rng)), 30, 2, 0.003, 0.3)
    return fixed | optimise(_loss, None, start.arrays, fixed, course, workers)
