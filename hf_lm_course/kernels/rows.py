"""Arithmetic on whole rows of float32 matrices, for use inside compiled code. `width` must be a constant there.

Given a loop over a row, the compiler checks whether the rows overlap, and takes the last few numbers one by one. On a
short row that costs more than the arithmetic. So these functions write LLVM's vector instructions themselves.
"""

from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

Intrinsic = tuple[Signature, Callable[..., ir.Value | None]]
LANES = 16  # numbers in a vector. LLVM cuts it to the size of the processor's registers
FAST = ("reassoc", "contract")


def _row(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list, place: int) -> ir.Value:
    """The address of matrix[index], where those are the arguments at `place` and after it, and the first is `width`."""
    matrix = context.make_array(signature.args[place])(context, builder, arguments[place])
    index = context.cast(builder, arguments[place + 1], signature.args[place + 1], types.intp)
    return builder.gep(matrix.data, [builder.mul(index, index.type(signature.args[0].literal_value))])


def _vectors(builder: ir.IRBuilder, row: ir.Value, width: int) -> list[ir.Value]:
    """The addresses of a row's vectors. The last may be shorter than the others."""
    addresses = []
    for start in range(0, width, LANES):
        vector = ir.VectorType(ir.FloatType(), min(LANES, width - start))
        addresses.append(builder.bitcast(builder.gep(row, [ir.IntType(32)(start)]), vector.as_pointer()))
    return addresses


def repeated(builder: ir.IRBuilder, number: ir.Value, lanes: int) -> ir.Value:
    vector = ir.VectorType(number.type, lanes)(ir.Undefined)
    vector = builder.insert_element(vector, number, ir.IntType(32)(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), lanes)([0] * lanes))


def _sum_of_lanes(builder: ir.IRBuilder, start: ir.Value, vector: ir.Value) -> ir.Value:
    function_type = ir.FunctionType(start.type, [start.type, vector.type])
    name = f"llvm.vector.reduce.fadd.v{vector.type.count}f32"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, function_type, name), [start, vector], fastmath=FAST
    )


@intrinsic(prefer_literal=True)
def dot(
    typing_context: object,
    width: types.IntegerLiteral,
    a: types.Array,
    i: types.Integer,
    b: types.Array,
    j: types.Integer,
) -> Intrinsic:
    """a[i] @ b[j]"""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list) -> ir.Value:
        lefts = _vectors(builder, _row(context, builder, signature, arguments, 1), width.literal_value)
        rights = _vectors(builder, _row(context, builder, signature, arguments, 3), width.literal_value)
        sums: dict[int, ir.Value] = {}  # by their number of lanes
        for left, right in zip(lefts, rights, strict=True):
            product = builder.fmul(builder.load(left, align=4), builder.load(right, align=4), flags=FAST)
            lanes = product.type.count
            sums[lanes] = builder.fadd(sums[lanes], product, flags=FAST) if lanes in sums else product
        total = ir.FloatType()(0)
        for vector in sums.values():
            total = _sum_of_lanes(builder, total, vector)
        return total

    return types.float32(width, a, i, b, j), generate


@intrinsic(prefer_literal=True)
def add_scaled(
    typing_context: object,
    width: types.IntegerLiteral,
    a: types.Array,
    i: types.Integer,
    b: types.Array,
    j: types.Integer,
    scale: types.Number,
) -> Intrinsic:
    """a[i] += b[j] * scale"""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list) -> None:
        targets = _vectors(builder, _row(context, builder, signature, arguments, 1), width.literal_value)
        sources = _vectors(builder, _row(context, builder, signature, arguments, 3), width.literal_value)
        for target, source in zip(targets, sources, strict=True):
            vector = builder.load(source, align=4)
            change = builder.fmul(vector, repeated(builder, arguments[5], vector.type.count), flags=FAST)
            builder.store(builder.fadd(builder.load(target, align=4), change, flags=FAST), target, align=4)

    return types.void(width, a, i, b, j, types.float32), generate
