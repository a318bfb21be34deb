"""Merging the sources' proposals, and turning their scores into features."""

from __future__ import annotations

import numpy as np

from matinee.kernels.sparse import Sparse
from matinee.kernels.topk import select
from matinee.kernels.types import Floats, Indices, Offsets, kernel

MISSING = np.float32(-1e9)
"""Stands for "no opinion" in a feature. It lies below every real value, so trees need no third branch."""


@kernel
def propose(tables: Floats, quotas: Indices, barred: Floats, pool: Sparse) -> None:
    """Fill `pool` with the union of each source's best. `tables` is sources by queries by items.

    `barred` is queries by items, and NaN for what may not be proposed, else zero. A candidate's value is a
    whole number with a bit set for each source that proposed it.
    """
    row = np.empty(tables.shape[2], np.float32)
    proposers = np.zeros(tables.shape[2], np.uint32)
    size = 0
    for query in range(tables.shape[1]):
        for source in range(len(tables)):
            quota = quotas[source]
            items, scores = np.empty(quota, np.int32), np.empty(quota, np.float32)
            for item in range(len(row)):
                row[item] = tables[source, query, item] + barred[query, item]
            for slot in range(select(row, items, scores)):
                if not proposers[items[slot]]:
                    pool.indices[size] = items[slot]
                    size += 1
                proposers[items[slot]] |= 1 << source
        pool.indptr[query + 1] = size
        for entry in range(pool.indptr[query], size):
            pool.values[entry], proposers[pool.indices[entry]] = proposers[pool.indices[entry]], 0


@kernel
def describe(tables: Floats, pool: Sparse, indptr: Offsets, items: Indices, raw: Floats, standard: Floats) -> Floats:
    """Each source's score for `items`: as it is, and in standard deviations among the query's `pool`.

    Returns each source's mean over each pool.
    """
    means = np.empty(tables.shape[:2], np.float32)
    for source in range(len(tables)):
        for query in range(tables.shape[1]):
            scores = tables[source, query]
            known, total, squares, lowest = 0, 0.0, 0.0, np.inf
            for entry in range(pool.indptr[query], pool.indptr[query + 1]):
                score = np.float64(scores[pool.indices[entry]])
                if score == score:
                    known, total, squares, lowest = known + 1, total + score, squares + score**2, min(lowest, score)
            # No opinion counts as the lowest opinion, and as no more than nothing.
            lowest = min(lowest, 0.0)
            size = max(pool.indptr[query + 1] - pool.indptr[query], 1)
            mean = (total + (size - known) * lowest) / size
            means[source, query] = mean
            variance = (squares + (size - known) * lowest**2) / size - mean**2
            scale = 1 / np.sqrt(variance) if variance > 1e-9 * mean**2 else 0.0
            for entry in range(indptr[query], indptr[query + 1]):
                score = scores[items[entry]]
                raw[source, entry] = score if score == score else MISSING
                standard[source, entry] = ((score if score == score else lowest) - mean) * scale
    return means


@kernel
def usual(indptr: Offsets, items: Indices, facts: Floats, recency: float) -> Floats:
    """Each query's mean of each item fact, fading by `recency` a step. `facts` is items by facts."""
    means = np.empty((facts.shape[1], len(indptr) - 1), np.float32)
    for query in range(len(indptr) - 1):
        for fact in range(facts.shape[1]):
            total, weights, weight = 0.0, 0.0, 1.0
            for entry in range(indptr[query + 1] - 1, indptr[query] - 1, -1):
                value = facts[items[entry], fact]
                if value == value:
                    total, weights = total + weight * value, weights + weight
                weight *= recency
                if weight < 1e-3:
                    break
            means[fact, query] = total / weights
    return means
