"""Weighted histories times an item-to-item matrix: the scoring step of every linear model."""

from __future__ import annotations

import numpy as np

from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices, kernel, unsigned


@kernel
def add_sparse_rows(weights: Sparse, matrix: Sparse, out: Floats) -> None:
    """out += weights @ matrix."""
    indptr, indices, values, _ = matrix
    for query in range(len(out)):
        total = out[query]
        for entry in range(weights.indptr[query], weights.indptr[query + 1]):
            row, weight = weights.indices[entry], weights.values[entry]
            if weight != 0:
                for cell in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
                    total[unsigned(indices[cell])] += weight * values[cell]


@kernel
def add_dense_rows(weights: Sparse, place: Indices, members: Indices, matrix: Floats, out: Floats) -> None:
    """out += weights @ matrix, for a matrix over `members` only. `place` is each item's row in it, or -1."""
    size = len(members)
    total = np.empty(size, np.float32)
    rows, factors = np.zeros(4, np.int64), np.zeros(4, np.float32)
    for query in range(len(out)):
        for column in range(size):
            total[column] = 0
        entry, stop = weights.indptr[query], weights.indptr[query + 1]
        while entry < stop:
            # Four rows a pass keep four streams of memory in flight.
            held = 0
            while held < 4 and entry < stop:
                row, weight = place[weights.indices[entry]], weights.values[entry]
                if row >= 0 and weight != 0:
                    rows[held], factors[held] = row, weight
                    held += 1
                entry += 1
            if held == 0:
                break
            for spare in range(held, 4):
                rows[spare], factors[spare] = rows[0], 0
            a, b, c, d = matrix[rows[0]], matrix[rows[1]], matrix[rows[2]], matrix[rows[3]]
            wa, wb, wc, wd = factors[0], factors[1], factors[2], factors[3]
            for column in range(size):
                total[column] += wa * a[column] + wb * b[column] + wc * c[column] + wd * d[column]
        for column in range(size):
            out[query, unsigned(members[column])] += total[column]


@kernel
def sparse_terms(weights: Sparse, matrix: Sparse, picks: Indices) -> Floats:
    """The terms of `weights @ matrix` at each query's picks: a row per history entry, a column per pick."""
    indptr, indices, values, width = matrix
    terms = np.zeros((len(weights.indices), picks.shape[1]), np.float32)
    column_of = np.zeros(width, np.int32)
    for query in range(len(picks)):
        for column in range(picks.shape[1]):
            if picks[query, column] >= 0:
                column_of[picks[query, column]] = column + 1
        for entry in range(weights.indptr[query], weights.indptr[query + 1]):
            row, weight = weights.indices[entry], weights.values[entry]
            if weight != 0:
                for cell in range(unsigned(indptr[row]), unsigned(indptr[row + 1])):
                    if column_of[unsigned(indices[cell])]:
                        terms[entry, column_of[indices[cell]] - 1] = weight * values[cell]
        for column in range(picks.shape[1]):
            column_of[picks[query, column]] = 0
    return terms


@kernel
def add_dense_terms(weights: Sparse, place: Indices, matrix: Floats, picks: Indices, terms: Floats) -> None:
    """As `sparse_terms`, for the matrix of `add_dense_rows`."""
    for query in range(len(picks)):
        for entry in range(weights.indptr[query], weights.indptr[query + 1]):
            row, weight = place[weights.indices[entry]], weights.values[entry]
            for column in range(picks.shape[1] if row >= 0 and weight != 0 else 0):
                pick = picks[query, column]
                if pick >= 0 and place[pick] >= 0:
                    terms[entry, column] += weight * matrix[row, place[pick]]


@kernel
def overlap_terms(weights: Sparse, vectors: Sparse, picks: Indices) -> Floats:
    """As `sparse_terms`, for the matrix `vectors @ vectors.T`, which is never formed."""
    indptr, indices, values, width = vectors
    terms = np.zeros((len(weights.indices), picks.shape[1]), np.float32)
    picked = np.zeros(width, np.float32)
    for query in range(len(picks)):
        for column in range(picks.shape[1]):
            pick = picks[query, column]
            if pick < 0:
                continue
            for cell in range(indptr[pick], indptr[pick + 1]):
                picked[indices[cell]] = values[cell]
            for entry in range(weights.indptr[query], weights.indptr[query + 1]):
                row, weight = weights.indices[entry], weights.values[entry]
                for cell in range(indptr[row], indptr[row + 1] if weight != 0 else 0):
                    terms[entry, column] += weight * values[cell] * picked[indices[cell]]
            for cell in range(indptr[pick], indptr[pick + 1]):
                picked[indices[cell]] = 0
    return terms


@kernel
def neighbour_terms(own: Sparse, near: Sparse, likes: Sparse, picks: Indices) -> Floats:
    """As `sparse_terms`, for `near @ likes`: a neighbour's vote is split among the items that both like."""
    indptr, indices, values, width = likes
    count = picks.shape[1]
    terms = np.zeros((len(own.indices), count), np.float32)
    entry_of, liking = np.zeros(width, np.int64), np.zeros(width, np.float32)
    shared, votes = np.empty(len(own.indices) + 1, np.int64), np.empty(count, np.float32)
    for query in range(len(picks)):
        for entry in range(own.indptr[query], own.indptr[query + 1]):
            entry_of[own.indices[entry]] = entry + 1 if own.values[entry] > 0 else 0
        for link in range(near.indptr[query], near.indptr[query + 1]):
            cells = range(unsigned(indptr[near.indices[link]]), unsigned(indptr[near.indices[link] + 1]))
            held, overlap = 0, np.float32(0)
            for cell in cells:
                item = unsigned(indices[cell])
                liking[item], shared[unsigned(held)] = values[cell], entry_of[item] - 1
                held += entry_of[item] > 0
            for slot in range(held):
                overlap += own.values[shared[slot]]
            for column in range(count):
                pick = picks[query, column]
                votes[column] = near.values[link] * liking[pick] / overlap if pick >= 0 else 0
            for slot in range(held):
                for column in range(count):
                    terms[shared[slot], column] += own.values[shared[slot]] * votes[column]
            for cell in cells:
                liking[unsigned(indices[cell])] = 0
        for entry in range(own.indptr[query], own.indptr[query + 1]):
            entry_of[own.indices[entry]] = 0
    return terms


@kernel
def blank_zeros(table: Floats) -> None:
    for row in range(len(table)):
        for column in range(table.shape[1]):
            table[row, column] = table[row, column] if table[row, column] != 0 else np.float32(np.nan)
