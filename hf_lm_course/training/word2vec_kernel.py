"""Word2Vec on a CPU: plain SGD on one example at a time, compiled by Numba.

A step of autograd would touch whole matrices, where an example touches a dozen rows. Threads share the
matrices without locks (Hogwild), so with more than one the result varies a little from run to run.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import torch

from ..tokenization.ids import Ids, TokenStream
from .learner import Tensors
from .objectives import Shuffler
from .settings import TrainingSettings

# Sums may be reordered, which lets them be vectorised; NaN keeps its meaning.
OPTIONS: dict[str, Any] = {
    "nogil": True,
    "cache": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
}


@numba.njit(inline="always", **OPTIONS)
def learn_example(
    inputs: Ids, outputs: Ids, sources: Ids, first: int, last: int, targets: Ids, rate: float, work: Ids
) -> float:
    """One step on the loss of models/word2vec.py, which it returns. targets[0] is the true word, the rest noise.

    The input words are sources[first:last]. As in the authors' program, each takes the whole gradient of their
    mean, which is `last - first` times its own.
    """
    width, h, gradient, errors = inputs.shape[1], 0, 1, 2  # the rows of `work`
    share = np.float32(1 / (last - first))
    for d in range(width):
        work[h, d] = inputs[sources[first], d] * share
        work[gradient, d] = 0
    for s in range(first + 1, last):
        source = sources[s]
        for d in range(width):
            work[h, d] += inputs[source, d] * share

    likelihood = 1.0
    loss = 0.0
    for t in range(len(targets)):
        target, score = targets[t], np.float32(0)
        for d in range(width):
            score += work[h, d] * outputs[target, d]
        work[errors, t] = score
    for t in range(len(targets)):
        sign = np.float32(1 if t == 0 else -1)
        right = 1 / (1 + math.exp(-np.float64(sign * work[errors, t])))  # the probability given to the right answer
        work[errors, t] = sign * (1 - right) * rate
        likelihood *= right  # one logarithm serves many factors
        if likelihood < 1e-100:
            loss, likelihood = loss - math.log(likelihood), 1.0

    for t in range(len(targets)):
        target, error = targets[t], work[errors, t]
        for d in range(width):
            work[gradient, d] += error * outputs[target, d]
            outputs[target, d] += error * work[h, d]
    for s in range(first, last):
        source = sources[s]
        for d in range(width):
            inputs[source, d] += work[gradient, d]
    return loss - math.log(likelihood)


@numba.njit(**OPTIONS)
def learn_text(
    inputs: Ids, outputs: Ids, words: Ids, texts: Ids, reaches: Ids, noise: Ids, cbow: bool, rate: float
) -> tuple[float, int]:
    """The summed loss and the number of examples. Word i belongs to texts[i], and its window is reaches[i].

    In skip-gram the pairs of a window share their target and their noise words, whose vectors then stay in the
    processor's cache. Each pair of neighbours is still met in both directions.
    """
    work = np.zeros((3, max(inputs.shape[1], noise.shape[1] + 1)), np.float32)
    targets, sources = np.empty(noise.shape[1] + 1, np.uint32), np.empty(2 * reaches.max(), np.uint32)
    loss, examples = 0.0, 0
    for i in range(len(words)):
        count = 0
        for j in range(max(0, i - reaches[i]), min(len(words), i + reaches[i] + 1)):
            if j != i and texts[j] == texts[i]:
                sources[count] = words[j]
                count += 1
        targets[0] = words[i]
        for k in range(noise.shape[1]):
            targets[k + 1] = noise[i, k]
        size = max(count, 1) if cbow else 1
        for first in range(0, count, size):
            loss += learn_example(inputs, outputs, sources, first, first + size, targets, rate, work)
            examples += 1
    return loss, examples


class KernelLearner:
    """Trains the plain model's own matrices in place. A step is a batch of stretches of text, shared among threads."""

    def __init__(self, model: Any, stream: TokenStream, settings: TrainingSettings, seed: int) -> None:
        self.model, self.stream, self.settings, self.seed = model, stream, settings, seed
        self.vectors = model.base_model
        self.keep = self.vectors.keep_probability().numpy()
        # Drawing a noise word is a look-up in a table that each word fills in proportion to its probability.
        cumulative, slots = self.vectors.noise().double().cumsum(0).numpy(), max(2**20, 8 * len(self.keep))
        self.noise_table = np.searchsorted(cumulative, (np.arange(slots) + 0.5) / slots * cumulative[-1]).astype(
            np.int32
        )
        self.stretch = settings.sequence_length or int(np.clip(len(stream) // 1000, 64, 8192))
        self.shuffler = Shuffler(math.ceil(len(stream) / self.stretch), settings.batch_size, seed, training=False)
        self.steps_per_epoch = self.shuffler.steps_per_epoch
        self.threads = settings.threads or torch.get_num_threads()
        self.pool = ThreadPoolExecutor(self.threads)

    def learn(self, stretches: Ids, draw: np.random.Generator, rate: float) -> tuple[float, int, int]:
        config = self.vectors.config
        parts = [self.stream.ids[index * self.stretch :][: self.stretch] for index in stretches]
        ids = np.concatenate(parts)
        opens = ids == config.bos_token_id
        opens[np.cumsum([len(part) for part in parts[:-1]], dtype=int)] = True
        kept = np.flatnonzero(draw.random(len(ids), np.float32) < self.keep[ids])
        if not len(kept):
            return 0.0, 0, len(ids)
        reaches = draw.integers(1, config.window + 1, len(kept), np.int32)
        noise = self.noise_table[
            draw.integers(len(self.noise_table), size=(len(kept), config.negatives), dtype=np.int32)
        ]
        matrices = [layer.weight.detach().numpy() for layer in (self.vectors.embed_tokens, self.vectors.output)]
        texts = np.cumsum(opens, dtype=np.int32)[kept]
        return *learn_text(
            matrices[0], matrices[1], ids[kept], texts, reaches, noise, config.objective == "cbow", rate
        ), len(ids)

    def step(self, step: int, rate: float) -> tuple[float, int, int]:
        shares = [share for share in np.array_split(self.shuffler.deal(step), self.threads) if len(share)]
        draws = np.random.default_rng([self.seed, step, 2]).spawn(len(shares))
        results = self.pool.map(self.learn, shares, draws, [rate * self.settings.learning_rate] * len(shares))
        losses, examples, tokens = zip(*results, strict=True)
        return sum(losses), sum(examples), sum(tokens)

    def validate(self) -> None:
        return None

    def weights(self) -> Tensors:
        return {name: value.clone() for name, value in self.model.state_dict().items()}

    def extra_state(self) -> Tensors:
        return {}

    def restore(self, weights: Tensors, extra: Tensors) -> None:
        self.model.load_state_dict(weights)
