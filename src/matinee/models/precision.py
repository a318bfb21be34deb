"""EASE's weights, which are the inverse of the items' Gram matrix with each column scaled by its diagonal."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from matinee.data.shards import Shards
from matinee.errors import MatineeError
from matinee.kernels import dense
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices
from matinee.models import similarity
from matinee.models.picks import Picks
from matinee.models.similarity import Overlaps
from matinee.workers import Workers

# A tail block solves for this many items, among this many in all, and keeps this many weights for each.
_CORE, _BLOCK, _KEPT = 400, 1200, 150


def dense_weights(by_user: Shards[Sparse], items: Indices, penalties: Floats) -> Floats:
    """Row i, column j: what items[i] in a history adds to the score of items[j]."""
    size = len(items)
    matrix = np.zeros((size, size), np.float32)
    if not size:
        return matrix
    overlaps = by_user.map(lambda part: Overlaps.of(part.columns(items)))
    blocks = similarity.gram_blocks(overlaps)
    tables = overlaps.across(lambda parts, rows: similarity.gram(parts, rows, size), blocks)
    for rows, table in zip(blocks, tables, strict=True):
        matrix[rows] = table
    del overlaps, tables
    return _solved(matrix, penalties[items], by_user.workers)


def _solved(matrix: Floats, penalties: Floats, workers: Workers) -> Floats:
    """The weights, in place of the Gram matrix."""
    matrix[np.diag_indices(len(matrix))] += penalties
    with workers.parallel_blas():
        if not dense.invert(matrix):
            raise MatineeError("ease cannot be solved with so little regularisation. Raise it.")
    scale = -np.reciprocal(matrix.diagonal())
    workers.map(lambda first: dense.mirror_and_scale(matrix, scale, first, workers.threads), range(workers.threads))
    np.fill_diagonal(matrix, 0)
    return matrix


def tail_weights(by_user: Shards[Sparse], head: Indices, tail: Indices, penalties: Floats) -> Sparse:
    """The strongest weights from and to the `tail` items, after Steck's Markov random fields (2019).

    Related tail items form a block with their nearest neighbours, and each block is solved by itself.
    """
    from scipy.sparse import coo_array

    size, items = len(penalties), np.concatenate([head, tail])
    if not len(tail):
        return Sparse.empty(size, size)
    by_user = by_user.map(lambda part: part.columns(items))
    graph, by_item = similarity.nearest_columns(by_user, 50, shrinkage=10), by_user.map(Sparse.transposed)

    def solve(parts: Iterable[Sparse], core: Indices) -> tuple[Floats, Indices, Indices]:
        members = np.concatenate([core, _surroundings(graph, core)])
        overlaps = (Overlaps.of_columns(part.take(members)) for part in parts)
        matrix = similarity.gram(overlaps, slice(0, len(members)), len(members))
        weights = _solved(matrix, penalties[items[members]], Workers(1))
        to_core = Picks.best(np.abs(weights[:, : len(core)].T, order="C"), min(_KEPT, len(members))).items
        sources, targets = to_core.ravel(), np.repeat(np.arange(len(core)), to_core.shape[1])
        # No block solves for a head item, so it takes its weights from the tail where it is a neighbour.
        back = members[sources] < len(head)
        sources, targets = np.concatenate([sources, targets[back]]), np.concatenate([targets, sources[back]])
        return weights[sources, targets], items[members[sources]], items[members[targets]]

    del by_user
    order = dense.cluster_order(graph, np.arange(len(head), len(items), dtype=np.int32), _CORE)
    parts = by_item.across(solve, [order[start : start + _CORE] for start in range(0, len(order), _CORE)])
    values, sources, targets = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Sparse.from_scipy(coo_array((values, (sources, targets)), shape=(size, size)))


def _surroundings(graph: Sparse, core: Indices) -> Indices:
    """The items outside `core` that are most similar to it as a whole."""
    links = graph.take(core)
    items, slots = np.unique(links.indices, return_inverse=True)
    pull = np.bincount(slots, links.values, minlength=len(items))
    ranked = items[np.argsort(-pull, kind="stable")]
    return ranked[~np.isin(ranked, core)][: _BLOCK - len(core)]
