"""Multi-head self-attention: softmax(Q K^T / sqrt(d)) V."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from .norms import rms_normalize
from .positions import Rotation, rotate


def explicit_attention(
    module: "SelfAttention", query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float
) -> tuple[Tensor, Tensor]:
    """The formula written out. It returns the weights too, which the fused kernels never build.

    query, key and value are (batch, heads, time, head_dim). A mask is either true where attention is
    allowed or already a bias to add; with none, a causal module hides the later tokens itself.
    """
    if module.num_key_value_groups > 1:
        key, value = (x.repeat_interleave(module.num_key_value_groups, dim=1) for x in (key, value))
    scores = (query / query.shape[-1] ** 0.5) @ key.mT  # (batch, heads, queries, keys)
    if mask is None and module.is_causal and query.shape[2] > 1:
        mask = scores.new_full(scores.shape[-2:], -torch.inf).triu(1)
    if mask is not None:
        scores = scores.masked_fill(~mask, torch.finfo(scores.dtype).min) if mask.dtype == torch.bool else scores + mask
    weights = scores.softmax(-1).to(value.dtype)
    return (F.dropout(weights, dropout) @ value).transpose(1, 2), weights


class SelfAttention(nn.Module):
    """With fewer key-value heads than query heads, groups of queries share their keys and values."""

    def __init__(self, config: Any, layer_idx: int) -> None:
        super().__init__()
        self.config = config
        self.layer_idx = layer_idx
        self.is_causal: bool = config.is_causal
        self.heads: int = config.num_attention_heads
        self.key_heads: int = config.num_key_value_heads
        self.head_dim: int = config.head_dim
        self.num_key_value_groups = self.heads // self.key_heads
        self.qk_norm: bool = config.qk_norm
        self.dropout: float = config.attention_dropout
        self.qkv = nn.Linear(config.hidden_size, (self.heads + 2 * self.key_heads) * self.head_dim, bias=config.bias)
        self.output = nn.Linear(config.hidden_size, config.hidden_size, bias=config.bias)

    def project(self, x: Tensor, rotation: Rotation | None) -> tuple[Tensor, Tensor, Tensor]:
        """(batch, time, width) -> queries, keys and values, each (batch, heads, time, head_dim)."""
        projected = self.qkv(x).view(*x.shape[:2], -1, self.head_dim)
        query_key, value = projected.split_with_sizes([self.heads + self.key_heads, self.key_heads], dim=2)
        if self.qk_norm:  # bounds the scores, which lets training take larger steps
            query_key = rms_normalize(query_key, 1e-6).to(value.dtype)
        if rotation is not None:
            query_key = rotate(query_key, rotation)
        query, key = query_key.split_with_sizes([self.heads, self.key_heads], dim=2)
        return query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)

    def forward(
        self, x: Tensor, mask: Tensor | None, rotation: Rotation | None, cache: Any, want_weights: bool
    ) -> tuple[Tensor, Tensor | None]:
        query, key, value = self.project(x, rotation)
        if cache is not None:
            key, value = cache.update(key, value, self.layer_idx)
        # On a CPU, the fused kernel trains in bfloat16 at half the speed of the formula, while rows are short.
        quicker = self.training and x.is_cpu and value.dtype == torch.bfloat16 and x.shape[1] <= 512
        implementation = "eager" if want_weights or quicker else self.config._attn_implementation
        attend = ALL_ATTENTION_FUNCTIONS.get_interface(implementation, explicit_attention)
        mixed, weights = attend(self, query, key, value, mask, dropout=self.dropout if self.training else 0.0)
        return self.output(mixed.flatten(2)), weights
