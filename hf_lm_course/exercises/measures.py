"""Surprisal and the measures that are built on it."""

import math
import random
from statistics import fmean

from ..language import Message
from .exercise import Arguments, exercise

ROUND_PROBABILITIES = [0.5, 0.25, 0.125, 0.1, 0.8, 0.01]
TINY_PROBABILITIES = [1e-200, 1e-200]
UNDERFLOW = Message(
    "A product of probabilities rounds to 0, as it does on any long text. Add their logarithms instead."
)
IN_NATS = Message("You used the natural logarithm, which gives nats. Bits take math.log2.")


def _probabilities(rng: random.Random, size: int) -> list[float]:
    return rng.choices(ROUND_PROBABILITIES, k=size)


@exercise(lambda rng, size: (rng.randint(1, 2**size) / 2**size,))
def surprisal(probability: float) -> float:
    return -math.log2(probability)


@surprisal.mistake(IN_NATS)
def _(probability: float) -> float:
    return -math.log(probability)


@surprisal.mistake("The minus sign is missing: a probability's logarithm is negative, and a surprisal is not.")
def _(probability: float) -> float:
    return math.log2(probability)


@exercise(lambda rng, size: (_probabilities(rng, size),))
def perplexity(probabilities: list[float]) -> float:
    nats = [-math.log(probability) for probability in probabilities]
    return math.exp(sum(nats) / len(nats))


@perplexity.mistake("You averaged the probabilities. Average their logarithms.")
def _(probabilities: list[float]) -> float:
    return 1 / fmean(probabilities)


@perplexity.mistake("Divide the total surprisal by the number of tokens, before the exponential.")
def _(probabilities: list[float]) -> float:
    return perplexity.solution(probabilities) ** len(probabilities)


@perplexity.mistake("You mixed two bases: math.exp goes with math.log, and 2 ** x with math.log2.")
def _(probabilities: list[float]) -> float:
    return math.exp(-fmean(map(math.log2, probabilities)))


perplexity.edge_case(UNDERFLOW, TINY_PROBABILITIES)


def _scored_text(rng: random.Random, size: int) -> Arguments:
    return _probabilities(rng, size), " ".join(rng.choices(["le", "blé", "été", "où"], k=size))


@exercise(_scored_text)
def bits_per_byte(probabilities: list[float], text: str) -> float:
    bits = sum(-math.log2(probability) for probability in probabilities)
    return bits / len(text.encode("utf-8"))


@bits_per_byte.mistake('You counted characters, not bytes: é takes two. Use len(text.encode("utf-8")).')
def _(probabilities: list[float], text: str) -> float:
    return -math.log2(math.prod(probabilities)) / len(text)


@bits_per_byte.mistake(IN_NATS)
def _(probabilities: list[float], text: str) -> float:
    return bits_per_byte.solution(probabilities, text) * math.log(2)


bits_per_byte.edge_case(UNDERFLOW, TINY_PROBABILITIES, "le blé")


def _ids_and_context(rng: random.Random, size: int) -> Arguments:
    return rng.choices(range(10, 16), k=size + 1), rng.randint(0, size), rng.randint(1, 3)


@exercise(_ids_and_context)
def visible_context(ids: list[int], position: int, window: int) -> list[int]:
    return ids[max(0, position - window) : position]


@visible_context.mistake("The token at `position` is the one to predict, so the model must not see it.")
def _(ids: list[int], position: int, window: int) -> list[int]:
    return ids[max(0, position - window) : position + 1]


@visible_context.mistake(
    "Near the start of the text, position - window is negative, and Python then counts from the end."
)
def _(ids: list[int], position: int, window: int) -> list[int]:
    return ids[position - window : position]


@exercise(lambda rng, size: tuple(_probabilities(rng, 2)))
def leaning(first: float, second: float) -> float:
    return math.log2(first / second)


@leaning.mistake("A difference would hide what happens to rare words. Take the logarithm of the ratio.")
def _(first: float, second: float) -> float:
    return first - second


@leaning.mistake("The ratio is upside down: the result is positive when `first` is the larger.")
def _(first: float, second: float) -> float:
    return math.log2(second / first)


@leaning.mistake(IN_NATS)
def _(first: float, second: float) -> float:
    return math.log(first / second)


def _two_models(rng: random.Random, size: int) -> Arguments:
    return _probabilities(rng, size), _probabilities(rng, size), rng.choice([0.25, 0.5, 0.75])


@exercise(_two_models)
def mixture_bits(first: list[float], second: list[float], weight: float) -> float:
    mixed = [weight * p + (1 - weight) * q for p, q in zip(first, second, strict=True)]
    return sum(-math.log2(probability) for probability in mixed)


@mixture_bits.mistake(
    "You averaged the surprisals, which can never beat the better model. Mix the probabilities, then take the log."
)
def _(first: list[float], second: list[float], weight: float) -> float:
    return -weight * math.log2(math.prod(first)) - (1 - weight) * math.log2(math.prod(second))


@mixture_bits.mistake("`weight` is the share of the first model, and 1 - weight that of the second.")
def _(first: list[float], second: list[float], weight: float) -> float:
    return mixture_bits.solution(second, first, weight)


mixture_bits.edge_case(UNDERFLOW, TINY_PROBABILITIES, TINY_PROBABILITIES, 0.5)


@exercise(lambda rng, size: ([rng.randint(10, 20) / 10 for _ in range(size + 1)],), ready_made=["sem"])
def standard_error(scores: list[float]) -> float:
    mean = sum(scores) / len(scores)
    variance = sum((score - mean) ** 2 for score in scores) / (len(scores) - 1)
    return math.sqrt(variance / len(scores))


@standard_error.mistake("That is the standard deviation of one run. The mean of n runs varies √n times less.")
def _(scores: list[float]) -> float:
    return standard_error.solution(scores) * math.sqrt(len(scores))


@standard_error.mistake("The mean was itself estimated from these runs, so the variance divides by n - 1.")
def _(scores: list[float]) -> float:
    return standard_error.solution(scores) * math.sqrt(1 - 1 / len(scores))
