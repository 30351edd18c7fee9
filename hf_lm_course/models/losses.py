"""Cross-entropy from a model's last vectors, without ever holding the logits of the whole batch."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction
from torch.utils.checkpoint import checkpoint

from .edits import is_plain_linear

IGNORE = -100  # a target that counts for nothing, as everywhere in PyTorch
MOSTLY_TARGETS = 0.8  # below this share, it pays to drop the other rows first


def cross_entropy(logits: Tensor, targets: Tensor, smoothing: float = 0.0) -> Tensor:
    """Summed over the targets.

    Label smoothing gives a share of each target's probability to all the tokens, so that the model is never too sure.
    It shapes only the gradient. The value stays the true loss, and so can be compared with any other.
    """
    logits = logits.float()
    loss = F.cross_entropy(logits, targets, reduction="sum")
    if not smoothing:
        return loss
    smoothed = F.cross_entropy(logits, targets, reduction="sum", label_smoothing=smoothing)
    return loss.detach() + (smoothed - smoothed.detach())


def plain_loss(x: Tensor, head: nn.Module, targets: Tensor, smoothing: float = 0.0) -> Tensor:
    return cross_entropy(head(x), targets, smoothing)


def summed_loss(x: Tensor, head: nn.Linear, targets: Tensor, smoothing: float = 0.0) -> Tensor:
    """The same as `plain_loss`, a chunk of rows at a time. x is (..., width), and the targets are (...)."""
    x = x.flatten(0, -2)
    targets = targets.flatten()
    if not is_plain_linear(head):
        return plain_loss(x, head, targets, smoothing)
    if x.is_cpu:  # on a GPU, the host would have to wait for this count
        counted = targets != IGNORE
        if 0 < counted.sum() < MOSTLY_TARGETS * len(targets):
            x = x[counted]
            targets = targets[counted]
    if _computes_in_float16(x):
        # Gradients in float16 need the loss scaler, which acts only in the backward pass. So leave them to that.
        rows = _rows_in_a_chunk(head.weight)
        chunks = zip(x.split(rows), targets.split(rows), strict=True)
        losses = [checkpoint(plain_loss, part, head, wanted, smoothing, use_reentrant=False) for part, wanted in chunks]
        return torch.stack(losses).sum()
    return _ChunkedCrossEntropy.apply(x, head.weight, head.bias, targets, smoothing)


class SoftmaxSample(NamedTuple):
    """A few tokens for each row of a batch, which stand in for the vocabulary. A correction is -log P(being drawn)."""

    candidates: Tensor  # (batch, columns)
    candidate_corrections: Tensor
    target_columns: Tensor  # (batch, time): each target's own column, or else a spare one
    target_corrections: Tensor


def sampled_loss(x: Tensor, head: nn.Linear, targets: Tensor, sample: SoftmaxSample) -> Tensor:
    """The summed cross-entropy of each target against its row's candidates alone. Jean et al. 2015.

    In a small model, the head is half of all the arithmetic. The corrections make up for rare tokens being seldom
    drawn, so that the logits still learn the probabilities of the full softmax. The value estimates that one's loss.
    """
    tokens = torch.cat([sample.candidates, targets.clamp(min=0)], dim=1)
    sizes = [sample.candidates.shape[1], targets.shape[1]]
    candidate_vectors, target_vectors = F.embedding(tokens, head.weight).split(sizes, dim=1)
    biases = torch.cat([sample.candidate_corrections, sample.target_corrections], dim=1)
    if head.bias is not None:
        biases = biases + F.embedding(tokens, head.bias[:, None])[..., 0]
    candidate_biases, target_biases = biases.split(sizes, dim=1)

    # The columns come before the time, so that the gradient of the candidates' vectors needs no transposing.
    logits = torch.baddbmm(candidate_biases[..., None], candidate_vectors, x.mT).float()  # (batch, columns, time)
    target_logits = (x * target_vectors).sum(-1) + target_biases
    logits.scatter_(1, sample.target_columns[:, None], target_logits[:, None].float())
    columns = sample.target_columns.masked_fill(targets == IGNORE, IGNORE)
    losses = F.cross_entropy(logits, columns, reduction="none").flatten()

    # e^loss - 1 is the odds against the target. Without the target's own correction, they estimate the true odds.
    detached = losses.detach()
    log_odds = detached + (-torch.expm1(-detached)).log() + sample.target_corrections.flatten()
    return F.softplus(log_odds).sum() + (losses - detached).sum()


def _computes_in_float16(x: Tensor) -> bool:
    device = x.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        return torch.get_autocast_dtype(device) == torch.float16
    return x.dtype == torch.float16


def _rows_in_a_chunk(weight: Tensor) -> int:
    logits = 2**20 if weight.is_cpu else 2**27  # on a CPU, what its caches hold
    return max(256, logits // len(weight))


class _ChunkedCrossEntropy(torch.autograd.Function):
    """The gradient of the logits is softmax - one_hot, so it can be used and dropped a chunk at a time."""

    @staticmethod
    def forward(
        ctx: BackwardCFunction, x: Tensor, weight: Tensor, bias: Tensor | None, targets: Tensor, smoothing: float
    ) -> Tensor:
        loss = x.new_zeros((), dtype=torch.float32)
        x_gradient = torch.empty_like(x)
        weight_gradient = torch.zeros_like(weight)
        bias_gradient = None if bias is None else torch.zeros_like(bias)
        rows = _rows_in_a_chunk(weight)
        for start in range(0, len(x), rows):
            chunk = slice(start, start + rows)
            counted = (targets[chunk, None] != IGNORE).float()  # (rows, 1)
            wanted = targets[chunk, None].clamp(min=0)
            logits = F.linear(x[chunk], weight, bias)
            probabilities = logits.softmax(-1, dtype=torch.float32)

            # log sum exp = top logit - log(top probability): finite even where the target's probability underflows
            log_total = logits.amax(-1, keepdim=True).float() - probabilities.amax(-1, keepdim=True).log()
            loss += ((log_total - logits.gather(1, wanted).float()) * counted).sum()

            if smoothing:
                probabilities -= smoothing / len(weight)
            error = probabilities.scatter_add_(1, wanted, (smoothing - 1) * counted).to(logits.dtype)
            x_gradient[chunk] = (error @ weight) * counted
            weight_gradient += error.T @ (x[chunk] * counted)
            if bias_gradient is not None:
                bias_gradient += (counted.T @ error)[0]
        ctx.save_for_backward(x_gradient, weight_gradient, bias_gradient)  # type: ignore[arg-type]
        return loss

    @staticmethod
    def backward(ctx: BackwardCFunction, gradient: Tensor) -> tuple[Tensor | None, ...]:
        scaled = [None if saved is None else saved * gradient for saved in ctx.saved_tensors]  # type: ignore[attr-defined]
        return (*scaled, None, None)  # the targets and the smoothing have no gradient
