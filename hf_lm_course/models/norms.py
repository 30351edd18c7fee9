"""The five norms. Each computes (x - mean) / sqrt(variance + eps), and they differ in what they pool.

With x of shape (batch, time, channels):

    norm      masked model               causal model
    layer     channels                   channels
    rms       channels, with no mean     channels, with no mean
    group     time, a group of channels  a group of channels
    instance  time                       time up to now
    batch     batch and time             batch, and time up to now
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction
from transformers import PreTrainedConfig
from transformers import initialization as init

from .parts import Table, UsersPart


class Layout(NamedTuple):
    """Where the tokens stand. Each is (batch, time); None means no padding, and positions counted from 0."""

    real: Tensor | None = None  # true on the tokens that are not padding
    positions: Tensor | None = None
    tokens: Tensor | None = None  # their ids, unless the caller gave only embeddings


PLAIN = Layout()


class Norm(nn.Module):
    """A standardisation, then a learnt scale and, if the model has biases, a learnt shift."""

    shifts = True
    # False where a token's output depends on earlier tokens in a way that the cache does not keep.
    cacheable = True

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.eps: float = config.norm_eps
        self.causal: bool = config.is_causal
        self.weight = nn.Parameter(torch.ones(config.hidden_size))
        self.bias = nn.Parameter(torch.zeros(config.hidden_size)) if config.bias and self.shifts else None

    def reset_parameters(self) -> None:
        init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)

    def moments(self, x: Tensor, real: Tensor, positions: Tensor | None) -> tuple[Tensor, Tensor]:
        """The mean and the variance, broadcastable to x. Here `real` is (batch, time, 1), as floats."""
        raise NotImplementedError

    def forward(self, x: Tensor, layout: Layout = PLAIN) -> Tensor:
        precise = x.float()
        real = torch.ones_like(precise[..., :1]) if layout.real is None else layout.real[..., None].float()
        mean, variance = self.moments(precise, real, layout.positions)
        standardized = (precise - mean) * torch.rsqrt(variance + self.eps)
        y = self.weight * standardized.to(x.dtype)
        return y if self.bias is None else y + self.bias


def pooled_moments(x: Tensor, real: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """Mean and variance over `axes`, counting real tokens only."""
    count = real.expand_as(x).sum(axes, keepdim=True).clamp(min=1)
    mean = (x * real).sum(axes, keepdim=True) / count
    variance = ((x - mean).square() * real).sum(axes, keepdim=True) / count
    return mean, variance


def prefix_moments(x: Tensor, real: Tensor, across_batch: bool) -> tuple[Tensor, Tensor]:
    """Mean and variance of the real tokens up to each position.

    A single token has no variance, so the sums start from one imaginary token of mean 0 and variance 1.
    """

    def running_sum(values: Tensor) -> Tensor:
        if across_batch:
            values = values.sum(0, keepdim=True)
        return values.cumsum(1)

    count = 1 + running_sum(real)
    mean = running_sum(x * real) / count
    mean_square = (1 + running_sum(x.square() * real)) / count
    variance = (mean_square - mean.square()).clamp(min=0)
    return mean, variance


class LayerNorm(Norm):
    """Ba et al. 2016."""

    def forward(self, x: Tensor, layout: Layout = PLAIN) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], self.weight, self.bias, self.eps)


class RMSNorm(Norm):
    """x / sqrt(mean(x^2) + eps). Zhang and Sennrich 2019."""

    shifts = False

    def forward(self, x: Tensor, layout: Layout = PLAIN) -> Tensor:
        return rms_normalize(x, self.eps) * self.weight


class _RMSNormalize(torch.autograd.Function):
    """PyTorch has no fused RMS kernel for CPUs. This takes fewer passes over x than autograd does."""

    @staticmethod
    def forward(ctx: BackwardCFunction, x: Tensor, eps: float) -> Tensor:
        squares = torch.linalg.vector_norm(x, dim=-1, keepdim=True).square_()
        scale = squares.div_(x.shape[-1]).add_(eps).rsqrt_()
        y = x * scale
        ctx.save_for_backward(y, scale)
        return y

    @staticmethod
    def backward(ctx: BackwardCFunction, gradient: Tensor) -> tuple[Tensor, None]:
        y, scale = ctx.saved_tensors  # type: ignore[attr-defined, misc]
        along = (gradient * y).mean(-1, keepdim=True)
        return torch.addcmul(gradient, y, along, value=-1).mul_(scale), None


def rms_normalize(x: Tensor, eps: float) -> Tensor:
    """Bring the last axis to a root mean square of 1."""
    if x.requires_grad and x.is_cpu and x.dtype in (torch.float32, torch.bfloat16):
        return _RMSNormalize.apply(x, eps)
    return F.rms_norm(x, x.shape[-1:], eps=eps)


class GroupNorm(Norm):
    """Wu and He 2018."""

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        config.require_multiple("hidden_size", of="norm_groups")
        self.groups: int = config.norm_groups

    def moments(self, x: Tensor, real: Tensor, positions: Tensor | None) -> tuple[Tensor, Tensor]:
        grouped = x.unflatten(-1, (self.groups, -1))  # (batch, time, groups, channels of a group)
        axes = (3,) if self.causal else (1, 3)
        mean, variance = pooled_moments(grouped, real[..., None], axes)
        return mean.expand_as(grouped).flatten(2), variance.expand_as(grouped).flatten(2)


class InstanceNorm(Norm):
    """Ulyanov et al. 2016."""

    cacheable = False

    def moments(self, x: Tensor, real: Tensor, positions: Tensor | None) -> tuple[Tensor, Tensor]:
        if self.causal:
            return prefix_moments(x, real, across_batch=False)
        return pooled_moments(x, real, axes=(1,))


class BatchNorm(Norm):
    """Ioffe and Szegedy 2015. Outside training it uses running averages, so texts do not affect each other.

    A causal model's moments differ from one position to the next, and it learns to rely on that. So it keeps
    averages for each position, where a masked model keeps one row.
    """

    momentum = 0.1

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        rows = config.max_position_embeddings if self.causal else 1
        self.running_mean = nn.Buffer(torch.zeros(rows, config.hidden_size))
        self.running_var = nn.Buffer(torch.ones(rows, config.hidden_size))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        init.zeros_(self.running_mean)
        init.ones_(self.running_var)

    def moments(self, x: Tensor, real: Tensor, positions: Tensor | None) -> tuple[Tensor, Tensor]:
        rows = len(self.running_mean)
        if not self.training:
            if positions is None:
                positions = torch.arange(x.shape[1], device=x.device)
            row = positions.clamp(max=rows - 1)
            return self.running_mean[row], self.running_var[row]
        if self.causal:
            mean, variance = prefix_moments(x, real, across_batch=True)
        else:
            mean, variance = pooled_moments(x, real, axes=(0, 1))
        nearest = torch.arange(rows, device=x.device).clamp(max=mean.shape[1] - 1)  # this batch may be shorter
        with torch.no_grad():
            self.running_mean.lerp_(mean[0, nearest].to(self.running_mean.dtype), self.momentum)
            self.running_var.lerp_(variance[0, nearest].to(self.running_var.dtype), self.momentum)
        return mean, variance


class UsersNorm(UsersPart):
    """A user's norm takes x alone."""

    def forward(self, x: Tensor, layout: Layout = PLAIN) -> Tensor:
        return self.part(x)


NORMS = Table(
    kind="norm",
    setting="norm_type",
    parts={"layer": LayerNorm, "rms": RMSNorm, "batch": BatchNorm, "instance": InstanceNorm, "group": GroupNorm},
    adapter=UsersNorm,
)
