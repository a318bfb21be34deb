"""Factor models of ratings. A row holds a bias and then the factors; a rating is both biases plus the dot product."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from matinee.kernels.simd import dot, load, prefetch, store
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices, Offsets, helper, kernel, unsigned

_CHUNK = 128
QUICK_WIDTH = 64
"""With this many columns, `add_products` keeps its sums in registers."""


@helper
def _solve(system: Floats, noise: Floats, out: Floats) -> None:
    """By Cholesky, in place. The last row of `system` is the right-hand side.

    With standard normal `noise`, the result is a draw from the Gaussian whose precision is the system.
    """
    size = len(out)
    for column in range(size):
        pivot = system[column]
        for row in range(column, size + 1):
            entries, total = system[row], np.float32(0)
            for earlier in range(column):
                total += entries[earlier] * pivot[earlier]
            total = entries[column] - total
            entries[column] = np.sqrt(max(total, np.float32(1e-6))) if row == column else total / pivot[column]
    for column in range(size):
        out[column] = system[size, column] + noise[column]
    for row in range(size - 1, -1, -1):
        value = out[row] = out[row] / system[row, row]
        for column in range(row):
            out[column] -= value * system[row, column]


@kernel
def solve_rows(
    targets: Sparse, start: int, weights: Floats, fixed: Floats, ridges: Floats, noise: Floats, out: Floats
) -> None:
    """Weighted ridge regression of the rows from `start` on, against the `fixed` side.

    `out` comes in holding what each row is pulled towards, as strongly as its row of `ridges` says.
    """
    size = out.shape[1]
    design = np.zeros((_CHUNK, (size + 8) // 8 * 8), np.float32)
    system = np.empty((design.shape[1], design.shape[1]), np.float32)
    part = np.empty_like(system)
    for row in range(len(out)):
        first, stop = targets.indptr[start + row], targets.indptr[start + row + 1]
        for chunk in range(first, stop, _CHUNK):
            count = min(_CHUNK, stop - chunk)
            for at in range(count):
                other, root = unsigned(targets.indices[chunk + at]), np.sqrt(weights[chunk + at])
                for column in range(size):
                    design[at, column] = root * fixed[other, column]
                design[at, 0], design[at, size] = root, root * (targets.values[chunk + at] - fixed[other, 0])
            np.dot(design[:count].T, design[:count], system if chunk == first else part)
            if chunk > first:
                for line in range(size + 1):
                    for column in range(len(system)):
                        system[line, column] += part[line, column]
        if first == stop:
            for column in range(size):
                out[row, column] += noise[row, column] / np.sqrt(ridges[row, column])
            continue
        for column in range(size):
            system[column, column] += ridges[row, column]
            system[size, column] += ridges[row, column] * out[row, column]
        _solve(system, noise[row], out[row])


@kernel
def pair_dots(indptr: Offsets, items: Indices, users: Floats, vectors: Floats, out: Floats) -> None:
    """The dot product of each row of `users` with each of its items' `vectors`."""
    for row in range(len(users)):
        for entry in range(indptr[row], indptr[row + 1]):
            item, total = unsigned(items[unsigned(entry)]), np.float32(0)
            for column in range(users.shape[1]):
                total += users[row, column] * vectors[item, column]
            out[unsigned(entry)] = total


@kernel
def regress(features: Sparse, ridges: Floats, noise: Floats, weights: Floats, residuals: Floats) -> None:
    """One pass of coordinate descent on a ridge regression with many outputs, or with `noise` of Gibbs sampling.

    `features` has a row per feature, as do `noise` and `weights`. `residuals` is kept up to date.
    """
    indptr, indices, values, _ = features
    size = len(ridges)
    step = np.empty(size, np.float32)
    for feature in range(len(weights)):
        entries, squares = range(unsigned(indptr[feature]), unsigned(indptr[feature + 1])), np.float32(0)
        for column in range(size):
            step[column] = -ridges[column] * weights[feature, column]
        for entry in entries:
            row, value = unsigned(indices[entry]), values[entry]
            squares += value * value
            for column in range(size):
                step[column] += value * residuals[row, column]
        for column in range(size):
            precision = squares + ridges[column]
            step[column] = step[column] / precision + noise[feature, column] / np.sqrt(precision)
            weights[feature, column] += step[column]
        for entry in entries:
            row, value = unsigned(indices[entry]), values[entry]
            for column in range(size):
                residuals[row, column] -= value * step[column]


@kernel
def draw_effects(groups: Indices, weights: Floats, ridge: float, noise: Floats, effects: Floats, rest: Floats) -> None:
    """Draw each group's offset afresh, given `rest`: what the model leaves unexplained, which is kept up to date."""
    totals, precisions = -np.float32(ridge) * effects, np.full(len(effects), np.float32(ridge))
    for entry in range(len(groups)):
        totals[unsigned(groups[entry])] += weights[entry] * rest[entry]
        precisions[unsigned(groups[entry])] += weights[entry]
    for group in range(len(effects)):
        totals[group] = totals[group] / precisions[group] + noise[group] / np.sqrt(precisions[group])
        effects[group] += totals[group]
    for entry in range(len(groups)):
        rest[entry] -= totals[unsigned(groups[entry])]


@cache
def descender(width: int) -> Callable[..., None]:
    """The gradient pass for one row length, which it must know at compile time."""

    @kernel
    def descend(cells: Indices, values: Floats, rates: Floats, users: Floats, items: Floats) -> None:
        """A gradient step for each row of `cells` (user, item) and of `values` (target, weight, both penalties).

        A rating is a plain dot product here. `rates` has a row for each side, with zero where a 1 is fixed.
        """
        user_rates, item_rates = load(rates, 0, width), load(rates, 1, width)
        for at in range(len(cells)):
            ahead = min(at + 6, len(cells) - 1)
            prefetch(users, cells[ahead, 0], width)
            prefetch(items, cells[ahead, 1], width)
            user, item = load(users, cells[at, 0], width), load(items, cells[at, 1], width)
            error = values[at, 1] * (values[at, 0] - dot(user, item))
            store(users, cells[at, 0], user + user_rates * (error * item - values[at, 2] * user))
            store(items, cells[at, 1], item + item_rates * (error * user - values[at, 3] * item))

    return descend


@kernel
def add_products(features: Sparse, weights: Floats, out: Floats) -> None:
    """out += features @ weights."""
    for row in range(len(out)):
        if out.shape[1] == QUICK_WIDTH:
            total = load(out, row, QUICK_WIDTH)
            for cell in range(unsigned(features.indptr[row]), unsigned(features.indptr[row + 1])):
                total = total + features.values[cell] * load(weights, features.indices[cell], QUICK_WIDTH)
            store(out, row, total)
            continue
        for entry in range(features.indptr[row], features.indptr[row + 1]):
            feature, value = unsigned(features.indices[entry]), features.values[entry]
            for column in range(out.shape[1]):
                out[row, column] += value * weights[feature, column]
