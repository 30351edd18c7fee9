"""What the kernels share: how they are compiled, and one instruction that Numba lacks."""

from collections.abc import Callable

import numba
from llvmlite import ir
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic

FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}  # sums may be reordered, and so vectorised; NaN keeps its meaning
CACHE_LINE_BYTES = 64

# A decorator. The compiled function lets other threads run meanwhile, and divides by zero as NumPy does.
compiled = numba.njit(nogil=True, cache=True, error_model="numpy", fastmath=FAST_MATH)


@intrinsic
def prefetch(typing_context: object, address: numba.types.Integer) -> tuple[Signature, Callable[..., None]]:
    """Ask the processor to start loading an address, so that the wait for memory overlaps other work."""

    def generate(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list[ir.Value]) -> None:
        pointer = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer())
        int32 = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer.type, int32, int32, int32])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], function_type)
        builder.call(function, [pointer, int32(0), int32(3), int32(1)])  # for reading, into every cache, as data

    return numba.void(address), generate
