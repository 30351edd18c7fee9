"""Functions of many numbers at once, written so that the compiler can use vector instructions."""

import math

import numpy as np
from numpy.typing import NDArray

from .compiling import compiled, helper

Floats = NDArray[np.float32]
F = np.float32
RELU2, RELU, GELU, APPROXIMATE_GELU, SILU, TANH = range(6)
ACTIVATIONS = {
    "relu2": RELU2,
    "relu": RELU,
    "gelu": GELU,
    "gelu_new": APPROXIMATE_GELU,
    "gelu_pytorch_tanh": APPROXIMATE_GELU,
    "silu": SILU,
    "tanh": TANH,
}
LARGEST_EXPONENT = F(87)  # of which float32 still holds the exponential, and its inverse
LOG_2 = F(math.log(2))


@compiled
def exp(x: np.float32) -> np.float32:
    """e^x = 2^n e^r, with n whole and r small enough for seven terms of the series. `math.exp` is not vectorised."""
    x = LARGEST_EXPONENT if x > LARGEST_EXPONENT else x
    n = np.rint((x if x > -LARGEST_EXPONENT else -LARGEST_EXPONENT) / LOG_2)
    r = x - n * LOG_2
    series = F(1) + r * (F(1) + r * (F(1 / 2) + r * (F(1 / 6) + r * (F(1 / 24) + r * (F(1 / 120) + r * F(1 / 720))))))
    power_of_two = np.int32((np.int32(n) + np.int32(127)) << np.int32(23)).view(np.float32)  # the bits of 2^n
    return F(0) if x < -LARGEST_EXPONENT else series * power_of_two


@helper
def largest(values: Floats) -> np.float32:
    top = values[0]
    for i in range(len(values)):
        top = values[i] if values[i] > top else top
    return top


@helper
def exponentiate(scores: Floats, top: np.float32, scale: np.float32) -> np.float32:
    """The numerators of softmax(scale x scores), in place, given the largest score. It returns their sum."""
    total = F(0)
    for i in range(len(scores)):
        scores[i] = exp((scores[i] - top) * scale)
        total += scores[i]
    return total


@helper
def activate(x: Floats, activation: int) -> None:
    """In place."""
    if activation in (RELU2, RELU):
        for i in range(len(x)):
            positive = F(0) if x[i] < 0 else x[i]
            x[i] = positive * positive if activation == RELU2 else positive
    elif activation == SILU:
        for i in range(len(x)):
            x[i] /= F(1) + exp(-x[i])
    elif activation == APPROXIMATE_GELU:  # (1 + tanh(z)) / 2 = sigmoid(2 z)
        for i in range(len(x)):
            x[i] /= F(1) + exp(F(-math.sqrt(8 / math.pi)) * (x[i] + F(0.044715) * x[i] * x[i] * x[i]))
    elif activation == GELU:
        for i in range(len(x)):
            x[i] *= (1 + math.erf(x[i] / math.sqrt(2))) / 2
    else:
        for i in range(len(x)):
            x[i] = math.tanh(x[i])
