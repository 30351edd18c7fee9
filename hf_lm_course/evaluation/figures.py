"""What an evaluation finds."""

import math
from dataclasses import dataclass

from ..common.results import Result

LARGEST_EXPONENT = 700  # the exponential of much more does not fit in a float


@dataclass
class Evaluation(Result):
    """A masked model gives no probability to a text, so it has only the two `pseudo_` figures.

    `bits_per_byte` is also None where some text became an unknown token, whose spelling the model did not pay for.
    """

    documents: int
    tokens: int
    bytes: int
    unknown_rate: float
    lossy: bool  # the tokenizer drops spacing or folded a variant in it, which makes the text a little cheaper
    loss: float | None = None
    perplexity: float | None = None
    bits_per_byte: float | None = None
    pseudo_loss: float | None = None
    pseudo_perplexity: float | None = None


def perplexity_of(loss: float) -> float:
    return math.inf if loss > LARGEST_EXPONENT else math.exp(loss)
