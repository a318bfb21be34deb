"""A vector of fixed length for kernels: floats with `+`, `-`, scaling and `dot`, or words with `&`, `|` and `^`.

A loop over a row's numbers keeps its sums in memory. This type lets the compiler keep a whole row in
registers, on any processor, and lets a factor model's kernel read like its formula.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from matinee.kernels.types import Floats

LANES = 8
"""Row lengths are padded to a multiple of this."""

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_RELAXED = ("reassoc", "contract", "nsz")
_CACHE_LINE = 16  # Floats.


def padded(length: int) -> int:
    return -(-length // LANES) * LANES


def aligned(rows: int, width: int) -> Floats:
    """A matrix of zeros that starts on a cache line, so that no vector load straddles two."""
    memory = np.zeros(rows * width + _CACHE_LINE, np.float32)
    skip = -memory.ctypes.data // 4 % _CACHE_LINE
    return memory[skip : skip + rows * width].reshape(rows, width)


class _Vector(types.Type):  # type: ignore[misc]
    """Held in equal pieces, because LLVM goes lane by lane through a vector whose length is no power of two."""

    def __init__(self, dtype: Any, length: int) -> None:
        self.dtype, self.length = dtype, length
        self.piece = ir.VectorType(_FLOAT if dtype == types.float32 else _INT, math.gcd(length, _CACHE_LINE))
        self.machine_type = ir.ArrayType(self.piece, length // self.piece.count)
        super().__init__(f"Vector({dtype}, {length})")

    def addresses(self, builder: Any, row: Any) -> list[Any]:
        first = builder.bitcast(row, self.piece.as_pointer())
        return [builder.gep(first, [_INT(at)]) for at in range(self.machine_type.count)]

    def join(self, builder: Any, pieces: Iterable[Any]) -> Any:
        return cgutils.pack_array(builder, list(pieces))


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, kind.machine_type)


def spread(builder: Any, number: Any, lanes: int) -> Any:
    """In machine code, the same number in every lane."""
    single = builder.insert_element(ir.VectorType(number.type, lanes)(ir.Undefined), number, _INT(0))
    return builder.shuffle_vector(single, single, ir.VectorType(_INT, lanes)(None))


def _is_matrix(kind: Any) -> bool:
    return bool(kind.dtype in (types.float32, types.uint32) and kind.layout == "C")


def _row(context: Any, builder: Any, signature: Any, values: Any, length: int) -> Any:
    """The address of row values[1] in the matrix values[0], whose rows have this length."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [builder.mul(values[1], values[1].type(length))])


def _load(_: Any, matrix: Any, row: Any, length: Any) -> Any:
    """load(matrix, row, length): a row of an array that is seen as rows of this constant length."""
    if not (_is_matrix(matrix) and isinstance(length, types.IntegerLiteral)):
        return None

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, row = signature.return_type, _row(context, builder, signature, values, length.literal_value)
        return vector.join(builder, (builder.load(address, align=4) for address in vector.addresses(builder, row)))

    return _Vector(matrix.dtype, length.literal_value)(matrix, types.intp, length), build


def _store(_: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """store(matrix, row, vector)"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        addresses = vector.addresses(builder, _row(context, builder, signature, values, vector.length))
        for piece, address in zip(cgutils.unpack_tuple(builder, values[2]), addresses, strict=True):
            builder.store(piece, address, align=4)

    return (types.void(matrix, types.intp, vector), build) if _is_matrix(matrix) else None


def _prefetch(_: Any, matrix: Any, row: Any, length: Any) -> Any:
    """prefetch(matrix, row, length): start fetching a row that will be loaded soon."""
    if not (_is_matrix(matrix) and isinstance(length, types.IntegerLiteral)):
        return None

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        start = _row(context, builder, signature, values, length.literal_value)
        shape = ir.FunctionType(ir.VoidType(), [start.type, _INT, _INT, _INT])
        fetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for offset in range(0, length.literal_value, _CACHE_LINE):
            builder.call(fetch, [builder.gep(start, [_INT(offset)]), _INT(0), _INT(3), _INT(1)])

    return types.void(matrix, types.intp, length), build


def _dot(_: Any, left: Any, right: Any) -> Any:
    """dot(left, right)"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pieces = (cgutils.unpack_tuple(builder, value) for value in values)
        product = reduce(partial(builder.fadd, flags=_RELAXED), map(partial(builder.fmul, flags=_RELAXED), *pieces))
        shape = ir.FunctionType(_FLOAT, [_FLOAT, product.type])
        total = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.fadd.v{left.piece.count}f32")
        return builder.call(total, [_FLOAT(-0.0), product], fastmath=_RELAXED)

    return types.float32(left, left), build


def _define(symbol: Any, instruction: str) -> None:
    """Let a Python operator work on two vectors, or on a number and then a vector."""

    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            seconds = cgutils.unpack_tuple(builder, values[1])
            if left == right:
                firsts = cgutils.unpack_tuple(builder, values[0])
            else:
                firsts = [spread(builder, values[0], right.piece.count)] * len(seconds)
            operation = partial(getattr(builder, instruction), flags=_RELAXED if right.dtype == types.float32 else ())
            return right.join(builder, map(operation, firsts, seconds))

        return right(right if left == right else types.float32, right), build

    compiled = intrinsic(apply)

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba wants the two signatures identical.
        return (lambda left, right: compiled(left, right)) if isinstance(right, _Vector) else None

    overload(symbol, inline="always")(choose)


load: Any = intrinsic(prefer_literal=True)(_load)
prefetch: Any = intrinsic(prefer_literal=True)(_prefetch)
store: Any = intrinsic(_store)
dot: Any = intrinsic(_dot)
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
