"""One layer of a Transformer."""

from functools import partial
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Cache, PreTrainedConfig
from transformers.modeling_layers import GradientCheckpointingLayer

from .attention import CrossAttention, SelfAttention
from .extras import build_extra
from .mlps import MLPS, MixtureOfExperts
from .norms import NORMS, Layout
from .positions import Rotate
from .source import Source


class Trace(NamedTuple):
    """What a block gives besides its output. Weights are those of attention: (batch, heads, queries, keys)."""

    weights: Tensor | None
    cross_weights: Tensor | None
    aux_loss: Tensor | None


class Block(GradientCheckpointingLayer):
    """Attention, then the MLP. Each adds to x: as x + f(norm(x)) in pre-norm, and as norm(x + f(x)) in post-norm.

    In the decoder of an encoder-decoder, cross-attention to the source comes between the two.
    """

    def __init__(self, config: PreTrainedConfig, layer_idx: int, reads_source: bool = False) -> None:
        super().__init__()
        self.pre_norm: bool = config.norm_placement == "pre"
        self.dropout: float = config.dropout
        self.attention_norm = NORMS.build(config)
        self.attention_shift = build_extra("token_shift", config)
        self.embed_values = build_extra("value_embeddings", config)
        self.attention = SelfAttention(config, layer_idx)
        if reads_source:
            self.cross_norm = NORMS.build(config)
            self.cross = CrossAttention(config, layer_idx)
        self.mlp_norm = NORMS.build(config)
        self.mlp_shift = build_extra("token_shift", config)
        self.mlp = MLPS.build(config)

    def read(self, x: Tensor, norm: nn.Module, layout: Layout) -> Tensor:
        """What attention or the MLP gets to see of x."""
        return norm(x, layout) if self.pre_norm else x

    def write(self, x: Tensor, update: Tensor, norm: nn.Module, layout: Layout) -> Tensor:
        """x, once their result has been added."""
        x = x + F.dropout(update, self.dropout, self.training)
        return x if self.pre_norm else norm(x, layout)

    def forward(
        self,
        x: Tensor,
        layout: Layout,
        mask: Tensor | None = None,
        rotate: Rotate | None = None,
        source: Source | None = None,
        cache: Cache | None = None,
        want_weights: bool = False,
    ) -> tuple[Tensor, Trace]:
        seen = self.attention_shift(self.read(x, self.attention_norm, layout), layout)
        change_values = partial(self.embed_values, layout=layout)
        update, weights = self.attention(seen, mask, rotate, cache, want_weights, change_values)
        x = self.write(x, update, self.attention_norm, layout)

        cross_weights = None
        if source is not None:
            update, cross_weights = self.cross(self.read(x, self.cross_norm, layout), source, want_weights)
            x = self.write(x, update, self.cross_norm, layout)

        seen = self.mlp_shift(self.read(x, self.mlp_norm, layout), layout)
        result = self.mlp(seen, layout.real) if isinstance(self.mlp, MixtureOfExperts) else self.mlp(seen)
        update, aux_loss = result if isinstance(result, tuple) else (result, None)
        x = self.write(x, update, self.mlp_norm, layout)
        return x, Trace(weights, cross_weights, aux_loss)
