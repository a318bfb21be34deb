"""The pieces of a network, as functions of a dict of arrays. `xp` is `numpy` or `jax.numpy`."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

Array = Any
Arrays = dict[str, Any]


class Parameters:
    """Collects a network's starting values."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.arrays: Arrays = {}
        self._rng = rng

    def table(self, name: str, *shape: int, scale: float = 0.0) -> None:
        self.arrays[name] = self._rng.standard_normal(shape, np.float32) * np.float32(scale)

    def dense(self, name: str, inputs: int, outputs: int, gain: float = 1.0) -> None:
        self.table(name, inputs, outputs, scale=gain / max(inputs, 1) ** 0.5)
        self.table(f"{name} bias", outputs)

    def stack(self, name: str, sizes: Sequence[int]) -> None:
        """Dense layers of these widths. The last starts small, since a stack adds to a direct path."""
        for at, (inputs, outputs) in enumerate(pairwise(sizes) if len(sizes) > 2 else ()):
            self.dense(f"{name} {at}", inputs, outputs, 0.2 if at == len(sizes) - 2 else 1.0)


def dense(weights: Arrays, name: str, x: Array) -> Array:
    flat = x.reshape(int(np.prod(x.shape[:-1])), x.shape[-1]) @ weights[name] + weights[f"{name} bias"]
    return flat.reshape(*x.shape[:-1], flat.shape[-1])


def stack(xp: Any, weights: Arrays, name: str, x: Array) -> Array:
    """The layers of `Parameters.stack` with rectifiers between them, or zero if there are none."""
    at = 0
    while f"{name} {at}" in weights:
        x, at = dense(weights, f"{name} {at}", xp.maximum(x, 0) if at else x), at + 1
    return x if at else 0.0


def unit(xp: Any, x: Array) -> Array:
    """Scaled to length one."""
    return x * (1 / xp.sqrt((x * x).sum(axis=-1, keepdims=True) + 1e-6))


def normalised(xp: Any, x: Array) -> Array:
    """Scaled to a mean square of one."""
    return unit(xp, x) * x.shape[-1] ** 0.5


def softmax(xp: Any, x: Array) -> Array:
    powers = xp.exp(x - x.max(axis=-1, keepdims=True))
    return powers * (1 / powers.sum(axis=-1, keepdims=True))


def shifted(xp: Any, x: Array, by: int, fill: Any = 0) -> Array:
    """Rows moved `by` places to the right, or to the left if negative."""
    if not by:
        return x
    margin = xp.full((x.shape[0], min(abs(by), x.shape[1]), *x.shape[2:]), fill, x.dtype)
    return xp.concatenate([margin, x[:, :-by]] if by > 0 else [x[:, -by:], margin], axis=1)


class Dropout:
    """Every mask is a hash of one array of random words, which costs far less than drawing each."""

    def __init__(self, noise: Array = None, rate: float = 0.0) -> None:
        self._noise, self._rate, self._calls = noise, rate, 0

    def __call__(self, x: Array) -> Array:
        if not self._rate:
            return x
        self._calls += 1
        words = self._noise * np.uint32(pow(2_654_435_761, self._calls, 2**32))
        return x * (words >= np.uint32(self._rate * 2**32)) / (1 - self._rate)
