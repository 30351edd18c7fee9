"""Word2Vec on a CPU: plain SGD on one example at a time, compiled by Numba.

A step of autograd would touch whole matrices, where an example touches a dozen rows. Threads share the
matrices without locks (Hogwild), so with more than one the result varies a little from run to run.
"""

import functools
import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.extending import intrinsic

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


@intrinsic
def prefetch(typing_context: Any, address: Any) -> Any:
    """Ask the processor to start loading an address. Most rows are rare words', and far from its caches."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, number = builder.inttoptr(arguments[0], ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, number, number, number])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind),
            [pointer, number(1), number(3), number(1)],
        )

    return numba.void(address), generate


@functools.cache
def compile_kernel(width: int, targets: int) -> Any:
    """The sizes are constants of the compiled code, so its loops can be unrolled and vectorised."""
    lanes = -(-width // 8) * 8  # the scratch rows are padded with zeros to whole vector registers

    @numba.njit(**OPTIONS)
    def learn_text(
        inputs: Ids, outputs: Ids, words: Ids, texts: Ids, reaches: Ids, guesses: Ids, cbow: bool, rate: float
    ) -> tuple[float, int]:
        """SGD on the loss of models/word2vec.py. It returns the summed loss and the number of examples.

        Word i belongs to texts[i] and has the window reaches[i]. A row of `guesses` is a word, then its noise words.
        CBOW has a row for each word; each neighbour takes the whole gradient of their mean, as in the authors'
        program. Skip-gram has a row for each side of a window, whose neighbours predict the word one by one. So
        each pair is still met in both directions, while a few pairs share their output vectors.
        """
        h, gradient = np.zeros(lanes, np.float32), np.zeros(lanes, np.float32)
        u, errors = np.zeros((targets, lanes), np.float32), np.zeros(targets, np.float32)
        u_change, sources = np.zeros((targets, lanes), np.float32), np.empty(2 * reaches.max(), np.uint32)
        loss, likelihood, examples = 0.0, 1.0, 0
        for turn in range(len(guesses)):
            i, side = (turn, 0) if cbow else divmod(turn, 2)
            count = 0
            for j in range(
                i if side else max(0, i - reaches[i]), min(len(words), i + 1 + reaches[i] * (cbow or side == 1))
            ):
                if j != i and texts[j] == texts[i]:
                    sources[count] = words[j]
                    count += 1
            for t in range(targets):
                coming = outputs.ctypes.data + guesses[min(turn + 1, len(guesses) - 1), t] * np.uint64(4 * width)
                for offset in range(0, 4 * width, 64):
                    prefetch(coming + np.uint64(offset))
                row = guesses[turn, t]
                for d in range(width):
                    u[t, d], u_change[t, d] = outputs[row, d], 0

            size = max(count, 1) if cbow else 1
            for first in range(0, count, size):
                h[:] = 0
                for s in range(first, first + size):
                    row = sources[s]
                    for d in range(width):
                        h[d] += inputs[row, d] * np.float32(1 / size)
                for t in range(targets):
                    score = np.float32(0)
                    for d in range(lanes):
                        score += h[d] * u[t, d]
                    errors[t] = -score if t else score
                for t in range(targets):
                    right = np.float32(1) / (np.float32(1) + math.exp(-errors[t]))  # P(the right answer)
                    errors[t] = np.float32(-rate if t else rate) * (np.float32(1) - right)
                    likelihood *= np.float64(right) + 1e-37
                    if likelihood < 1e-200:  # one logarithm serves many factors
                        loss, likelihood = loss - math.log(likelihood), 1.0
                for d in range(lanes):
                    total = np.float32(0)
                    for t in range(targets):
                        total += errors[t] * u[t, d]
                        u_change[t, d] += errors[t] * h[d]
                    gradient[d] = total
                for s in range(first, first + size):
                    row = sources[s]
                    for d in range(width):
                        inputs[row, d] += gradient[d]
                examples += 1

            for t in range(targets):
                row = guesses[turn, t]
                for d in range(width):
                    outputs[row, d] += u_change[t, d]
        return loss - math.log(likelihood), examples

    return learn_text


class KernelLearner:
    """Trains the plain model's own matrices in place. A step is a batch of stretches of text, shared among threads."""

    def __init__(self, model: Any, stream: TokenStream, settings: TrainingSettings, seed: int) -> None:
        self.model, self.stream, self.settings, self.seed = model, stream, settings, seed
        self.vectors = model.base_model
        self.kernel = compile_kernel(model.config.hidden_size, 1 + model.config.negatives)
        layers = self.vectors.embed_tokens, self.vectors.output
        self.matrices = [layer.weight.detach().numpy().copy() for layer in layers]  # NumPy asks for huge pages
        for layer, matrix in zip(layers, self.matrices, strict=True):
            layer.weight.data = torch.from_numpy(matrix)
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
        words, rows = ids[kept], 1 if config.objective == "cbow" else 2
        guesses = self.noise_table.take(
            draw.integers(len(self.noise_table), size=(rows * len(kept), 1 + config.negatives), dtype=np.int32)
        )
        guesses[:, 0] = words.repeat(rows)
        texts = np.cumsum(opens, dtype=np.int32)[kept]
        loss, examples = self.kernel(*self.matrices, words, texts, reaches, guesses, rows == 1, rate)
        return loss, examples, len(ids)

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
