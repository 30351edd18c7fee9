"""Matrix products in float32 through oneDNN, on the processors where that is much quicker than torch's own choice.

torch gives them to MKL, which uses no AVX-512 on AMD's processors. oneDNN is in torch too, and does.
"""

import functools
import timeit
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import BackwardCFunction, once_differentiable
from torch.overrides import TorchFunctionMode

Route = Literal["plain", "onednn"]
LEAST_GAIN = 1.3  # far from what any processor measures, so that one machine always makes the same choice
FEWEST_PRODUCTS = 2**22  # of two numbers. A smaller matrix product gains less than the detour costs
ROW_STEP = 64  # oneDNN writes code for each new shape, so rows are padded to a multiple of this


def product(a: Tensor, b: Tensor) -> Tensor:
    """a @ b. oneDNN copies a transposed left operand, so if both are, the smaller goes there."""
    if not a.is_contiguous() and b.numel() < a.numel():
        return torch.ops.mkldnn._linear_pointwise(b.T, a, None, "none", [], "").T
    return torch.ops.mkldnn._linear_pointwise(a, b.T, None, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: BackwardCFunction, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return product(x, weight.T)

    @staticmethod
    @once_differentiable
    def backward(ctx: BackwardCFunction, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        x, weight = ctx.saved_tensors  # type: ignore[attr-defined, misc]
        x_needs_it, weight_needs_it = ctx.needs_input_grad  # type: ignore[attr-defined, misc]
        gradient = gradient.contiguous()
        return product(gradient, weight) if x_needs_it else None, product(gradient.T, x) if weight_needs_it else None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = x.flatten(0, -2).contiguous()
    if missing := -len(rows) % ROW_STEP:
        y = _Linear.apply(F.pad(rows, (0, 0, 0, missing)), weight)[: len(rows)]
    else:
        y = _Linear.apply(rows, weight)
    y = y.view(*x.shape[:-1], -1)
    return y if bias is None else y + bias


def _is_plain(tensor: Any) -> bool:
    return type(tensor) in (Tensor, torch.nn.Parameter) and tensor.is_cpu and tensor.dtype == torch.float32


def _is_worth_it(x: Tensor, matrix: Tensor) -> bool:
    if not (_is_plain(x) and _is_plain(matrix) and x.ndim >= 2 and matrix.ndim == 2 and x.numel()):
        return False
    is_large = x.numel() // x.shape[-1] * matrix.numel() >= FEWEST_PRODUCTS
    return is_large and not torch.is_autocast_enabled("cpu")


class ThroughOneDNN(TorchFunctionMode):
    """In this block and this thread, linear layers take the route, and so does `a @ b` where no gradient is kept."""

    def __torch_function__(self, function: Callable, types: Any, arguments: tuple = (), keywords: Any = None) -> Any:
        if function is F.linear and not keywords and _is_worth_it(*arguments[:2]):
            return linear(*arguments)
        is_bare_product = function is Tensor.matmul and not keywords and not torch.is_grad_enabled()
        if is_bare_product and arguments[0].ndim == 2 and _is_worth_it(*arguments):
            return product(*arguments)
        return function(*arguments, **(keywords or {}))


def gain() -> float:
    """How many times quicker a layer's three products are, at the default model's shape. 0 if they cannot be had."""
    generator = torch.Generator().manual_seed(0)
    x, weight, gradient = (torch.rand(shape, generator=generator) for shape in [(1024, 128), (512, 128), (1024, 512)])
    operands = [(x, weight.T), (gradient, weight), (gradient.T, x)]

    def seconds(multiply: Callable[[Tensor, Tensor], Tensor]) -> float:
        return min(timeit.repeat(lambda: [multiply(a, b) for a, b in operands], number=1, repeat=9))

    try:  # the operator is private, so another version of torch may lack it, or change it
        is_right = all(torch.allclose(product(a, b), a @ b, rtol=1e-4) for a, b in operands)
    except (AttributeError, RuntimeError):
        return 0.0
    return seconds(torch.matmul) / seconds(product) if is_right else 0.0


@functools.cache
def quickest_route() -> Route:
    processor = torch.cpu.get_capabilities()
    is_underused = "AMD" in processor.get("cpu_name", "") and processor.get("avx512_f")
    return "onednn" if is_underused and gain() >= LEAST_GAIN else "plain"


def products_through(route: Route) -> AbstractContextManager:
    return ThroughOneDNN() if route == "onednn" else nullcontext()
