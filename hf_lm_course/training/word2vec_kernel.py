"""Word2Vec on a CPU: drawing the examples, and sharing them among threads that run kernels/word2vec.py."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from transformers import PreTrainedModel

from ..common.arrays import Floats, Ids, Indices
from ..kernels.word2vec import compile_kernel
from ..tokenization.ids import TokenStream
from .batches import Shuffler, Tensors
from .learner import StepResult
from .settings import TrainingSettings

# Fetching a noise word's row from memory takes longer than learning from it. So on a long text, a CBOW example shares
# its noise words with a few others, while their rows are still in the cache. Those are far enough apart to be unalike.
NOISE_USES = 8
NOISE_SPACING = 64  # examples
FEWEST_TOKENS_TO_SHARE_NOISE = 5_000_000


def noise_table(probabilities: torch.Tensor) -> Ids:
    """A table that each word fills in proportion to its probability, so that drawing a noise word is one look-up."""
    cumulative = probabilities.double().cumsum(0).numpy()
    slots = max(2**20, 8 * len(probabilities))
    quantiles = (np.arange(slots) + 0.5) / slots * cumulative[-1]
    return np.searchsorted(cumulative, quantiles).astype(np.int32)


def share_with_numpy(layer: torch.nn.Module) -> Floats:
    """Move a layer's weight into memory of NumPy's, which asks for huge pages: rows at random are then found sooner."""
    weight = layer.get_parameter("weight")
    matrix = weight.detach().numpy().copy()
    weight.data = torch.from_numpy(matrix)
    return matrix


class KernelLearner:
    """Trains the plain model's own matrices in place. A step is a batch of stretches of text, shared among threads."""

    def __init__(self, model: PreTrainedModel, stream: TokenStream, settings: TrainingSettings, seed: int) -> None:
        self.model = model
        self.stream = stream
        self.settings = settings
        self.seed = seed
        self.kernel = compile_kernel(model.config.hidden_size, 1 + model.config.negatives)

        vectors = model.base_model
        self.inputs = share_with_numpy(vectors.embed_tokens)
        self.outputs = share_with_numpy(vectors.output)
        self.keep_probability = vectors.keep_probability().numpy()
        self.noise_table = noise_table(vectors.noise())

        self.stretch_length = settings.sequence_length or int(np.clip(len(stream) // 1000, 64, 8192))
        stretch_count = math.ceil(len(stream) / self.stretch_length)
        self.shuffler = Shuffler(stretch_count, settings.batch_size, seed, training=False)
        self.steps_per_epoch = self.shuffler.steps_per_epoch
        self.threads = settings.threads or torch.get_num_threads()
        self.pool = ThreadPoolExecutor(self.threads)

    def draw_noise(self, turns: int, rng: np.random.Generator) -> Ids:
        """A row of noise words for each turn, with room for the true word."""
        config = self.model.config
        width = 1 + config.negatives
        if config.objective != "cbow" or len(self.stream) < FEWEST_TOKENS_TO_SHARE_NOISE:
            return self.noise_table.take(rng.integers(len(self.noise_table), size=(turns, width), dtype=np.int32))
        shape = (math.ceil(turns / (NOISE_USES * NOISE_SPACING)), NOISE_SPACING, width)
        blocks = self.noise_table.take(rng.integers(len(self.noise_table), size=shape, dtype=np.int32))
        return blocks.repeat(NOISE_USES, axis=0).reshape(-1, width)[:turns]

    def learn(self, stretches: Indices, rng: np.random.Generator, learning_rate: float) -> StepResult:
        """One thread's part of a step. All that is random is drawn here, and handed to the kernel."""
        config = self.model.config
        parts = [self.stream.ids[start : start + self.stretch_length] for start in stretches * self.stretch_length]
        ids = np.concatenate(parts)
        starts_text = ids == config.bos_token_id
        seams = np.cumsum([len(part) for part in parts[:-1]], dtype=int)
        starts_text[seams] = True

        kept = np.flatnonzero(rng.random(len(ids), np.float32) < self.keep_probability[ids])
        if len(kept) == 0:
            return StepResult(0.0, 0, len(ids))
        words = ids[kept]
        texts = np.cumsum(starts_text, dtype=np.int32)[kept]
        reaches = rng.integers(1, config.window + 1, len(words), np.int32)

        cbow = config.objective == "cbow"
        turns_per_word = 1 if cbow else 2
        candidates = self.draw_noise(turns_per_word * len(words), rng)
        candidates[:, 0] = words.repeat(turns_per_word)
        loss, examples = self.kernel(self.inputs, self.outputs, words, texts, reaches, candidates, cbow, learning_rate)
        return StepResult(loss, examples, len(ids))

    def step(self, step: int, rate: float) -> StepResult:
        stretches = self.shuffler.deal(step)
        shares = np.array_split(stretches, min(self.threads, len(stretches)))
        rngs = np.random.default_rng([self.seed, step, 2]).spawn(len(shares))
        learn = functools.partial(self.learn, learning_rate=rate * self.settings.learning_rate)
        losses, examples, tokens, _ = zip(*self.pool.map(learn, shares, rngs), strict=True)
        return StepResult(sum(losses), sum(examples), sum(tokens))

    def validate(self) -> None:
        return None

    def weights(self) -> Tensors:
        return {name: value.clone() for name, value in self.model.state_dict().items()}

    def extra_state(self) -> Tensors:
        return {}

    def restore(self, weights: Tensors, extra: Tensors) -> None:
        self.model.load_state_dict(weights)
