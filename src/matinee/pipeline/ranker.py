"""The second stage: a weighted sum of the sources' scores, corrected by boosted trees."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from matinee.kernels import ranking, trees
from matinee.kernels.trees import Forest
from matinee.kernels.types import Floats, Indices, Mask, Offsets, Sparse
from matinee.models.picks import Picks
from matinee.workers import Workers

_BOOSTING = {
    "learning_rate": 0.07,
    "num_leaves": 24,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.4,
    "lambda_l2": 20,
    "max_bin": 63,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}
_PATIENCE = 25
_RIDGE = 10.0


class Examples(NamedTuple):
    """Candidates by query, with a column of `features` each, and whether the user went on to like it."""

    indptr: Offsets
    features: Floats
    hits: Mask

    def loss(self, scores: Floats) -> tuple[float, Floats, Floats]:
        """The loss, and its first and second derivatives."""
        slopes, curves = np.empty_like(scores), np.empty_like(scores)
        return ranking.softmax_loss(self.indptr, scores, self.hits, slopes, curves), slopes, curves


class Ranker(NamedTuple):
    """`weights` apply to the leading features, which are the sources' standardised scores."""

    weights: Floats
    forest: Forest

    @classmethod
    def linear(cls, weights: Floats) -> Ranker:
        return cls(weights.astype(np.float32), forest_of([]))

    def score(self, features: Floats) -> Floats:
        scores = np.zeros(features.shape[1], np.float32)
        trees.add_linear(self.weights, features, scores)
        trees.add_forest(self.forest, features, scores)
        return scores

    def order(self, pool: Sparse, features: Floats, n: int) -> tuple[Picks, Indices]:
        """Each query's best `n` candidates, and their columns in `features`."""
        columns, scores, _ = Picks.blank(pool.height, n)
        ranking.select_entries(pool.indptr, self.score(features), columns, scores)
        return Picks(np.append(pool.indices, np.int32(-1))[columns], scores), columns


def fit_weights(examples: Examples, prior: Floats) -> Floats:
    """A few damped Newton steps on the loss, held to the `prior` weights where examples are few."""
    scores, weights = examples.features[: len(prior)], prior.copy()
    for _ in range(12):
        _, slopes, curves = examples.loss(weights @ scores)
        hessian = (scores * curves) @ scores.T + _RIDGE * np.eye(len(prior))
        weights -= 0.7 * np.linalg.solve(hessian, scores @ slopes + _RIDGE * (weights - prior)).astype(np.float32)
    return weights


def boost(base: Ranker, examples: Examples, held_out: Examples, rounds: int, seed: int, workers: Workers) -> Ranker:
    """Add trees to `base` for as long as the loss on `held_out` falls."""
    import lightgbm

    settings = {**_BOOSTING, "objective": "none", "seed": seed, "num_threads": workers.threads}
    rows = lightgbm.Dataset(
        examples.features.T, examples.hits, init_score=base.score(examples.features), params=settings
    )
    if not any(rows.construct().feature_num_bin(column) for column in range(len(examples.features))):
        return base
    booster = lightgbm.Booster(settings, rows)
    scores = base.score(held_out.features)
    losses, grown = [held_out.loss(scores)[0]], []
    for tree in workers.track("Training the ranker", range(rounds)):
        stuck = booster.update(fobj=lambda current, _: examples.loss(current.astype(np.float32))[1:])
        if stuck or tree - np.argmin(losses) >= _PATIENCE:
            break
        grown.append(booster.dump_model(start_iteration=tree, num_iteration=1)["tree_info"][0]["tree_structure"])
        trees.add_forest(forest_of(grown[-1:]), held_out.features, scores)
        losses.append(held_out.loss(scores)[0])
    return Ranker(base.weights, forest_of(grown[: np.argmin(losses)]))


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
