"""A vector of fixed length for kernels: floats with `+`, `-`, scaling and `dot`, or words with `&`, `|` and `^`.

A loop over a row's numbers keeps its sums in memory. This type lets the compiler keep a whole row in
registers, on any processor, and lets a factor model's kernel read like its formula.
"""

from __future__ import annotations

import operator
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
    def __init__(self, dtype: Any, length: int) -> None:
        self.dtype, self.length = dtype, length
        self.machine_type = ir.VectorType(_FLOAT if dtype == types.float32 else _INT, length)
        super().__init__(f"Vector({dtype}, {length})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, kind.machine_type)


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
        address = _row(context, builder, signature, values, length.literal_value)
        return builder.load(builder.bitcast(address, signature.return_type.machine_type.as_pointer()), align=4)

    return _Vector(matrix.dtype, length.literal_value)(matrix, types.intp, length), build


def _store(_: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """store(matrix, row, vector)"""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _row(context, builder, signature, values, vector.length)
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=4)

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
        product = builder.fmul(*values, flags=_RELAXED)
        shape = ir.FunctionType(_FLOAT, [_FLOAT, product.type])
        total = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.fadd.v{left.length}f32")
        return builder.call(total, [_FLOAT(-0.0), product], fastmath=_RELAXED)

    return types.float32(left, left), build


def _define(symbol: Any, instruction: str) -> None:
    """Let a Python operator work on two vectors, or on a number and then a vector."""

    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first, second = values
            if left != right:
                single = builder.insert_element(second.type(ir.Undefined), first, _INT(0))
                first = builder.shuffle_vector(single, single, ir.VectorType(_INT, right.length)(None))
            return getattr(builder, instruction)(first, second, flags=_RELAXED if right.dtype == types.float32 else ())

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
