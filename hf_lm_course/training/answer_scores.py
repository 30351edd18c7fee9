"""What DPO and GRPO share: the log-probability of each token of an answer, now and before training."""

import copy

import torch
import torch.nn.functional as F
from accelerate import Accelerator
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..models.losses import IGNORE
from .batches import Tensors


def token_log_probs(model: nn.Module, batch: Tensors) -> Tensor:
    """(rows, time), with 0 where there is no target. The logits of the prompts' common length are never computed."""
    targets = batch["targets"]
    first = int((targets != IGNORE).any(0).int().argmax())
    kept = targets.shape[1] - first
    output = model(
        input_ids=batch["input_ids"], attention_mask=batch["attention_mask"], logits_to_keep=kept, use_cache=False
    )
    logits = output.logits[:, -kept:].float()
    losses = F.cross_entropy(logits.flatten(0, 1), targets[:, first:].flatten(), reduction="none")
    return F.pad(-losses.view(-1, kept), (first, 0))


class Reference:
    """A frozen copy of the starting model, from which the drift is measured."""

    def __init__(self, model: PreTrainedModel, accelerator: Accelerator) -> None:
        self.model = copy.deepcopy(model).to(accelerator.device, torch.float32).eval()
        self.accelerator = accelerator

    def token_log_probs(self, batch: Tensors) -> Tensor:
        with torch.no_grad(), self.accelerator.autocast():
            return token_log_probs(self.model, batch)


def kl_estimates(log_probs: Tensor, reference_log_probs: Tensor) -> Tensor:
    """For tokens that the model drew, their mean estimates KL(model || reference). None is negative. Schulman 2020."""
    log_ratios = reference_log_probs - log_probs
    return log_ratios.exp() - log_ratios - 1


def switch_dropout_off(model: nn.Module) -> None:
    """Its noise would be taken for a difference from the starting model."""
    for module in model.modules():
        if isinstance(module, nn.Dropout):
            module.p = 0.0
