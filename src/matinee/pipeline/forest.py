"""Boosting with LightGBM, and its trees in the form that the kernel scores."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from matinee.kernels import trees
from matinee.kernels.trees import Forest
from matinee.kernels.types import Floats
from matinee.workers import Workers

_BOOSTING = {
    "objective": "none",
    "min_data_in_leaf": 100,
    "feature_fraction": 0.4,
    "lambda_l2": 20,
    "max_bin": 63,
    "bin_construct_sample_cnt": 10_000,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}
LEAVES = 24
# Few trees must take longer steps to get anywhere.
_LEAST_RATE, _DISTANCE = 0.07, 6
_PATIENCE = 25
_ROWS_A_THREAD = 150_000


class Task(NamedTuple):
    """Features by rows, the scores that the trees add to, and the loss with its first and second derivatives."""

    features: Floats
    scores: Floats
    loss: Callable[[Floats], tuple[float, Floats, Floats]]


def grow(
    label: str, task: Task, held_out: Task, rounds: int, seed: int, workers: Workers, leaves: int = LEAVES
) -> Forest:
    """Add a tree each round, for as long as the loss on `held_out` falls."""
    # By default OpenMP's threads spin for milliseconds at each barrier: a hundredfold slowdown on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    import lightgbm

    threads = min(workers.threads, 1 + len(task.scores) // _ROWS_A_THREAD)
    rate = max(_LEAST_RATE, _DISTANCE / rounds)
    settings = {**_BOOSTING, "learning_rate": rate, "num_leaves": leaves, "seed": seed, "num_threads": threads}
    rows = lightgbm.Dataset(task.features.T, np.zeros(len(task.scores)), init_score=task.scores, params=settings)
    if not any(rows.construct().feature_num_bin(column) for column in range(len(task.features))):
        return forest_of([])
    booster, scores = lightgbm.Booster(settings, rows), held_out.scores.copy()
    losses, grown = [held_out.loss(scores)[0]], []
    for tree in workers.track(label, range(rounds)):
        stuck = booster.update(fobj=lambda current, _: task.loss(current.astype(np.float32))[1:])
        if stuck or tree - np.argmin(losses) >= _PATIENCE:
            break
        grown.append(booster.dump_model(start_iteration=tree, num_iteration=1)["tree_info"][0]["tree_structure"])
        trees.add_forest(forest_of(grown[-1:]), held_out.features, scores)
        losses.append(held_out.loss(scores)[0])
    return forest_of(grown[: np.argmin(losses)])


def forest_of(roots: list[dict[str, Any]]) -> Forest:
    """LightGBM's trees as arrays. Scoring these is ten times as fast, and needs no import of LightGBM."""
    leaves = np.zeros((len(roots), trees.MAX_LEAVES), np.float32)
    splits = [list(_splits(root, row, [0])) for root, row in zip(roots, leaves, strict=True)]
    passes = -(-max(map(len, splits), default=0) // trees.SPLITS_A_PASS)
    table = np.zeros((len(roots), passes * trees.SPLITS_A_PASS, 3))
    for tree, rows in enumerate(splits):
        table[tree, : len(rows)] = np.reshape(rows, (-1, 3))
    columns, exact, rules_out = table.transpose(2, 0, 1)
    # Rounding a threshold down keeps every comparison with a 32-bit feature as it was.
    thresholds = exact.astype(np.float32, order="C")
    thresholds = np.where(thresholds > exact, np.nextafter(thresholds, np.float32(-np.inf)), thresholds)
    return Forest(columns.astype(np.int32, order="C"), thresholds, rules_out.astype(np.uint32, order="C"), leaves)


def merged(forests: list[Forest]) -> Forest:
    """All their trees. Spare splits make the rows equally long."""

    def stacked(tables: Any) -> Any:
        width = max(table.shape[1] for table in tables)
        return np.vstack([np.pad(table, ((0, 0), (0, width - table.shape[1]))) for table in tables])

    return Forest(*map(stacked, zip(*forests, strict=True)))


def _splits(node: dict[str, Any], leaves: Floats, count: list[int]) -> Iterator[tuple[int, float, int]]:
    """Number a tree's leaves from the left, and yield each split with the bits of the leaves on its left."""
    if "leaf_value" in node:
        leaves[count[0]] = node["leaf_value"]
        count[0] += 1
        return
    first = count[0]
    yield from _splits(node["left_child"], leaves, count)
    yield node["split_feature"], node["threshold"], (1 << count[0]) - (1 << first)
    yield from _splits(node["right_child"], leaves, count)
