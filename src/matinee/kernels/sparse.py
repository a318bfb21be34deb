"""The sparse matrix that kernels take, and sums over its rows and columns."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from matinee.kernels.types import Doubles, Floats, Indices, Mask, Offsets, kernel, unsigned


class Sparse(NamedTuple):
    """A matrix in compressed rows. Within a row, columns may stand in any order."""

    indptr: Offsets
    indices: Indices
    values: Floats
    width: int

    @classmethod
    def from_scipy(cls, matrix: Any) -> Sparse:
        rows = matrix.tocsr()
        return cls(
            rows.indptr.astype(np.int64),
            rows.indices.astype(np.int32, copy=False),
            rows.data.astype(np.float32, copy=False),
            rows.shape[1],
        )

    @classmethod
    def from_dense(cls, table: Floats) -> Sparse:
        height, width = table.shape
        cells = np.flatnonzero(table != 0)
        indptr = cells.searchsorted(np.arange(height + 1) * width)
        return cls(indptr, (cells % width).astype(np.int32), table.ravel()[cells], width)

    @classmethod
    def empty(cls, height: int, width: int) -> Sparse:
        return cls.with_room(height, width, 0)

    @classmethod
    def with_room(cls, height: int, width: int, room: int) -> Sparse:
        """For a kernel to fill."""
        return cls(np.zeros(height + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32), width)

    @classmethod
    def stack(cls, parts: list[Sparse]) -> Sparse:
        return cls(
            offsets(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.indices for part in parts]),
            np.concatenate([part.values for part in parts]),
            parts[0].width,
        )

    @classmethod
    def side_by_side(cls, parts: list[Sparse]) -> Sparse:
        if len(parts) == 1:
            return parts[0]
        firsts = offsets(np.array([part.width for part in parts])).tolist()
        shifted = [part._replace(indices=part.indices + first) for part, first in zip(parts, firsts, strict=False)]
        rows = cls.stack(shifted).take(np.arange(len(parts) * parts[0].height).reshape(len(parts), -1).T.ravel())
        return cls(rows.indptr[:: len(parts)].copy(), rows.indices, rows.values, firsts[-1])

    @classmethod
    def of_rows(cls, columns: Indices, values: Floats, width: int) -> Sparse:
        """From a table with equally many entries in each row."""
        return cls(np.arange(len(columns) + 1) * columns.shape[1], columns.ravel(), values.ravel(), width)

    @property
    def height(self) -> int:
        return len(self.indptr) - 1

    @property
    def lengths(self) -> Offsets:
        return self.indptr[1:] - self.indptr[:-1]

    @property
    def rows(self) -> Indices:
        """The row of each entry."""
        return np.repeat(np.arange(self.height, dtype=np.int32), self.lengths)

    def to_scipy(self) -> Any:
        from scipy.sparse import csr_array

        # Copied, because SciPy sorts a row's columns in place whenever it likes.
        parts = (self.values, self.indices, self.indptr.astype(np.int32))
        return csr_array(parts, shape=(self.height, self.width), copy=True)

    def holds(self, rows: NDArray[Any], columns: NDArray[Any]) -> Mask:
        """Whether there is an entry at each row and column. Column -1 never has one."""
        width = np.int64(self.width + 1)
        keys, wanted = np.sort(np.append(self.rows * width + self.indices, -2)), rows * width + columns
        return keys[keys.searchsorted(wanted, side="right") - 1] == wanted

    def dense(self) -> Floats:
        table = np.zeros((self.height, self.width), np.float32)
        table[self.rows, self.indices] = self.values
        return table

    def with_values(self, values: NDArray[Any]) -> Sparse:
        return Sparse(self.indptr, self.indices, values.astype(np.float32, copy=False), self.width)

    def keep(self, entries: Mask) -> Sparse:
        if entries.all():
            return self
        return Sparse(
            kept_offsets(self.indptr, entries), kept(self.indices, entries), kept(self.values, entries), self.width
        )

    def between(self, rows: slice) -> Sparse:
        """A run of rows, without a copy."""
        first, stop = self.indptr[rows.start], self.indptr[rows.stop]
        indptr = self.indptr[rows.start : rows.stop + 1] - first
        return Sparse(indptr, self.indices[first:stop], self.values[first:stop], self.width)

    def columns(self, columns: Indices) -> Sparse:
        """The given columns, numbered in that order."""
        places = np.full(self.width, -1, np.int32)
        places[columns] = np.arange(len(columns))
        indices = places[self.indices]
        return Sparse(self.indptr, indices, self.values, len(columns)).keep(indices >= 0)

    def column_counts(self) -> Offsets:
        return counts_of(self.indices, self.width)

    def take(self, rows: NDArray[Any]) -> Sparse:
        """The given rows, where -1 stands for an empty one."""
        if not len(self.indices):
            return Sparse.empty(len(rows), self.width)
        indptr, entries = spans(*bounds(self.indptr, rows))
        return Sparse(indptr, self.indices[entries], self.values[entries], self.width)

    def transposed(self) -> Sparse:
        indptr = offsets(self.column_counts())
        result = Sparse(indptr, np.empty_like(self.indices), np.empty_like(self.values), self.height)
        _fill_transposed(self, indptr.copy(), result)
        return result

    def normalised(self) -> Sparse:
        """Each row scaled so that its absolute values sum to one."""
        return Sparse(self.indptr, self.indices, _shares(self.indptr, self.values), self.width)

    def row_sums(self) -> Floats:
        return row_sums(self.indptr, self.values)


def offsets(lengths: NDArray[Any]) -> Offsets:
    """Where each of several runs starts, and where the last one ends."""
    indptr = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=indptr[1:])
    return indptr


def bounds(indptr: Offsets, rows: NDArray[Any]) -> tuple[Offsets, Offsets]:
    """Where the given rows start and stop. Row -1 is empty."""
    return indptr[np.maximum(rows, 0)], indptr[rows + 1]


def spans(starts: Offsets, stops: Offsets) -> tuple[Offsets, Offsets]:
    """The ranges start..stop laid end to end: their offsets, and every position in them."""
    lengths = stops - starts
    indptr = offsets(lengths)
    return indptr, np.arange(indptr[-1]) + np.repeat(starts - indptr[:-1], lengths)


def kept(values: NDArray[Any], entries: Mask) -> NDArray[Any]:
    """values[entries]. The quick way lists their places first, which for a long log takes too much memory."""
    return values.compress(entries) if len(entries) < 1 << 24 else values[entries]


@kernel
def kept_offsets(indptr: Offsets, entries: Mask) -> Offsets:
    """The offsets of the rows once only these entries are left."""
    result = np.zeros(len(indptr), np.int64)
    for row in range(len(indptr) - 1):
        count = result[row]
        for entry in range(indptr[row], indptr[row + 1]):
            count += entries[unsigned(entry)]
        result[row + 1] = count
    return result


@kernel
def counts_of(keys: Indices, width: int) -> Offsets:
    """Unlike `np.bincount`, this and `totals_of` make no 64-bit copies of their input."""
    counts = np.zeros(width, np.int64)
    for entry in range(len(keys)):
        counts[unsigned(keys[entry])] += 1
    return counts


@kernel
def totals_of(keys: Indices, values: Floats, width: int) -> Doubles:
    totals = np.zeros(width)
    for entry in range(len(keys)):
        totals[unsigned(keys[entry])] += values[entry]
    return totals


@kernel
def row_sums(indptr: Offsets, values: Floats) -> Floats:
    sums = np.empty(len(indptr) - 1, np.float32)
    for row in range(len(sums)):
        total = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            total += values[unsigned(entry)]
        sums[row] = total
    return sums


@kernel
def _shares(indptr: Offsets, values: Floats) -> Floats:
    shares = values.copy()
    for row in range(len(indptr) - 1):
        total = 1e-30
        for entry in range(indptr[row], indptr[row + 1]):
            total += abs(values[entry])
        for entry in range(indptr[row], indptr[row + 1]):
            shares[entry] /= total
    return shares


@kernel
def _fill_transposed(matrix: Sparse, cursor: Offsets, result: Sparse) -> None:
    indptr, indices, values, _ = matrix
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            column = unsigned(indices[unsigned(entry)])
            slot = unsigned(cursor[column])
            result.indices[slot] = row
            result.values[slot] = values[unsigned(entry)]
            cursor[column] += 1
