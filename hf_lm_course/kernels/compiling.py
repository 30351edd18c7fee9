"""What the kernels share: how they are compiled, and one instruction that Numba lacks."""

from collections.abc import Callable
from contextlib import suppress

import numba
from llvmlite import ir
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}  # sums may be reordered, and so vectorised; NaN keeps its meaning


def compiled(function: Callable) -> Callable:
    """A decorator. The compiled function lets other threads run meanwhile, and divides by zero as NumPy does."""
    kernel = numba.njit(nogil=True, error_model="numpy", fastmath=FAST_MATH, no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # if there is no folder to keep it in, each process compiles it anew
        kernel.enable_caching()
    return kernel


def helper(function: Callable) -> Callable:
    """A decorator, for a function that only compiled code calls. Its way in from Python would take longest to build."""
    return numba.njit(error_model="numpy", fastmath=FAST_MATH, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function)


@intrinsic
def prefetch(
    typing_context: object, array: numba.types.Array, index: numba.types.Integer
) -> tuple[Signature, Callable]:
    """prefetch(array, index) has the processor start loading array.flat[index], and go on with other work."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list[ir.Value]) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], index, numba.intp)
        address = builder.bitcast(builder.gep(data, [offset]), ir.IntType(8).as_pointer())
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], function_type)
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # for reading, into every cache, as data

    return numba.void(array, index), generate
