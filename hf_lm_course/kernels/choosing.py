"""From rows of logits to tokens: by chance, as inference/sampling.py draws them, or the likeliest, for a search.

The rows may be padded beyond the `vocabulary`. Both functions spoil them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .compiling import compiled, helper
from .functions import exponentiate, largest

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
NO_TOKEN = -1
DIGIT_BITS = 10
DIGITS = 2**DIGIT_BITS


class Sampling(NamedTuple):
    temperature: float  # 0 takes the likeliest token
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0


@compiled
def keep_heaviest(weights: Floats, budget: float, counts: np.bool_) -> None:
    """Keep tokens from the heaviest down until they have cost the budget, and zero the rest.

    A token costs 1 if `counts`, and otherwise its weight. Nothing is sorted. Weights from 0 to 1 are in the order of
    their bits, so three passes, each on ten bits, narrow down where the budget runs out.
    """
    bits = weights.view(np.uint32)
    undecided = np.empty(len(weights), np.uint32)
    for place in range(len(weights)):
        undecided[place] = place
    for shift in range(2 * DIGIT_BITS, -1, -DIGIT_BITS):
        costs = np.zeros(DIGITS, np.float32)
        for token in undecided:
            costs[(bits[token] >> shift) & (DIGITS - 1)] += np.float32(1) if counts else weights[token]
        border = DIGITS - 1
        while border > 0 and costs[border] < budget:
            budget -= costs[border]
            border -= 1
        count = 0
        for token in undecided:
            digit = (bits[token] >> shift) & (DIGITS - 1)
            bits[token] *= digit >= border
            undecided[count] = token
            count += digit == border
        undecided = undecided[:count]
    for token in undecided:  # they all weigh the same
        weights[token] *= budget > 0
        budget -= 1 if counts else weights[token]


@helper
def total_of(weights: Floats) -> float:
    total = 0.0
    for i in range(len(weights)):
        total += weights[i]
    return total


@helper
def draw_token(logits: Floats, sampling: Sampling, dart: float) -> int:
    top = largest(logits)
    if not exponentiate(logits, top, np.float32(1 / max(sampling.temperature, 1e-30))) > 0:
        return NO_TOKEN
    weights = logits  # the heaviest is now 1
    if sampling.temperature == 0:
        dart = 0.0
    if 0 < sampling.top_k < len(weights):
        keep_heaviest(weights, float(sampling.top_k), np.bool_(True))  # Numba would compile for each literal
    if sampling.top_p < 1:
        keep_heaviest(weights, sampling.top_p * total_of(weights), np.bool_(False))
    if sampling.min_p > 0:
        for token in range(len(weights)):
            weights[token] *= weights[token] >= sampling.min_p

    remaining = dart * total_of(weights)
    for token in range(len(weights)):
        remaining -= weights[token]
        if remaining < 0:
            return token
    token = len(weights) - 1  # rounding has left the dart just past the end
    while weights[token] == 0:
        token -= 1
    return token


@compiled
def draw_tokens(logits: Floats, vocabulary: int, forbidden: Integers, sampling: Sampling, darts: Floats) -> Integers:
    """A token for each row and its dart, from 0 to 1. It is NO_TOKEN where the logits are not numbers."""
    tokens = np.empty(len(logits), np.int64)
    for row in range(len(logits)):
        for token in forbidden:
            logits[row, token] = -np.inf
        tokens[row] = draw_token(logits[row, :vocabulary], sampling, float(darts[row]))
    return tokens


@compiled
def likeliest(logits: Floats, vocabulary: int, count: int) -> tuple[Floats, Integers]:
    """log_softmax(logits).topk(count)"""
    best = np.full((len(logits), count), -np.inf, np.float32)
    tokens = np.zeros((len(logits), count), np.int64)
    for row in range(len(logits)):
        scores = logits[row, :vocabulary]
        floor = best[row, count - 1]
        for token in range(vocabulary):
            if scores[token] > floor:
                place = count - 1
                while place > 0 and best[row, place - 1] < scores[token]:
                    best[row, place] = best[row, place - 1]
                    tokens[row, place] = tokens[row, place - 1]
                    place -= 1
                best[row, place] = scores[token]
                tokens[row, place] = token
                floor = best[row, count - 1]
        top = best[row, 0]
        log_total = top + np.float32(math.log(exponentiate(scores, top, np.float32(1))))
        for place in range(count):
            best[row, place] -= log_total
    return best, tokens
