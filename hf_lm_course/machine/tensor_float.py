"""TF32: a recent NVIDIA GPU can round the factors of float32 products to 10 bits, which is several times quicker.

By default torch does not let matrix products do it, and does let cuDNN's RNNs. A caller's own choice is respected.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def rounded_products() -> Iterator[None]:
    matmul = torch.backends.cuda.matmul
    if matmul.fp32_precision != "none":
        yield
        return
    matmul.allow_tf32 = True  # this older switch sets the newer one too, and torch refuses to find them at odds
    try:
        yield
    finally:
        matmul.allow_tf32 = False
        matmul.fp32_precision = "none"


@contextmanager
def exact_products() -> Iterator[None]:
    cudnn = torch.backends.cudnn
    if (cudnn.rnn.fp32_precision, cudnn.conv.fp32_precision) != ("tf32", "tf32"):  # type: ignore[attr-defined]
        yield
        return
    cudnn.allow_tf32 = False
    try:
        yield
    finally:
        cudnn.allow_tf32 = True
