"""How examples of unequal lengths become batches: those of a fine-tuning, and pairs of a source and a target."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..common.arrays import Indices
from ..inference.causal_scores import batches_by_length
from ..inference.language_model import LanguageModel
from ..models.losses import IGNORE
from .batches import Batch, Shuffler, to_tensors
from .objectives import Objective

SHORTEST_BUCKET = 16


class Example(NamedTuple):
    ids: list[int]
    targets: list[int] | int  # one for each token, or one for the whole text
    source: list[int] | None = None  # what an encoder reads; `ids` then go to the decoder

    @property
    def length(self) -> int:
        return max(len(self.ids), len(self.source or ()))


def _padded(rows: Sequence[Sequence[int]], filler: int) -> tuple[Indices, Indices]:
    """The rows as one array, (batch, time), and a mask that is 1 on their own tokens."""
    lengths = np.array([len(row) for row in rows])
    real = np.arange(lengths.max()) < lengths[:, None]
    padded = np.full(real.shape, filler)
    padded[real] = np.concatenate(rows)
    return padded, real.astype(np.int64)


def collate(examples: list[Example], pad: int) -> Batch:
    """Padding goes on the right, and is told by the mask and the targets, never by its id."""
    ids, mask = _padded([example.ids for example in examples], pad)
    target_rows = [example.targets for example in examples if isinstance(example.targets, list)]
    if target_rows:
        targets, _ = _padded(target_rows, IGNORE)
    else:
        targets = np.array([example.targets for example in examples])

    sources = [example.source for example in examples if example.source is not None]
    if not sources:
        return {"input_ids": ids, "attention_mask": mask, "targets": targets}
    source_ids, source_mask = _padded(sources, pad)
    return {
        "input_ids": source_ids,
        "attention_mask": source_mask,
        "decoder_input_ids": ids,
        "decoder_attention_mask": mask,
        "targets": targets,
    }


def bucket_length(length: int) -> int:
    """The first of 16, 24, 32, 48, 64, 96, 128, ... that holds `length` tokens."""
    power_of_two = 2 ** math.ceil(math.log2(length))
    three_quarters = power_of_two * 3 // 4
    return max(SHORTEST_BUCKET, three_quarters if length <= three_quarters else power_of_two)


def padded_to_bucket(batch: Batch, pad: int, longest: int) -> Batch:
    """A GPU plans or compiles its kernels anew for each shape, which costs more than some extra padding does.

    No row grows beyond `longest`, since the model may have no further positions.
    """
    fillers = {"input_ids": pad, "decoder_input_ids": pad, "targets": IGNORE}  # and 0 in a mask
    padded = dict(batch)
    for name, rows in batch.items():
        if rows.ndim == 2:
            extra = min(bucket_length(rows.shape[1]), longest) - rows.shape[1]
            padded[name] = np.pad(rows, [(0, 0), (0, extra)], constant_values=fillers.get(name, 0))
    return padded


class LengthBatches(Objective):
    """Batches of examples of like length, so that little is padding. Each epoch groups them anew."""

    def __init__(self, lengths: Indices, pad: int, batch_size: int, seed: int) -> None:
        super().__init__()
        self.lengths = lengths
        self.pad = pad
        self.seed = seed
        self.longest = int(lengths.max())
        self.steps_per_epoch = math.ceil(len(lengths) / batch_size)
        self.shuffler = Shuffler(self.steps_per_epoch, 1, seed)
        self.epoch = -1  # the epoch that `groups` belong to
        self.groups: list[Indices] = []

    def examples(self, group: Indices, step: int) -> list[Example]:
        raise NotImplementedError

    def make_groups(self, rng: np.random.Generator) -> list[Indices]:
        """The indices of the examples of each of an epoch's batches."""
        blurred_lengths = self.lengths * rng.uniform(0.8, 1.2, len(self.lengths))
        return np.array_split(blurred_lengths.argsort(), self.steps_per_epoch)

    def batch(self, step: int) -> Batch:
        epoch = step // self.steps_per_epoch
        if epoch != self.epoch:
            self.groups = self.make_groups(np.random.default_rng([self.seed, epoch, 3]))
            self.epoch = epoch
        group = self.groups[self.shuffler.deal(step)[0]]
        return collate(self.examples(group, step), self.pad)

    def count_tokens(self, batch: Batch) -> int:
        """Padding does not count."""
        return sum(int(rows.sum()) for name, rows in batch.items() if name.endswith("attention_mask"))

    def to_device(self, share: Batch, device: torch.device) -> dict[str, Tensor]:
        if device.type != "cpu":
            share = padded_to_bucket(share, self.pad, self.longest)
        return to_tensors(share, device)


class Examples(LengthBatches):
    def __init__(self, examples: list[Example], pad: int, batch_size: int, seed: int) -> None:
        super().__init__(np.array([example.length for example in examples]), pad, batch_size, seed)
        self.all_examples = examples

    def examples(self, group: Indices, step: int) -> list[Example]:
        return [self.all_examples[index] for index in group]


@torch.inference_mode()
def logits_of(loaded: LanguageModel, examples: list[Example]) -> Iterator[tuple[int, Tensor]]:
    """Each example's index, and the model's logits for it, with any padding still on."""
    device = loaded.model.device
    pad = loaded.tokenizer.pad_token_id
    lengths = np.array([example.length for example in examples])
    for rows in batches_by_length(lengths, 32, 1024):
        batch = collate([examples[row] for row in rows], pad)
        del batch["targets"]
        if device.type != "cpu":
            batch = padded_to_bucket(batch, pad, lengths.max())
        logits = loaded.model(**to_tensors(batch, device)).logits
        yield from zip(rows.tolist(), logits.float().cpu(), strict=True)
