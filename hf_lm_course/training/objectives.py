"""What a model learns from. The batch of a step depends only on the seed and the step, so resuming is exact."""

import math
from functools import cached_property

import numpy as np
import torch
from accelerate.utils import extract_model_from_parallel
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import ModelOutput

from ..common.arrays import Flags, Indices
from ..inference.capabilities import takes_targets
from ..models.base import CourseModel
from ..models.losses import IGNORE, SoftmaxSample, cross_entropy
from ..models.rnn import RecurrentState
from ..models.versions import cache_of
from ..tokenization.ids import TokenStream, boundaries
from ..tokenization.words import continues_word
from .batches import Batch, Shuffler, to_tensors
from .settings import TrainingSettings
from .softmax_sampling import CandidateSampler

DEFAULT_SEQUENCE_LENGTH = 128
COEFFICIENTS = {"aux_loss": ("router_aux_loss_coef", "aux_loss_coef"), "z_loss": ("router_z_loss_coef", "z_loss_coef")}


class Objective:
    """Makes batches, and turns one into a summed loss. Most objectives need only `steps_per_epoch` and `batch`."""

    steps_per_epoch: int
    label_smoothing = 0.0

    def __init__(self) -> None:
        self.carried: dict[str, Tensor] = {}  # what passes from one step to the next, and so into checkpoints
        self.figures: dict[str, Tensor | float] = {}  # of the latest step, to be logged beside its loss

    def batch(self, step: int) -> Batch:
        raise NotImplementedError

    def count_targets(self, batch: Batch) -> int:
        """What the summed loss is divided by."""
        return int(np.count_nonzero(batch["targets"] != IGNORE))

    def count_tokens(self, batch: Batch) -> int:
        """How many the model reads."""
        return batch["input_ids"].size

    def share(self, batch: Batch, index: int, count: int) -> Batch:
        """One share of the rows. An empty one gets a row with no target, as every process must take part in a step."""
        if index < len(batch["targets"]):
            return {name: rows[index::count] for name, rows in batch.items()}
        filler = {name: rows[:1] for name, rows in batch.items()}
        filler["targets"] = np.full_like(filler["targets"], IGNORE)
        return filler

    def to_device(self, share: Batch, device: torch.device) -> dict[str, Tensor]:
        return to_tensors(share, device)

    def loss(self, model: nn.Module, batch: dict[str, Tensor], step: int, part: int) -> Tensor:
        """The cross-entropy, summed over the targets. `part` says which share of the step's batch this is."""
        targets = batch["targets"]
        unwrapped = extract_model_from_parallel(model, keep_torch_compile=False)
        if takes_targets(unwrapped):
            smoothing = {"smoothing": self.label_smoothing} if self.label_smoothing else {}
            output = model(**arguments_of(batch), **smoothing)
            loss = output.loss
        else:
            for_the_loss = ("targets", *SoftmaxSample._fields)
            output = model(**{name: value for name, value in batch.items() if name not in for_the_loss})
            loss = cross_entropy(output.logits.flatten(0, -2), targets.flatten(), self.label_smoothing)
        return with_auxiliary_gradient(loss, auxiliary_loss(output, unwrapped), targets)


def arguments_of(batch: dict[str, Tensor]) -> dict[str, Tensor | SoftmaxSample]:
    """For one of our models. The fields of a softmax sample, if there is one, go as one argument."""
    arguments: dict[str, Tensor | SoftmaxSample] = {
        name: value for name, value in batch.items() if name not in SoftmaxSample._fields
    }
    if "candidates" in batch:
        arguments["softmax_sample"] = SoftmaxSample(*(batch[name] for name in SoftmaxSample._fields))
    return arguments


def auxiliary_loss(output: ModelOutput, model: nn.Module) -> Tensor | None:
    """Our models weigh theirs. A stock one gives each as it is, and keeps its coefficient apart."""
    if isinstance(model, CourseModel):
        return output.get("aux_loss")
    terms = []
    for name, value in output.items():
        for ending, fields in COEFFICIENTS.items():
            if name.endswith(ending) and isinstance(value, Tensor):
                known = (getattr(owner, field, None) for owner in (model, model.config) for field in fields)
                terms.append(value * next((coefficient for coefficient in known if coefficient is not None), 1))
    return torch.stack(terms).sum() if terms else None


def with_auxiliary_gradient(loss: Tensor, auxiliary: Tensor | None, targets: Tensor) -> Tensor:
    """The same value as `loss`, but its gradient also follows the `auxiliary` one, a mean for each token.

    So a mixture of experts learns to balance them, while the loss that is reported stays comparable with any other's.
    """
    if auxiliary is None:
        return loss
    summed = auxiliary * (targets != IGNORE).sum()
    return loss + (summed - summed.detach())


class PackedRows(Objective):
    """Cuts the stream of documents into rows of equal length, with no padding."""

    def __init__(
        self,
        stream: TokenStream,
        tokenizer: PreTrainedTokenizerBase,
        settings: TrainingSettings,
        seed: int,
        training: bool,
    ) -> None:
        super().__init__()
        self.stream = stream
        self.tokenizer = tokenizer
        self.settings = settings
        self.seed = seed
        self.bos, self.eos = boundaries(tokenizer)
        self.window = settings.sequence_length or DEFAULT_SEQUENCE_LENGTH
        self.length = min(self.row_length(), len(stream))
        self.stride = max(1, self.length - 1)  # a row starts with the last token of the one before
        row_count = math.ceil((len(stream) - 1) / self.stride)
        self.shuffler = Shuffler(row_count, settings.batch_size, seed, training)
        self.steps_per_epoch = self.shuffler.steps_per_epoch

    def row_length(self) -> int:
        return self.window

    def step_rng(self, step: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, step, 2])  # the last number keeps it apart from the other generators

    def rows(self, step: int) -> Indices:
        """Token ids, (batch, length)."""
        starts = self.shuffler.deal(step) * self.stride
        if self.shuffler.training and self.shuffler.epoch > 0:  # later epochs cut the text in other places
            rng = np.random.default_rng([self.seed, self.shuffler.epoch, 1])
            starts += rng.integers(self.stride) - self.stride // 2
        last_start = len(self.stream) - self.length
        starts = starts.clip(0, last_start)

        # Prompts and scored texts begin at BOS, so a row that starts soon after one moves back to it.
        documents = np.searchsorted(self.stream.offsets, starts, "right") - 1
        document_starts = self.stream.offsets[documents]
        moves_back = (starts - document_starts <= self.stride // 4) & (starts < last_start)
        starts = np.where(moves_back, document_starts, starts)

        places = starts[:, None] + np.arange(self.length)
        return self.stream.ids[places].astype(np.int64)


class NextToken(PackedRows):
    """Predict each token from those before it."""

    def row_length(self) -> int:
        return self.window + 1

    @cached_property
    def sampler(self) -> CandidateSampler | None:
        """Validation and label smoothing take the whole vocabulary, and so does a vocabulary not worth sampling."""
        samples = self.settings.softmax_samples
        vocab_size = len(self.tokenizer)
        if self.shuffler.training and not self.settings.label_smoothing and 0 < 2 * samples <= vocab_size:
            return CandidateSampler(self.stream.counts(vocab_size), samples)
        return None

    def batch(self, step: int) -> Batch:
        return self.shifted(self.rows(step), step)

    def shifted(self, rows: Indices, step: int) -> Batch:
        inputs = rows[:, :-1]
        targets = rows[:, 1:]
        # EOS ends the text, so what the stream puts after it is not to be learnt.
        between_texts = (inputs == self.eos) & (targets == self.bos)
        batch = {"input_ids": inputs, "targets": np.where(between_texts, IGNORE, targets)}
        if self.sampler is not None:
            batch |= self.sampler.draw(batch["targets"], self.step_rng(step))
        return batch


class TruncatedBackpropagation(NextToken):
    """An RNN reads a long row a window at each step. The state goes on to the next window; the gradient does not."""

    def __init__(
        self,
        stream: TokenStream,
        tokenizer: PreTrainedTokenizerBase,
        settings: TrainingSettings,
        seed: int,
        training: bool,
    ) -> None:
        super().__init__(stream, tokenizer, settings, seed, training)
        self.windows = math.ceil((self.length - 1) / self.window)
        self.steps_per_epoch *= self.windows

    def row_length(self) -> int:
        return self.window * self.settings.bptt_windows + 1

    def batch(self, step: int) -> Batch:
        long_step, index = divmod(step, self.windows)
        start = index * self.window
        return self.shifted(self.rows(long_step)[:, start : start + self.window + 1], step)

    def loss(self, model: nn.Module, batch: dict[str, Tensor], step: int, part: int) -> Tensor:
        targets = batch["targets"]
        state = None
        if step % self.windows > 0:  # the rows go on from the step before
            state = RecurrentState(self.carried[str(part)].to(targets.device))
        output = model(**arguments_of(batch), cache=state, use_cache=True)
        self.carried[str(part)] = cache_of(output).values.detach().float()
        return with_auxiliary_gradient(output.loss, output.get("aux_loss"), targets)


class MaskedToken(PackedRows):
    """Hide some tokens, anew at each step, and predict them. As in BERT, a tenth stay and a tenth become random."""

    def batch(self, step: int) -> Batch:
        rows = self.rows(step)
        rng = self.step_rng(step)
        selection = rng.random(rows.size).reshape(rows.shape)
        treatment = rng.random(rows.size).reshape(rows.shape)
        if self.settings.whole_word_masking:  # the pieces of a word share one pair of random numbers
            starts_word = ~continues_word(self.tokenizer, rows.astype(np.int32))
            word_numbers = np.cumsum(starts_word).reshape(rows.shape) - 1
            selection = np.take(selection, word_numbers)
            treatment = np.take(treatment, word_numbers)
        random_tokens = rng.choice(rows.ravel(), rows.shape)

        chosen = (selection < self.settings.mask_probability) & (rows != self.bos) & (rows != self.eos)
        masked = chosen & (treatment < 0.8)
        replaced = chosen & (treatment > 0.9)  # the tenth between the two stays as it is
        inputs = np.where(masked, self.tokenizer.mask_token_id, rows)
        inputs = np.where(replaced, random_tokens, inputs)
        return {"input_ids": inputs, "targets": np.where(chosen, rows, IGNORE)}

    def share(self, batch: Batch, index: int, count: int) -> Batch:
        """If the model looked for the targets itself, the host would wait for a GPU to count them."""
        share = super().share(batch, index, count)
        return share | {"target_places": np.flatnonzero(share["targets"] != IGNORE)}


class ContextWords(PackedRows):
    """Word2Vec's examples, for the plain PyTorch model: subsampled text, and a window that shrinks at random."""

    def __init__(
        self,
        vectors: PreTrainedModel,
        stream: TokenStream,
        tokenizer: PreTrainedTokenizerBase,
        settings: TrainingSettings,
        seed: int,
        training: bool,
    ) -> None:
        super().__init__(stream, tokenizer, settings, seed, training)
        self.config = vectors.config
        self.keep_probability = vectors.keep_probability().cpu().numpy()
        self.cumulative_noise = vectors.noise().cpu().double().cumsum(0).numpy()

    def batch(self, step: int) -> Batch:
        rng = self.step_rng(step)
        words, neighbours, in_window = self.windows(self.rows(step), rng)
        if self.config.objective == "cbow":  # the neighbours together predict the word
            has_neighbours = in_window.any(axis=1)
            inputs = neighbours[has_neighbours]
            mask = in_window[has_neighbours]
            targets = words[has_neighbours]
        else:  # the word predicts each neighbour
            inputs = words.repeat(in_window.sum(axis=1))[:, None]
            mask = np.ones(inputs.shape, bool)
            targets = neighbours[in_window]
        if len(targets) == 0:  # subsampling left nothing, but a step needs a row
            inputs = np.zeros((1, 1), np.int64)
            mask = np.ones((1, 1), bool)
            targets = np.array([IGNORE])
        quantiles = rng.random((len(targets), self.config.negatives)) * self.cumulative_noise[-1]
        negatives = np.searchsorted(self.cumulative_noise, quantiles, "right")
        return {"input_ids": inputs, "attention_mask": mask, "targets": targets, "negatives": negatives}

    def windows(self, rows: Indices, rng: np.random.Generator) -> tuple[Indices, Indices, Flags]:
        """The words that subsampling keeps, their neighbours (words, 2 * window), and which of those count."""
        starts_text = rows == self.bos
        starts_text[:, 0] = True
        kept = rng.random(rows.shape) < self.keep_probability[rows]
        words = rows[kept]
        texts = np.cumsum(starts_text).reshape(rows.shape)[kept]

        window = self.config.window
        distances = np.array([*range(-window, 0), *range(1, window + 1)])
        places = np.arange(len(words))[:, None] + distances
        clipped = places.clip(0, len(words) - 1)
        same_text = (places == clipped) & (texts[clipped] == texts[:, None])
        reaches = rng.integers(1, window + 1, (len(words), 1))
        return words, words[clipped], same_text & (np.abs(distances) <= reaches)

    def loss(self, model: nn.Module, batch: dict[str, Tensor], step: int, part: int) -> Tensor:
        return model(**batch).loss
