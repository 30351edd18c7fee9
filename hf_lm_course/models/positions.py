"""The five position encodings. Attention ignores order, so positions must enter the vectors.

An encoding either adds something to the embeddings or rotates each layer's queries and keys.
`positions` is (batch, time), counted from 0.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Rotation = tuple[Tensor, Tensor]


def angles(positions: Tensor, width: int, base: float) -> Tensor:
    """k / base^(2i / width) for position k and pair of channels i: (..., width / 2)."""
    exponents = torch.arange(0, width, 2, device=positions.device, dtype=torch.float32) / width
    return positions[..., None].float() * base**-exponents


def rotate(x: Tensor, rotation: Rotation) -> Tensor:
    """Turn each pair of channels (a, b) = (i, i + width / 2) into (a cos - b sin, b cos + a sin)."""
    cos, signed_sin = rotation
    return torch.addcmul(x * cos, x.roll(x.shape[-1] // 2, -1), signed_sin).to(x.dtype)


class NoPositions(nn.Module):
    """Nothing. A causal model can still count the tokens it sees; a masked one sees a bag of words."""

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config

    def forward(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        return embeddings

    def rotation(self, positions: Tensor) -> Rotation | None:
        return None


class IntegerPositions(NoPositions):
    """The position itself, added to the first channel. It grows without bound and drowns the others."""

    def forward(self, embeddings: Tensor, positions: Tensor) -> Tensor:
        return embeddings + F.pad(positions[..., None].to(embeddings.dtype), (0, embeddings.shape[-1] - 1))


class LearnedPositions(NoPositions):
    """One learnt vector for each position, as in GPT-2 and BERT."""

    def __init__(self, config: Any) -> None:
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
        table = torch.stack([angle.sin(), angle.cos()], dim=-1).flatten(-2)[..., :width]
        return embeddings + table.to(embeddings.dtype)


class RotaryPositions(NoPositions):
    """RoPE: a query and a key turn with their positions, so their product sees only the distance. Su et al. 2021."""

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        if config.head_dim % 2:
            raise ValueError(
                "rope turns channels in pairs, so hidden_size / num_attention_heads must be even, not "
                f"{config.head_dim}"
            )

    def rotation(self, positions: Tensor) -> Rotation:
        angle = angles(positions, self.config.head_dim, self.config.rope_theta)[..., None, :]  # shared by the heads
        cos, sin = angle.cos(), angle.sin()
        return torch.cat([cos, cos], dim=-1), torch.cat([-sin, sin], dim=-1)


POSITIONS: dict[str, type[NoPositions]] = {
    "none": NoPositions,
    "integer": IntegerPositions,
    "learned": LearnedPositions,
    "sinusoidal": SinusoidalPositions,
    "rope": RotaryPositions,
}
