"""Matrix products in float32 through oneDNN, on the processors where that is much quicker than torch's own choice.

torch gives them to MKL, which uses no AVX-512 on AMD's processors. oneDNN is in torch too, and does. torch turns to it
once products are allowed to round their factors to bfloat16. oneDNN takes up that leave only on Intel's matrix units,
so on AMD's processors the products stay exact. `gain` makes sure of that.
"""

import functools
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch
from torch import Tensor

Route = Literal["plain", "onednn"]
LEAST_GAIN = 1.3  # far from what any processor measures, so that one machine always makes the same choice
FLOAT32_ERROR = 2e-5  # relative. Factors in bfloat16 would give over ten times as much


@contextmanager
def products_through(route: Route) -> Iterator[None]:
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    before = matmul.fp32_precision
    if route == "plain" or before == "bf16":
        yield
        return
    matmul.fp32_precision = "bf16"
    try:
        yield
    finally:
        matmul.fp32_precision = before


def gain() -> float:
    """How many times quicker a layer's three products are, at the default model's shape. 0 if they are not exact."""
    generator = torch.Generator().manual_seed(0)
    x, weight, gradient = (torch.rand(shape, generator=generator) for shape in [(1024, 128), (512, 128), (1024, 512)])

    def multiply() -> list[Tensor]:
        return [x @ weight.T, gradient @ weight, gradient.T @ x]

    def try_route(route: Route) -> tuple[list[Tensor], float]:
        with products_through(route):
            return multiply(), min(timeit.repeat(multiply, number=1, repeat=9))

    expected, plain_seconds = try_route("plain")
    found, seconds = try_route("onednn")
    is_exact = all(torch.allclose(a, b, rtol=FLOAT32_ERROR) for a, b in zip(found, expected, strict=True))
    return plain_seconds / seconds if is_exact else 0.0


@functools.cache
def quickest_route() -> Route:
    processor = torch.cpu.get_capabilities()
    is_underused = "AMD" in processor.get("cpu_name", "") and processor.get("avx512_f")
    return "onednn" if is_underused and gain() >= LEAST_GAIN else "plain"
