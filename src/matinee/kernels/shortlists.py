"""Scores held as a few items a query. The cost follows the entries met, and never the size of the catalogue."""

from __future__ import annotations

import numpy as np

from matinee.kernels.sparse import Sparse
from matinee.kernels.topk import select
from matinee.kernels.types import Floats, Indices, Mask, Offsets, helper, kernel, unsigned


@helper
def _table(count: int) -> Indices:
    """An empty hash table for this many entries. A slot holds an entry's number plus one."""
    size = 16
    while size < 2 * count:
        size *= 2
    return np.zeros(size, np.int32)


@helper
def _slot(table: Indices, keys: Indices, key: int) -> int:
    """Where `key` is in the table, or would go."""
    mask = unsigned(len(table) - 1)
    slot = (unsigned(key) * unsigned(0x9E3779B97F4A7C15)) >> unsigned(32) & mask
    while table[slot] and keys[unsigned(table[slot] - 1)] != key:
        slot = (slot + unsigned(1)) & mask
    return slot


@helper
def _indexed(keys: Indices) -> Indices:
    table = _table(len(keys))
    for entry in range(len(keys)):
        table[_slot(table, keys, keys[entry])] = entry + 1
    return table


@kernel
def product_sizes(weights: Sparse, matrix: Sparse) -> Offsets:
    """At most how many entries each row of `weights @ matrix` has."""
    sizes = np.zeros(len(weights.indptr) - 1, np.int64)
    for query in range(len(sizes)):
        for entry in range(weights.indptr[query], weights.indptr[query + 1]):
            row = weights.indices[entry]
            sizes[query] += (matrix.indptr[row + 1] - matrix.indptr[row]) * (weights.values[entry] != 0)
        sizes[query] = min(sizes[query], matrix.width)
    return sizes


@kernel
def fill_product(weights: Sparse, matrix: Sparse, sizes: Offsets, out: Sparse) -> None:
    indptr, indices, values, _ = matrix
    for query in range(len(sizes)):
        table, held = _table(sizes[query]), 0
        items, scores = out.indices[out.indptr[query] :], out.values[out.indptr[query] :]
        for entry in range(weights.indptr[query], weights.indptr[query + 1]):
            row, weight = weights.indices[entry], weights.values[entry]
            for cell in range(indptr[row], indptr[row + 1] if weight != 0 else 0):
                slot = _slot(table, items, indices[cell])
                if not table[slot]:
                    items[held], scores[held], held = indices[cell], 0, held + 1
                    table[slot] = held
                scores[unsigned(table[slot] - 1)] += weight * values[cell]
        out.indptr[query + 1] = out.indptr[query] + held


@kernel
def look_up(matrix: Sparse, indptr: Offsets, columns: Indices) -> Floats:
    """The values at each row's `columns`, and NaN where there is no entry."""
    found = np.empty(len(columns), np.float32)
    for row in range(len(indptr) - 1):
        first = matrix.indptr[row]
        keys = matrix.indices[first : matrix.indptr[row + 1]]
        table = _indexed(keys)
        for asked in range(indptr[row], indptr[row + 1]):
            entry = table[_slot(table, keys, columns[asked])]
            found[asked] = matrix.values[first + entry - 1] if entry else np.nan
    return found


@kernel
def select_best(matrix: Sparse, hidden: Sparse, allowed: Mask, items: Indices, scores: Floats) -> None:
    """Each row's best columns but for its `hidden` ones. An empty `allowed` allows all."""
    for row in range(len(items)):
        columns = matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]]
        seen = hidden.indices[hidden.indptr[row] : hidden.indptr[row + 1]]
        table, values = _indexed(seen), np.empty(len(columns), np.float32)
        for entry in range(len(columns)):
            barred = (len(allowed) > 0 and not allowed[columns[entry]]) or table[_slot(table, seen, columns[entry])] > 0
            values[entry] = np.nan if barred else matrix.values[matrix.indptr[row] + entry]
        for slot in range(select(values, items[row], scores[row])):
            items[row, slot] = columns[items[row, slot]]
