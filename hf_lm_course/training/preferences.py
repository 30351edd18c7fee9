"""Direct preference optimisation (Rafailov et al. 2023). textbook/dpo.py has the plain version."""

from typing import NamedTuple

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from ..common.arrays import Indices
from ..models.losses import IGNORE
from .answer_scores import Reference, token_log_probs
from .batches import Batch, Tensors
from .examples import Example, LengthBatches


class Rivals(NamedTuple):
    """Two answers to one prompt."""

    chosen: Example
    rejected: Example


class Preferences(LengthBatches):
    """A row of a batch is a pair of answers, so its arrays are (pairs, 2, time)."""

    def __init__(
        self, pairs: list[Rivals], reference: Reference, beta: float, pad: int, batch_size: int, seed: int
    ) -> None:
        lengths = np.array([max(pair.chosen.length, pair.rejected.length) for pair in pairs])
        super().__init__(lengths, pad, batch_size, seed)
        self.pairs = pairs
        self.reference = reference
        self.beta = beta

    def examples(self, group: Indices, step: int) -> list[Example]:
        return [example for index in group for example in self.pairs[index]]

    def batch(self, step: int) -> Batch:
        return {name: rows.reshape(-1, 2, rows.shape[1]) for name, rows in super().batch(step).items()}

    def count_targets(self, batch: Batch) -> int:
        return len(batch["targets"])

    def loss(self, model: nn.Module, batch: Tensors, step: int, part: int) -> Tensor:
        rows = {name: pairs.flatten(0, 1) for name, pairs in batch.items()}
        log_ratios = token_log_probs(model, rows) - self.reference.token_log_probs(rows)
        chosen, rejected = log_ratios.sum(1).view(-1, 2).unbind(1)
        margins = self.beta * (chosen - rejected)
        self.figures = {
            "margin": margins.detach().mean(),
            "drift": log_ratios.detach().abs().sum() / (rows["targets"] != IGNORE).sum().clamp(min=1),
        }
        is_real = (batch["targets"] != IGNORE).flatten(1).any(1)  # a process with no pair gets a filler
        return -(F.logsigmoid(margins) * is_real).sum()
