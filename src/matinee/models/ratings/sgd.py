"""Matrix factorisation of ratings by stochastic gradient descent."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from pydantic import Field

from matinee.data.dataset import Dataset
from matinee.kernels import histories
from matinee.kernels.factors import descender
from matinee.kernels.simd import aligned, padded
from matinee.kernels.sparse import Sparse, offsets
from matinee.kernels.types import Floats, Indices, Mask
from matinee.models.ratings.als import LeastSquares
from matinee.models.ratings.factors import as_items, as_users, dots
from matinee.workers import Workers

_HELD_OUT_SHARE, _HELD_OUT_RANGE = 0.05, (500, 20_000)
_SLOWDOWN = 0.93
# A small log is gone through several times an epoch, or the rate would shrink before the vectors had grown.
_LEAST_STEPS = 40_000


class SGD(LeastSquares):
    """Biased matrix factorisation of ratings, from random vectors by stochastic gradient descent (Funk, 2006).

    Threads work on blocks that share no user and no item (Gemulla et al., 2011), so no update races.
    """

    name: ClassVar[str] = "sgd"

    epochs: int = Field(40, ge=1, description="The most passes over the ratings.")
    learning_rate: float = Field(0.03, gt=0, description="Size of the first steps; it shrinks with each pass.")
    patience: int = Field(2, ge=0, description="Stop after this many passes without gain on held-out ratings; 0 never.")

    _epochs_run: int

    def _factorise(self, data: Dataset, workers: Workers) -> tuple[Floats, Floats]:
        rng, size = np.random.default_rng(self.seed), self.factors + 2
        targets = self._targets(data.histories)
        aside = self._aside(len(targets.values), rng)
        check = targets.keep(aside)
        users, items = aligned(targets.height, padded(size)), aligned(targets.width, padded(size))
        users[:, :size] = as_users(self._random_rows(len(users), rng, 0.03) * (targets.lengths > 0)[:, None])
        items[:, :size] = as_items(
            self._random_rows(len(items), rng, 0.03) * (data.histories.item_totals() > 0)[:, None]
        )
        rates = np.zeros((2, padded(size)), np.float32)
        rates[0, 1:size] = rates[1, : size - 1] = self.learning_rate
        parts = workers.threads
        *blocks, held_out = self._blocks(targets, self._weights(data.histories), aside, parts, rng)
        descend, errors = descender(padded(size)), []
        for _ in workers.track("Fitting sgd", range(self.epochs)):
            for shift in range(parts * min(-(-_LEAST_STEPS // len(targets.values)), 20)):
                diagonal = [blocks[part * parts + (part + shift) % parts] for part in range(parts)]
                workers.map(lambda block: descend(*block, rates, users, items), diagonal)
            rates[:] *= _SLOWDOWN
            errors.append(np.abs(dots(check.indptr, check.indices, users, items) - check.values).sum())
            earlier = min(errors[: -self.patience], default=np.inf)
            if aside.any() and not min(errors[-self.patience :]) < 0.9995 * earlier:
                break
        self._epochs_run = len(errors)
        descend(*held_out, rates, users, items)
        return np.column_stack([users[:, size - 1], users[:, 1 : size - 1]]), items[:, : size - 1]

    def _aside(self, count: int, rng: np.random.Generator) -> Mask:
        """Which ratings decide when to stop. They get one pass at the end, and a small log spares none."""
        least, most = _HELD_OUT_RANGE
        wanted = min(count * _HELD_OUT_SHARE, most)
        return rng.random(count, np.float32) < (wanted / count if self.patience and wanted >= least else 0)

    def _blocks(
        self, targets: Sparse, weights: Floats, aside: Mask, parts: int, rng: np.random.Generator
    ) -> list[tuple[Indices, Floats]]:
        """The ratings in random order, in `parts` by `parts` blocks and a last one for those set `aside`."""
        users, items = targets.rows, targets.indices
        columns, keys = [targets.values, weights], np.zeros(len(items), np.int32)
        for side in (users, items):
            counts = np.bincount(side, weights).astype(np.float32)
            # Each rating carries its share of the row's penalty. A cap keeps the step stable for rare rows.
            shares = np.minimum(self._ridges(counts)[:, 0] / np.maximum(counts, 1e-9), 0.5 / self.learning_rate)
            columns.append(shares.astype(np.float32)[side] * weights)
            part = (np.cumsum(counts) - counts) / counts.sum() * parts
            keys = keys * parts + np.minimum(part, parts - 1).astype(np.int32)[side]
        keys[aside] = parts**2
        shuffled, starts = rng.permutation(len(keys)), offsets(np.bincount(keys, minlength=parts**2 + 1))
        order = shuffled[histories.group(keys[shuffled], starts)]
        cells, values = np.column_stack([users, items]).take(order, 0), np.column_stack(columns).take(order, 0)
        return list(zip(np.split(cells, starts[1:-1]), np.split(values, starts[1:-1]), strict=True))
