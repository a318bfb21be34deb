"""Summing many 0/1 rows that are packed as bits, 256 columns to an instruction."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from matinee.kernels.simd import LANES, load, padded, prefetch, store
from matinee.kernels.sparse import Sparse
from matinee.kernels.types import Floats, Indices, helper, kernel, unsigned

Words = NDArray[np.uint32]


def pack(matrix: Sparse, rows: NDArray[Any]) -> Words:
    """Some rows of a matrix as bits, and then a row of zeros. Column c is bit c // words of word c % words."""
    packed = np.zeros((len(rows) + 1, padded(-(-matrix.width // 32))), np.uint32)
    _set_bits(matrix, rows, packed)
    return packed


@kernel
def _set_bits(matrix: Sparse, rows: NDArray[np.int64], packed: Words) -> None:
    words = np.uint32(packed.shape[1])
    for slot in range(len(rows)):
        for cell in range(matrix.indptr[rows[slot]], matrix.indptr[rows[slot] + 1]):
            bit = np.uint32(np.uint32(matrix.indices[cell]) // words)
            packed[slot, matrix.indices[cell] - np.int64(bit * words)] |= 1 << bit


@helper
def _reduce(source: Words, slots: Indices, carries: Words, digits: Words) -> None:
    """Add the rows of `source` at `slots`, eight at a time, with carry-save adders (Harley and Seal).

    The sum's three lowest binary digits go to `digits`, and a row of carries for each eight to `carries`.
    """
    step = digits.shape[1] // LANES
    for group in range(len(slots) // 8):
        at = slots[8 * group : 8 * group + 8]
        ahead = slots[8 * group + 8 : 8 * group + 16]
        for lane in range(step):
            for i in range(len(ahead) if lane % 2 == 0 else 0):
                prefetch(source, ahead[i] * step + lane, LANES)
            ones, twos = load(digits, lane, LANES), load(digits, step + lane, LANES)
            fours = eights = load(digits, 2 * step + lane, LANES)
            pair = quad = ones
            for i in range(4):
                a = load(source, at[2 * i] * step + lane, LANES)
                b = load(source, at[2 * i + 1] * step + lane, LANES)
                either = a ^ b
                carry, ones = (a & b) | (either & ones), either ^ ones
                if i % 2:
                    either = pair ^ carry
                    carry, twos = (pair & carry) | (either & twos), either ^ twos
                    if i == 3:
                        either = quad ^ carry
                        eights, fours = (quad & carry) | (either & fours), either ^ fours
                    quad = carry
                pair = carry
            store(digits, lane, ones)
            store(digits, step + lane, twos)
            store(digits, 2 * step + lane, fours)
            store(carries, group * step + lane, eights)


@helper
def add_rows(packed: Words, slots: Indices, count: int, totals: Floats) -> None:
    """Add the rows at slots[:count] to `totals`. `slots` is overwritten, and needs seven spare places."""
    words, source, worth = packed.shape[1], packed, np.float32(1)
    while count:
        groups = (count + 7) // 8
        for spare in range(count, 8 * groups):
            slots[spare] = len(source) - 1
        digits, carries = np.zeros((3, words), np.uint32), np.empty((groups + 1, words), np.uint32)
        for word in range(words):
            carries[groups, word] = 0
        _reduce(source, slots[: 8 * groups], carries, digits)
        for bit in range(32):
            first, mask = bit * words, np.uint32(1 << bit)
            for word in range(min(words, len(totals) - first)):
                ones = worth if np.uint32(digits[0, word] & mask) else np.float32(0)
                twos = worth + worth if np.uint32(digits[1, word] & mask) else np.float32(0)
                fours = np.float32(4) * worth if np.uint32(digits[2, word] & mask) else np.float32(0)
                totals[unsigned(first + word)] += ones + twos + fours
        # The carries are rows to be added in their turn, each worth eight times as much.
        source, count, worth = carries, groups if count >= 8 else 0, worth * np.float32(8)
        for slot in range(count):
            slots[slot] = slot
