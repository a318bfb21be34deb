"""EASE's weights, which are the inverse of the items' Gram matrix with each column scaled by its diagonal."""

from __future__ import annotations

import numpy as np

from matinee.errors import MatineeError
from matinee.kernels import dense
from matinee.kernels.neighbours import Columns, gram_rows
from matinee.kernels.types import Floats, Indices, Sparse
from matinee.models import similarity
from matinee.models.picks import Picks
from matinee.workers import Workers

# A tail block solves for this many items, among this many in all, and keeps this many weights for each.
_CORE, _BLOCK, _KEPT = 400, 1200, 150


def dense_weights(by_item: Sparse, penalties: Floats, workers: Workers) -> Floats:
    """Row i, column j: what item i in a history adds to the score of item j."""
    from scipy.linalg.lapack import spotrf, spotri

    size = by_item.height
    matrix = np.zeros((size, size), np.float32)
    if not size:
        return matrix
    by_user = by_item.transposed()
    columns = Columns.of(by_user)
    blocks = similarity.product_blocks(by_item, by_user, workers)
    workers.map(lambda rows: gram_rows(by_item, rows.start, columns, matrix[rows]), blocks)
    matrix[np.diag_indices(size)] += penalties
    with workers.parallel_blas():
        # The transpose is in LAPACK's order, so both calls work in place, on our upper triangle.
        _, failed = spotrf(matrix.T, lower=1, overwrite_a=1, clean=0)
        if failed:
            raise MatineeError("ease cannot be solved with so little regularisation. Raise it.")
        spotri(matrix.T, lower=1, overwrite_c=1)
    scale = -np.reciprocal(matrix.diagonal())
    workers.map(lambda first: dense.mirror_and_scale(matrix, scale, first, workers.threads), range(workers.threads))
    np.fill_diagonal(matrix, 0)
    return matrix


def tail_weights(by_item: Sparse, tail: Indices, penalties: Floats, workers: Workers) -> Sparse:
    """The strongest weights from and to the `tail` items, after Steck's Markov random fields (2019).

    Related tail items form a block with their nearest neighbours, and each block is solved by itself.
    """
    from scipy.sparse import coo_array

    size = by_item.height
    if not len(tail):
        return Sparse.empty(size, size)
    measure = similarity.measure_for(by_item, shrinkage=10)
    graph = similarity.nearest_others(by_item, by_item.transposed(), measure, 50, workers)
    in_head = np.ones(size, np.bool_)
    in_head[tail] = False

    def solve(core: Indices) -> tuple[Floats, Indices, Indices]:
        members = np.concatenate([core, _surroundings(graph, core)])
        weights = dense_weights(by_item.take(members), penalties[members], Workers(1))
        to_core = Picks.best(np.abs(weights[:, : len(core)].T, order="C"), min(_KEPT, len(members))).items
        sources, targets = to_core.ravel(), np.repeat(np.arange(len(core)), to_core.shape[1])
        # No block solves for a head item, so it takes its weights from the tail where it is a neighbour.
        back = in_head[members[sources]]
        sources, targets = np.concatenate([sources, targets[back]]), np.concatenate([targets, sources[back]])
        return weights[sources, targets], members[sources], members[targets]

    order = dense.cluster_order(graph, tail, _CORE)
    parts = workers.map(solve, [order[start : start + _CORE] for start in range(0, len(order), _CORE)])
    values, sources, targets = (np.concatenate(column) for column in zip(*parts, strict=True))
    return Sparse.from_scipy(coo_array((values, (sources, targets)), shape=(size, size)))


def _surroundings(graph: Sparse, core: Indices) -> Indices:
    """The items outside `core` that are most similar to it as a whole."""
    links = graph.take(core)
    items, slots = np.unique(links.indices, return_inverse=True)
    pull = np.bincount(slots, links.values, minlength=len(items))
    ranked = items[np.argsort(-pull, kind="stable")]
    return ranked[~np.isin(ranked, core)][: _BLOCK - len(core)]
