"""The ranker's loss, and choosing among each query's own candidates."""

from __future__ import annotations

import numpy as np

from matinee.kernels.topk import select
from matinee.kernels.types import Floats, Indices, Mask, Offsets, kernel


@kernel
def softmax_loss(indptr: Offsets, scores: Floats, hits: Mask, slopes: Floats, curves: Floats) -> float:
    """Cross-entropy between each query's softmax and its hits, with the first and second derivatives.

    A query weighs the square root of its number of hits. Every query must have one.
    """
    loss = 0.0
    for query in range(len(indptr) - 1):
        entries = range(indptr[query], indptr[query + 1])
        top, total, count = -np.inf, 0.0, 0
        for entry in entries:
            top = max(top, scores[entry])
        for entry in entries:
            slopes[entry] = np.exp(np.float32(scores[entry] - top))
            total += slopes[entry]
            count += hits[entry]
        weight = np.sqrt(count)
        for entry in entries:
            chance = slopes[entry] / total
            slopes[entry] = weight * (chance - hits[entry] / count)
            curves[entry] = weight * chance * (1 - chance)
            if hits[entry]:
                loss -= weight / count * (scores[entry] - top - np.log(total))
    return loss


@kernel
def select_entries(indptr: Offsets, scores: Floats, entries: Indices, best: Floats) -> None:
    """Each query's highest scores and their places in `scores`, best first, padded with -1."""
    for query in range(len(indptr) - 1):
        for slot in range(select(scores[indptr[query] : indptr[query + 1]], entries[query], best[query])):
            entries[query, slot] += indptr[query]
