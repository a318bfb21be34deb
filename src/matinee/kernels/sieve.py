"""The highest dot products, exactly, with most pairs ruled out by a product of bytes.

With AVX-512 VNNI, bytes multiply four times as fast as floats. Rounding to bytes moves a dot product by no more than
each vector's length times the other's error, so only a pair that comes that close to a list's worst needs its floats.
"""

from __future__ import annotations

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic
from numpy.typing import NDArray

from matinee.kernels.simd import aligned, load, spread
from matinee.kernels.topk import sink
from matinee.kernels.types import Floats, Indices, Mask, Offsets, helper, kernel, unsigned

PANEL = 64
"""Items that are rounded to the same step, and tested at once."""


@cache
def available() -> bool:
    return "+avx512vnni" in cpu_target.target_context.codegen().magic_tuple()[2]


class Rounded(NamedTuple):
    """Vectors as bytes, four to a word. Each run of them has a step, a greatest error and a greatest length."""

    words: NDArray[np.uint32]
    steps: Floats
    errors: Floats
    lengths: Floats

    @classmethod
    def of_queries(cls, vectors: Floats) -> Rounded:
        """The processor takes these bytes without a sign, so each is raised by 128."""
        codes, *sizes = _rounded(vectors, np.arange(len(vectors), dtype=np.int32), 1)
        return cls(codes.view(np.uint32) ^ np.uint32(0x80808080), *sizes)

    @classmethod
    def of_items(cls, vectors: Floats, order: Indices) -> Rounded:
        """Panels by words by items. A panel's first row takes the queries' 128 off again."""
        codes, *sizes = _rounded(vectors, order, PANEL)
        panels, depth = len(codes) // PANEL, codes.shape[1] // 4
        words = aligned(panels * (depth + 1), PANEL).view(np.uint32).reshape(panels, depth + 1, PANEL)
        words[:, 0] = (-128 * codes.sum(axis=1, dtype=np.int32)).reshape(panels, PANEL)
        words[:, 1:] = codes.view(np.uint32).reshape(panels, PANEL, depth).transpose(0, 2, 1)
        return cls(words.reshape(-1, PANEL), *sizes)


@kernel
def _rounded(vectors: Floats, order: Indices, run: int) -> tuple[NDArray[np.int8], Floats, Floats, Floats]:
    runs, width = -(-len(order) // run), vectors.shape[1]
    codes = np.zeros((runs * run, (width + 3) // 4 * 4), np.int8)
    steps, errors, lengths = np.zeros(runs, np.float32), np.zeros(runs, np.float32), np.zeros(runs, np.float32)
    for at in range(runs):
        rows, top = range(at * run, min(at * run + run, len(order))), np.int32(0)
        for row in rows:
            for column in range(width):
                # Floats without their sign order as their bits do, and whole numbers vectorise. NaN is passed over.
                bits = np.int32(np.float32(vectors[unsigned(order[row]), column]).view(np.int32) & 0x7FFFFFFF)
                top = max(top, bits if bits < 0x7F800000 else np.int32(0))
        step = steps[at] = max(np.int32(top).view(np.float32) / np.float32(127), np.float32(1e-18))
        for row in rows:
            error = length = np.float32(0)
            for column in range(width):
                value = vectors[unsigned(order[row]), column]
                value = value if value == value else np.float32(0)
                code = np.rint(value / step)
                codes[row, column] = np.int32(code)
                error, length = error + (value - code * step) * (value - code * step), length + value * value
            # A little more, for the rounding of floats.
            errors[at] = max(errors[at], np.sqrt(error) + np.float32(1e-4) * np.sqrt(length))
            lengths[at] = max(lengths[at], np.sqrt(length))
    return codes, steps, errors, lengths


def _add_bytes(_: Any, totals: Any, word: Any, words: Any) -> Any:
    """In each lane of `totals`, add the dot product of the four bytes in `word` with that lane's in `words`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        shape = ir.FunctionType(totals.piece, [totals.piece] * 3)
        add = cgutils.get_or_insert_function(builder.module, shape, "llvm.x86.avx512.vpdpbusd.512")
        own = spread(builder, values[1], totals.piece.count)
        pieces = zip(*map(partial(cgutils.unpack_tuple, builder), values[::2]), strict=True)
        return totals.join(builder, (builder.call(add, [total, own, theirs]) for total, theirs in pieces))

    return totals(totals, types.uint32, totals), build


def _reaching(_: Any, totals: Any, bar: Any) -> Any:
    """A bit for each lane that holds at least `bar`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes, bits = totals.piece.count, ir.IntType(PANEL)(0)
        for at, piece in enumerate(cgutils.unpack_tuple(builder, values[0])):
            own = builder.bitcast(
                builder.icmp_signed(">=", piece, spread(builder, values[1], lanes)), ir.IntType(lanes)
            )
            bits = builder.or_(bits, builder.shl(builder.zext(own, bits.type), bits.type(at * lanes)))
        return bits

    return types.uint64(totals, types.int32), build


add_bytes: Any = intrinsic(_add_bytes)
reaching: Any = intrinsic(_reaching)


@helper
def _open_bits(rows: Offsets, first: int, indptr: Offsets, hidden: Indices, allowed: Mask) -> NDArray[np.uint64]:
    """Rows by panels, with a bit for each item from `first` on that is allowed and not hidden."""
    bits = np.zeros((len(rows), -(-len(allowed) // PANEL)), np.uint64)
    for at in range(len(allowed)):
        bits[0, at // PANEL] |= unsigned(allowed[at]) << unsigned(at % PANEL)
    for at in range(len(rows) - 1, -1, -1):
        for panel in range(bits.shape[1]):
            bits[at, panel] = bits[0, panel]
        for entry in range(indptr[rows[at]], indptr[rows[at] + 1]):
            column = unsigned(hidden[unsigned(entry)] - first)
            if column < unsigned(len(allowed)):
                bits[at, column // unsigned(PANEL)] &= ~(unsigned(1) << column % unsigned(PANEL))
    return bits


@kernel
def offer_sieved(
    vectors: tuple[Floats, Floats],
    rounded: tuple[Rounded, Rounded],
    order: Indices,
    allowed: Mask,
    rows: Offsets,
    first: int,
    indptr: Offsets,
    hidden: Indices,
    items: Indices,
    scores: Floats,
) -> None:
    """As `topk.offer_tile` after its first tile, for the products of the queries' and the items' `vectors`.

    `allowed` has an entry for each item of the tile, which starts at a whole panel of `order`.
    """
    (askers, candidates), ((words, steps, errors, lengths), theirs) = vectors, rounded
    unseen, depth, last = _open_bits(rows, first, indptr, hidden, allowed), words.shape[1], len(rows) - 1
    bars, passed = np.empty(len(rows) + 3, np.int32), np.empty(len(rows) + 3, np.uint64)
    for column in range(unseen.shape[1]):
        panel = first // PANEL + column
        step, error, length = theirs.steps[panel], theirs.errors[panel], theirs.lengths[panel]
        for at in range(len(rows)):
            row = unsigned(rows[at])
            bar = (scores[row, 0] - lengths[row] * error - errors[row] * (length + error)) / (steps[row] * step)
            bars[at] = min(max(bar, np.float32(-1e9)), np.float32(1e9)) - 1
        # Four queries at a time fill the registers. Past the last one, it is repeated.
        for at in range(0, len(rows), 4):
            p, q = unsigned(rows[at]), unsigned(rows[min(at + 1, last)])
            r, s = unsigned(rows[min(at + 2, last)]), unsigned(rows[min(at + 3, last)])
            a = b = c = d = load(theirs.words, panel * (depth + 1), PANEL)
            for word in range(depth):
                line = load(theirs.words, panel * (depth + 1) + 1 + word, PANEL)
                a, b = add_bytes(a, words[p, word], line), add_bytes(b, words[q, word], line)
                c, d = add_bytes(c, words[r, word], line), add_bytes(d, words[s, word], line)
            passed[at], passed[at + 1] = reaching(a, bars[at]), reaching(b, bars[at + 1])
            passed[at + 2], passed[at + 3] = reaching(c, bars[at + 2]), reaching(d, bars[at + 3])
        for at in range(len(rows)):
            bits, row = passed[at] & unseen[at, column], unsigned(rows[at])
            while bits:
                place, bits = panel * PANEL + np.int64(trailing_zeros(bits)), bits & (bits - unsigned(1))
                item, score = unsigned(order[place]), np.float32(0)
                for factor in range(askers.shape[1]):
                    score += askers[row, factor] * candidates[item, factor]
                if score > scores[row, 0]:
                    sink(items[row], scores[row], items.shape[1], place, score)
