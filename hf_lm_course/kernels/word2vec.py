"""Word2Vec on a CPU: plain SGD on one example at a time.

A step of autograd would touch whole matrices, where an example touches a dozen rows. Threads share the
matrices without locks (Hogwild), so with more than one the result varies a little from run to run.
"""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from .compiling import compiled, prefetch

Floats = NDArray[np.float32]
Ids = NDArray[np.int32]
REGISTER_FLOATS = 8
CACHE_LINE_FLOATS = 16
TURNS_AHEAD = 2  # most rows are rare words', and far from the processor's caches, so they are asked for early


@functools.cache
def compile_kernel(width: int, targets: int) -> Callable[..., tuple[float, int]]:
    """The sizes are constants of the compiled code, so its loops can be unrolled and vectorised.

    `targets` is the number of output vectors in an example: the true word's, and those of its noise words.
    """
    padded_width = math.ceil(width / REGISTER_FLOATS) * REGISTER_FLOATS  # scratch rows fill whole vector registers

    @compiled
    def learn_text(
        inputs: Floats,
        outputs: Floats,
        words: Ids,
        texts: np.ndarray,
        reaches: np.ndarray,
        candidates: Ids,
        cbow: bool,
        rate: float,
    ) -> tuple[float, int]:
        """SGD on the loss of models/word2vec.py. It returns the summed loss and the number of examples.

        Word i belongs to texts[i] and has the window reaches[i]. A row of `candidates` is a word, then its noise words.
        CBOW has a row for each word; each neighbour takes the whole gradient of their mean, as in the authors'
        program. Skip-gram has a row for each side of a window, whose neighbours predict the word one by one. So
        each pair is still met in both directions, while a few pairs share their output vectors.
        """
        h = np.zeros(padded_width, np.float32)  # the mean of an example's input vectors
        h_change = np.zeros(padded_width, np.float32)
        u = np.zeros((targets, padded_width), np.float32)  # the candidates' output vectors
        u_change = np.zeros((targets, padded_width), np.float32)
        margins = np.zeros(targets, np.float32)
        errors = np.zeros(targets, np.float32)
        window = reaches.max()
        neighbours = np.empty(2 * window, np.uint32)
        loss = 0.0
        likelihood = 1.0  # the product of the probabilities that are not yet in the loss
        examples = 0

        for turn in range(len(candidates)):
            # Find the neighbours of word i: on both sides for CBOW, and for skip-gram on the left, then on the right.
            i = turn if cbow else turn // 2
            left = reaches[i] if cbow or turn % 2 == 0 else 0
            right = reaches[i] if cbow or turn % 2 == 1 else 0
            count = 0
            for j in range(max(0, i - left), min(len(words), i + right + 1)):
                if j != i and texts[j] == texts[i]:
                    neighbours[count] = words[j]
                    count += 1

            # Copy this turn's output vectors, while those of later turns start on their way from memory.
            later_turn = min(turn + TURNS_AHEAD, len(candidates) - 1)
            later_word = words[min(i + window + TURNS_AHEAD, len(words) - 1)]
            for d in range(0, width + CACHE_LINE_FLOATS - 1, CACHE_LINE_FLOATS):
                prefetch(inputs, later_word * width + d)
            for t in range(targets):
                for d in range(0, width + CACHE_LINE_FLOATS - 1, CACHE_LINE_FLOATS):
                    prefetch(outputs, candidates[later_turn, t] * width + d)
                row = candidates[turn, t]
                for d in range(width):
                    u[t, d] = outputs[row, d]
                    u_change[t, d] = 0

            group_size = max(count, 1) if cbow else 1  # how many neighbours make one example
            for first in range(0, count, group_size):
                h[:] = 0
                for n in range(first, first + group_size):
                    row = neighbours[n]
                    for d in range(width):
                        h[d] += inputs[row, d] * np.float32(1 / group_size)

                # The true word, t = 0, should get a high score h . u, and the noise words a low one.
                for t in range(targets):
                    score = np.float32(0)
                    for d in range(padded_width):
                        score += h[d] * u[t, d]
                    margins[t] = score if t == 0 else -score
                for t in range(targets):
                    p_correct = np.float32(1) / (np.float32(1) + math.exp(-margins[t]))
                    errors[t] = np.float32(rate if t == 0 else -rate) * (np.float32(1) - p_correct)
                    likelihood *= float(np.float64(p_correct) + 1e-37)
                    if likelihood < 1e-200:  # one logarithm serves many factors
                        loss -= math.log(likelihood)
                        likelihood = 1.0

                # h moves along each u, and each u along h, in proportion to the error.
                for d in range(padded_width):
                    total = np.float32(0)
                    for t in range(targets):
                        total += errors[t] * u[t, d]
                        u_change[t, d] += errors[t] * h[d]
                    h_change[d] = total
                for n in range(first, first + group_size):
                    row = neighbours[n]
                    for d in range(width):
                        inputs[row, d] += h_change[d]
                examples += 1

            for t in range(targets):
                row = candidates[turn, t]
                for d in range(width):
                    outputs[row, d] += u_change[t, d]
        return loss - math.log(likelihood), examples

    return learn_text
