"""Position encodings. Attention ignores order, so the positions must enter somewhere. There are three places:

    forward      adds something to the embeddings
    rotation     turns each layer's queries and keys
    score_bias   adds something to each layer's scores

`positions` is (batch, time), counted from 0.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedConfig

from .parts import Table, UsersPart

Rotate = Callable[[Tensor], Tensor]  # of queries or keys, (batch, time, heads, head_dim)


def angles(positions: Tensor, width: int, base: float) -> Tensor:
    """k / base^(2i / width) for position k and pair of channels i: (..., width / 2)."""
    exponents = torch.arange(0, width, 2, device=positions.device, dtype=torch.float32) / width
    return positions[..., None].float() * base**-exponents


class Rotation(NamedTuple):
    """Turns each pair of channels (a, b) = (i, i + width / 2) into (a cos - b sin, b cos + a sin)."""

    cos: Tensor
    signed_sin: Tensor  # -sin on the first half of the channels, and +sin on the second

    def __call__(self, x: Tensor) -> Tensor:
        partners = x.roll(x.shape[-1] // 2, -1)
        return torch.addcmul(x * self.cos.to(x.dtype), partners, self.signed_sin.to(x.dtype))


class NoPositions(nn.Module):
    """Nothing. A causal model can still count the tokens it sees; a masked one sees a bag of words."""

    biases_scores = False

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.config = config

    def forward(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        return embeddings

    def rotation(self, positions: Tensor) -> Rotation | None:
        return None

    def score_bias(self, distances: Tensor) -> Tensor:
        """From how far back each key lies from each query, (queries, keys), to (heads, queries, keys).

        It is called only if `biases_scores` is set.
        """
        raise NotImplementedError


class IntegerPositions(NoPositions):
    """The position itself, added to the first channel. It grows without bound and drowns the others."""

    def forward(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        first_channel = positions[..., None].to(embeddings.dtype)
        return embeddings + F.pad(first_channel, (0, embeddings.shape[-1] - 1))


class LearnedPositions(NoPositions):
    """One learnt vector for each position, as in GPT-2 and BERT."""

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        self.table = nn.Embedding(config.max_position_embeddings, config.hidden_size)

    def forward(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        limit = self.table.num_embeddings
        if positions.is_cpu and positions.max() >= limit:
            raise ValueError(f"this model has learnt {limit} positions, and the text is longer than that")
        return embeddings + self.table(positions)


class SinusoidalPositions(NoPositions):
    """P(k, 2i) = sin(k / n^(2i/d)) and P(k, 2i + 1) = cos(k / n^(2i/d)), n = 10,000. Vaswani et al. 2017."""

    def forward(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        width = embeddings.shape[-1]
        angle = angles(positions, width, 10_000.0)
        interleaved = torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(-2)
        return embeddings + interleaved[..., :width].to(embeddings.dtype)


class RotaryPositions(NoPositions):
    """RoPE: a query and a key turn with their positions, so their product sees only the distance. Su et al. 2021."""

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        if config.head_dim % 2:
            raise ValueError(
                "rope turns channels in pairs, so hidden_size / num_attention_heads must be even, not "
                f"{config.head_dim}"
            )

    def rotation(self, positions: Tensor) -> Rotation:
        angle = angles(positions, self.config.head_dim, self.config.rope_theta)[..., None, :]  # shared by the heads
        cos = angle.cos()
        sin = angle.sin()
        return Rotation(torch.cat([cos, cos], dim=-1), torch.cat([-sin, sin], dim=-1))


class LinearBiases(NoPositions):
    """ALiBi: head h of n takes 2^(-8h / n) x the distance off each score, so each has its reach. Press et al. 2022."""

    biases_scores = True

    def score_bias(self, distances: Tensor) -> Tensor:
        heads = self.config.num_attention_heads
        slopes = 2 ** (-8 * torch.arange(1, heads + 1, device=distances.device) / heads)
        return -slopes[:, None, None] * distances.abs()


class RelativePositions(NoPositions):
    """T5's: each head learns a bias for each bucket of distances, shared by all layers. Raffel et al. 2020.

    Half of the buckets hold one short distance each. The others grow wider, up to a distance past which all are alike.
    A model that reads both ways gives half of its buckets to each.
    """

    biases_scores = True

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__(config)
        buckets = config.relative_attention_num_buckets
        if not 4 <= buckets < 2 * config.relative_attention_max_distance:
            raise ValueError(
                "relative_attention_num_buckets must be at least 4, and below twice relative_attention_max_distance"
            )
        self.table = nn.Embedding(buckets, config.num_attention_heads)

    def bucket(self, distances: Tensor, buckets: int) -> Tensor:
        """Of distances that are 0 or more."""
        exact = buckets // 2
        longest = self.config.relative_attention_max_distance
        reach = (distances.clamp(min=exact) / exact).log() / math.log(longest / exact)  # 0 at `exact`, 1 at `longest`
        wide = (exact + (reach * (buckets - exact)).long()).clamp(max=buckets - 1)
        return torch.where(distances < exact, distances, wide)

    def score_bias(self, distances: Tensor) -> Tensor:
        buckets = self.table.num_embeddings
        if self.config.is_causal:
            chosen = self.bucket(distances.clamp(min=0), buckets)
        else:
            chosen = self.bucket(distances.abs(), buckets // 2)
            chosen = torch.where(distances < 0, chosen + buckets // 2, chosen)  # the key comes after the query
        return self.table(chosen).permute(2, 0, 1)


class UsersPositions(UsersPart):
    """A user's encoding has any of forward(x, positions), rotate(x, positions) and score_bias(distances)."""

    @property
    def biases_scores(self) -> bool:
        return hasattr(self.part, "score_bias")

    def forward(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        if isinstance(self.part, nn.Module) and type(self.part).forward is nn.Module.forward:
            return embeddings
        return self.part(embeddings, positions)

    def rotation(self, positions: Tensor) -> Rotate | None:
        if not hasattr(self.part, "rotate"):
            return None
        return partial(self.part.rotate, positions=positions)

    def score_bias(self, distances: Tensor) -> Tensor:
        return self.part.score_bias(distances)


POSITIONS = Table(
    kind="positions",
    setting="position_encoding",
    parts={
        "none": NoPositions,
        "integer": IntegerPositions,
        "learned": LearnedPositions,
        "sinusoidal": SinusoidalPositions,
        "rope": RotaryPositions,
        "alibi": LinearBiases,
        "relative": RelativePositions,
    },
    adapter=UsersPositions,
)
