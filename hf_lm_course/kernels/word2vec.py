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
from .rows import add_scaled, dot

Floats = NDArray[np.float32]
Ids = NDArray[np.int32]
CACHE_LINE_FLOATS = 16
TURNS_AHEAD = 2  # most rows are rare words', and far from the processor's caches, so they are asked for early


@functools.cache
def compile_kernel(width: int, targets: int) -> Callable[..., tuple[float, int]]:
    """The sizes are constants of the compiled code, so its loops can be unrolled and vectorised.

    `targets` is the number of output vectors in an example: the true word's, and those of its noise words.
    """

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
        window = reaches.max()
        neighbours = np.empty(2 * window, np.int64)
        h = np.empty((2 * window, width), np.float32)  # for each example of a turn, the mean of its input vectors
        scores = np.empty(targets, np.float32)
        errors = np.empty((2 * window, targets), np.float32)
        h_change = np.empty((1, width), np.float32)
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

            later_turn = min(turn + TURNS_AHEAD, len(candidates) - 1)
            later_word = words[min(i + window + TURNS_AHEAD, len(words) - 1)]
            for d in range(0, width + CACHE_LINE_FLOATS - 1, CACHE_LINE_FLOATS):
                prefetch(inputs, later_word * width + d)
                for t in range(targets):
                    prefetch(outputs, candidates[later_turn, t] * width + d)

            example_count = min(count, 1) if cbow else count
            group_size = count if cbow else 1  # how many neighbours make one example
            for e in range(example_count):
                h[e] = 0
                for n in range(e, e + group_size):
                    add_scaled(width, h, e, inputs, neighbours[n], 1 / group_size)

                # The true word, t = 0, should get a high score h . u, and the noise words a low one.
                for t in range(targets):
                    scores[t] = dot(width, h, e, outputs, candidates[turn, t])
                for t in range(targets):
                    sign = np.float32(1 if t == 0 else -1)
                    p_correct = np.float32(1) / (np.float32(1) + math.exp(-sign * scores[t]))
                    errors[e, t] = sign * np.float32(rate) * (np.float32(1) - p_correct)
                    likelihood *= float(np.float64(p_correct) + 1e-37)
                    if likelihood < 1e-200:  # one logarithm serves many factors
                        loss -= math.log(likelihood)
                        likelihood = 1.0

                # h moves along each u, in proportion to the error.
                h_change[0] = 0
                for t in range(targets):
                    add_scaled(width, h_change, 0, outputs, candidates[turn, t], errors[e, t])
                for n in range(e, e + group_size):
                    add_scaled(width, inputs, neighbours[n], h_change, 0, 1)

            # And each u moves along h, once all the turn's examples have read it.
            for e in range(example_count):
                for t in range(targets):
                    add_scaled(width, outputs, candidates[turn, t], h, e, errors[e, t])
            examples += example_count
        return loss - math.log(likelihood), examples

    return learn_text
