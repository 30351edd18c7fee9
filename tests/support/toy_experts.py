"""A model as awkward as a user's can be, and a batch to train it on."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from transformers import PreTrainedConfig
from transformers.modeling_outputs import MoeCausalLMOutputWithPast

from hf_lm_course.models.losses import IGNORE
from hf_lm_course.training.objectives import Objective


class Experts(nn.Module):
    """It has an auxiliary loss, an expert that stays idle, a frozen weight, and weights of 0 and 3 dimensions."""

    def __init__(self, takes_targets=False):
        super().__init__()
        torch.manual_seed(0)
        self.config = PreTrainedConfig()
        self.takes_targets = takes_targets
        self.chosen = 0
        self.embedding = nn.Embedding(24, 8)
        self.experts = nn.ModuleList([nn.Linear(8, 8), nn.Linear(8, 8)])
        self.gain = nn.Parameter(torch.tensor(1.0))
        self.shift = nn.Parameter(torch.randn(1, 1, 8))
        self.frozen = nn.Parameter(torch.randn(8, 8), requires_grad=False)
        self.lm_head = nn.Linear(8, 24)

    def forward(self, input_ids, targets=None):
        x = self.experts[self.chosen](self.embedding(input_ids))
        logits = self.lm_head(self.gain * x @ self.frozen + self.shift)
        loss = None if targets is None else F.cross_entropy(logits.mT, targets, reduction="sum")
        return MoeCausalLMOutputWithPast(loss=loss, logits=logits, aux_loss=self.shift.square().sum())


class FixedBatch(Objective):
    """The same rows of 20 tokens at every step. Row i has target_counts[i] targets."""

    steps_per_epoch = 1

    def __init__(self, target_counts):
        super().__init__()
        ids = np.random.default_rng(0).integers(4, 24, (len(target_counts), 21))
        is_target = np.arange(20) < np.array(target_counts)[:, None]
        self.rows = {"input_ids": ids[:, :-1], "targets": np.where(is_target, ids[:, 1:], IGNORE)}

    def batch(self, step):
        return self.rows
