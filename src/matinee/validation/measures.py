"""How good a list is. `lists` have a row for each visit, padded with -1, and every visit must want something."""

from __future__ import annotations

import numpy as np

from matinee.kernels.hits import mark_hits
from matinee.kernels.sparse import Sparse, offsets
from matinee.kernels.types import Doubles, Floats, Indices
from matinee.models.base import Model
from matinee.validation.trials import Trial
from matinee.workers import Workers, batches

K = 10
ACCURACY = ("ndcg", "recall", "precision", "map", "mrr", "hit_rate")


def accuracy(lists: Indices, wanted: Sparse) -> dict[str, Doubles]:
    """Each of `ACCURACY` for each visit. NDCG and MAP are shares of the best that a list this long could do."""
    hits, places = mark_hits(lists, wanted).astype(np.float64), np.arange(1, lists.shape[1] + 1)
    found, possible, gains = hits.sum(axis=1), np.minimum(wanted.lengths, len(places)), 1 / np.log2(places + 1)
    return {
        "ndcg": hits @ gains / np.cumsum(gains)[possible - 1],
        "recall": found / wanted.lengths,
        "precision": found / len(places),
        "map": (hits * hits.cumsum(axis=1)) @ (1 / places) / possible,
        "mrr": (found > 0) / (hits.argmax(axis=1) + 1),
        "hit_rate": (found > 0) * 1.0,
    }


def ndcg(lists: Indices, wanted: Sparse) -> Doubles:
    return accuracy(lists, wanted)["ndcg"]


def variety(lists: Indices, wanted: Sparse, audiences: Floats, users: int, likeness: Sparse) -> dict[str, float]:
    """What the lists are like apart from their hits. The rows of `likeness` have length one, or none."""
    real = lists >= 0
    items, counts = lists[real], real.sum(axis=1)
    if not len(items):
        return {}
    picks = Sparse(offsets(counts), items, np.ones(len(items), np.float32), len(audiences)).to_scipy()
    vectors = likeness.to_scipy()
    cosines = (picks @ vectors).power(2).sum(axis=1) - picks @ vectors.power(2).sum(axis=1)
    return {
        "coverage": len(np.unique(items)) / len(audiences),
        "novelty": float(np.log2((users + 1) / (audiences[items] + 1)).mean()),
        "diversity": float(1 - cosines.sum() / max((counts * (counts - 1)).sum(), 1)),
        "popularity_bias": float((audiences[items].mean() + 1) / (audiences[wanted.indices].mean() + 1)),
    }


def trial_lists(model: Model, trial: Trial, k: int, workers: Workers) -> Indices:
    """For a model that was fitted on the trial's data."""
    blocks = batches(len(trial.queries), model.batch_size(trial.wanted.width))
    return np.concatenate(workers.map(lambda rows: model.retrieve(trial.queries[rows], k).items, blocks))
