"""How good a list is."""

from __future__ import annotations

import numpy as np

from matinee.kernels.types import Doubles, Indices, Sparse
from matinee.models.base import Model
from matinee.validation.trials import Trial
from matinee.workers import Workers, batches

K = 10


def ndcg(lists: Indices, wanted: Sparse) -> Doubles:
    """Each list's discounted gain, as a share of the best possible. Every row must want something."""
    count, length = lists.shape
    gains = 1 / np.log2(np.arange(2, length + 2))
    hits = wanted.holds(np.arange(count)[:, None], lists)
    return hits @ gains / np.cumsum(gains)[np.minimum(wanted.lengths, length) - 1]


def trial_ndcg(model: Model, trial: Trial, workers: Workers) -> Doubles:
    """NDCG@10 on each visit, for a model fitted on the trial's data."""
    blocks = batches(len(trial.queries), model.batch_size(trial.wanted.width))
    lists = workers.map(lambda rows: model.retrieve(trial.queries[rows], K).items, blocks)
    return ndcg(np.concatenate(lists), trial.wanted)
