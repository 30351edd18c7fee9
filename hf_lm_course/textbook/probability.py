"""The units in which a language model is measured.

Each function takes the probabilities that a model gave to the tokens of a text, each one given the tokens before it.

    >>> total_bits([1 / 2, 1 / 8, 1 / 4])
    6.0
    >>> round(perplexity([1 / 2, 1 / 8, 1 / 4]), 6)
    4.0
"""

import math


def log_probability(probabilities: list[float]) -> float:
    """The chain rule, in nats. The product itself would soon be too small for a float, so its logarithm is kept."""
    return sum(math.log(probability) for probability in probabilities)


def total_bits(probabilities: list[float]) -> float:
    """The sum of the tokens' surprisals. Each halving of a probability costs one bit."""
    return sum(-math.log2(probability) for probability in probabilities)


def loss(probabilities: list[float]) -> float:
    """The cross-entropy: the mean surprisal of a token, in nats."""
    return -log_probability(probabilities) / len(probabilities)


def perplexity(probabilities: list[float]) -> float:
    """The model does as well as if it chose at random among this many tokens, each time."""
    return math.exp(loss(probabilities))


def bits_per_byte(probabilities: list[float], text: str) -> float:
    """A text has the same bytes however it is cut into tokens, so this figure can compare any two models."""
    return total_bits(probabilities) / len(text.encode("utf-8"))


def entropy(distribution: list[float]) -> float:
    """The surprisal to expect, in bits. This function alone takes the probabilities of all that could come next."""
    return sum(-probability * math.log2(probability) for probability in distribution if probability > 0)
