"""The second stage: a weighted sum of the sources' scores, corrected by boosted trees, by networks, or by both."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from matinee.kernels import ranking, trees
from matinee.kernels.sparse import Sparse
from matinee.kernels.trees import Forest
from matinee.kernels.types import Floats, Indices, Mask, Offsets
from matinee.models.neural.layers import Arrays
from matinee.models.picks import Picks
from matinee.pipeline import deep
from matinee.pipeline.forest import LEAVES, Task, forest_of, grow, merged
from matinee.workers import Workers, batches

_RIDGE = 10.0


class Examples(NamedTuple):
    """Candidates by query, with a column of `features` each, and whether the user went on to like it."""

    indptr: Offsets
    features: Floats
    hits: Mask

    def blocks(self, size: int) -> Iterator[Examples]:
        """So many queries at a time, without copies."""
        for rows in batches(len(self.indptr) - 1, size):
            first, stop = self.indptr[rows.start], self.indptr[rows.stop]
            yield Examples(
                self.indptr[rows.start : rows.stop + 1] - first, self.features[:, first:stop], self.hits[first:stop]
            )

    def loss(self, scores: Floats) -> tuple[float, Floats, Floats]:
        """The loss, and its first and second derivatives."""
        slopes, curves = np.empty_like(scores), np.empty_like(scores)
        return ranking.softmax_loss(self.indptr, scores, self.hits, slopes, curves), slopes, curves


class Ranker(NamedTuple):
    """`weights` apply to the leading features, which are the sources' standardised scores."""

    weights: Floats
    forest: Forest
    networks: list[Arrays]

    @classmethod
    def linear(cls, weights: Floats) -> Ranker:
        return cls(weights.astype(np.float32), forest_of([]), [])

    @classmethod
    def mean(cls, rankers: list[Ranker]) -> Ranker:
        share = np.float32(1 / len(rankers))
        forest = merged([ranker.forest for ranker in rankers])
        networks = [deep.scaled(network, share) for ranker in rankers for network in ranker.networks]
        weights = np.mean([ranker.weights for ranker in rankers], axis=0)
        return cls(weights, forest._replace(leaves=forest.leaves * share), networks)

    def score(self, features: Floats) -> Floats:
        scores = np.zeros(features.shape[1], np.float32)
        trees.add_linear(self.weights, features, scores)
        trees.add_forest(self.forest, features, scores)
        for network in self.networks:
            scores += deep.correction(np, network, features.T)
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


def boost(
    base: Ranker, examples: Examples, held_out: Examples, seed: int, workers: Workers, rounds: int, leaves: int = LEAVES
) -> Ranker:
    """Add trees to `base` for as long as the loss on `held_out` falls."""
    task, check = (Task(each.features, base.score(each.features), each.loss) for each in (examples, held_out))
    return base._replace(forest=grow("Training the ranker", task, check, rounds, seed, workers, leaves))


def deepen(base: Ranker, examples: Examples, held_out: Examples, seed: int, workers: Workers) -> Ranker:
    """Add a network to `base`, which is then the wide part of a wide and deep model."""
    lists = (deep.Lists(*each, base.score(each.features)) for each in (examples, held_out))
    return base._replace(networks=[deep.fit(next(lists), next(lists), seed, workers)]) if len(held_out.hits) else base
