"""Multi-head attention: softmax(Q K^T / sqrt(d)) V.

Queries, keys and values are (batch, heads, time, head_dim). A mask is either true where attention is allowed, or a
bias to add to the scores. With no mask, a causal module hides the later tokens by itself.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Cache, PreTrainedConfig
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from .norms import rms_normalize
from .parts import Part, Table, UsersPart
from .positions import Rotate
from .source import Source

QK_NORM_EPS = 1e-6
LONGEST_QUICK_FORMULA_IN_BFLOAT16 = 512  # keys
LONGEST_QUICK_FORMULA_IN_FLOAT32 = 256


def mask_as_bias(mask: Tensor | None, is_causal: bool, queries: int, keys: int, like: Tensor) -> Tensor:
    """Any mask as a bias to add: 0 where attention is allowed, and the lowest number there is elsewhere."""
    if mask is None:
        mask = torch.ones(1, 1, queries, keys, dtype=torch.bool, device=like.device)
        if is_causal:
            mask = mask.tril(keys - queries)
    if mask.dtype != torch.bool:
        return mask
    return like.new_zeros(mask.shape).masked_fill(~mask, torch.finfo(like.dtype).min)


def for_each_query_head(x: Tensor, query: Tensor) -> Tensor:
    """With fewer key-value heads than query heads, a group of queries shares its keys and values."""
    group = query.shape[1] // x.shape[1]
    return x if group == 1 else x.repeat_interleave(group, dim=1)


def fuses_grouped_queries(query: Tensor) -> bool:
    """On CUDA only flash attention does, which takes 16 bits and a card newer than Colab's T4."""
    if not query.is_cuda:
        return True
    return query.dtype != torch.float32 and torch.cuda.get_device_capability(query.device) >= (8, 0)


class SoftmaxAttention(nn.Module):
    """It returns the mixed values, (batch, queries, heads, head_dim), and the weights if they were built.

    Its attributes are those that transformers' attention functions read.
    """

    def __init__(self, config: PreTrainedConfig, layer_idx: int, is_causal: bool) -> None:
        super().__init__()
        self.config = config
        self.layer_idx = layer_idx
        self.is_causal = is_causal
        self.num_key_value_groups: int = config.num_attention_heads // config.num_key_value_heads
        self.scaling: float = config.head_dim**-0.5
        self.dropout: float = config.attention_dropout

    def formula(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        key = for_each_query_head(key, query)
        value = for_each_query_head(value, query)
        scores = (query / query.shape[-1] ** 0.5) @ key.mT  # (batch, heads, queries, keys)
        if mask is not None or self.is_causal:
            scores = scores + mask_as_bias(mask, self.is_causal, query.shape[2], key.shape[2], like=scores)
        weights = scores.softmax(-1).to(value.dtype)
        mixed = F.dropout(weights, self.dropout, self.training) @ value
        return mixed.transpose(1, 2), weights

    def with_repeated_keys(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, dropout: float
    ) -> Tensor:
        """The fused kernel, on one key and one value for each query head."""
        key = for_each_query_head(key, query)
        value = for_each_query_head(value, query)
        hides_later = self.is_causal and mask is None and query.shape[2] > 1
        return F.scaled_dot_product_attention(query, key, value, mask, dropout, hides_later).transpose(1, 2)

    def formula_is_quicker(self, value: Tensor) -> bool:
        """On a CPU, the fused kernel is slow on short rows: when it trains in bfloat16, and through oneDNN."""
        if not value.is_cpu:
            return False
        if value.dtype == torch.bfloat16:
            return self.training and value.shape[2] <= LONGEST_QUICK_FORMULA_IN_BFLOAT16
        # Allowing bfloat16 is what sends float32 products to oneDNN.
        through_onednn = torch.backends.mkldnn.matmul.fp32_precision == "bf16"  # type: ignore[attr-defined]
        return through_onednn and value.shape[2] <= LONGEST_QUICK_FORMULA_IN_FLOAT32

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, want_weights: bool
    ) -> tuple[Tensor, Tensor | None]:
        implementation = self.config._attn_implementation or "eager"
        if implementation == "sdpa" and (want_weights or self.formula_is_quicker(value)):
            implementation = "eager"  # the fused kernel never builds the weights
        if implementation == "eager":
            return self.formula(query, key, value, mask)
        dropout = self.dropout if self.training else 0.0
        if implementation == "sdpa" and self.num_key_value_groups > 1 and not fuses_grouped_queries(query):
            return self.with_repeated_keys(query, key, value, mask, dropout), None
        attend = ALL_ATTENTION_FUNCTIONS[implementation]
        return attend(self, query, key, value, mask, dropout=dropout, scaling=self.scaling)


class UsersAttention(UsersPart):
    """A user's attention takes (query, key, value, mask), and always gets a mask, as a bias to add.

    It returns the mixed values, shaped as the queries are, and perhaps its weights too.
    """

    def __init__(self, part: Part, config: PreTrainedConfig, layer_idx: int, is_causal: bool) -> None:
        super().__init__(part, config)
        self.is_causal = is_causal

    def forward(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, want_weights: bool
    ) -> tuple[Tensor, Tensor | None]:
        bias = mask_as_bias(mask, self.is_causal, query.shape[2], key.shape[2], like=query)
        result = self.part(query, for_each_query_head(key, query), for_each_query_head(value, query), bias)
        mixed, weights = result if isinstance(result, tuple) else (result, None)
        return mixed.transpose(1, 2), weights


ATTENTIONS = Table(kind="attention", setting="attention", parts={"softmax": SoftmaxAttention}, adapter=UsersAttention)


class SelfAttention(nn.Module):
    """The tokens of a text look at each other: the queries, the keys and the values all come from x."""

    def __init__(self, config: PreTrainedConfig, layer_idx: int) -> None:
        super().__init__()
        self.layer_idx = layer_idx
        self.heads: int = config.num_attention_heads
        self.key_heads: int = config.num_key_value_heads
        self.head_dim: int = config.head_dim
        self.qk_norm: bool = config.qk_norm
        self.qkv = nn.Linear(config.hidden_size, (self.heads + 2 * self.key_heads) * self.head_dim, bias=config.bias)
        self.output = nn.Linear(self.heads * self.head_dim, config.hidden_size, bias=config.bias)
        self.attend = ATTENTIONS.build(config, layer_idx, config.is_causal)

    def project(self, x: Tensor, rotate: Rotate | None) -> tuple[Tensor, Tensor, Tensor]:
        """(batch, time, width) -> queries, keys and values, each (batch, heads, time, head_dim)."""
        projected = self.qkv(x).unflatten(-1, (-1, self.head_dim))
        query_key, value = projected.split([self.heads + self.key_heads, self.key_heads], dim=2)
        if self.qk_norm:  # bounds the scores, which lets training take larger steps
            query_key = rms_normalize(query_key, QK_NORM_EPS).to(value.dtype)
        if rotate is not None:
            query_key = rotate(query_key)
        query, key = query_key.split([self.heads, self.key_heads], dim=2)
        return query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)

    def forward(
        self,
        x: Tensor,
        mask: Tensor | None,
        rotate: Rotate | None,
        cache: Cache | None,
        want_weights: bool,
        change_values: Callable[[Tensor], Tensor] | None = None,
    ) -> tuple[Tensor, Tensor | None]:
        query, key, value = self.project(x, rotate)
        if change_values is not None:
            value = change_values(value)
        if cache is not None:
            key, value = cache.update(key, value, self.layer_idx)
        mixed, weights = self.attend(query, key, value, mask, want_weights)
        return self.output(mixed.flatten(2)), weights


class CrossAttention(nn.Module):
    """The tokens of a target look at a source: the queries come from x, and the keys and values from the source."""

    def __init__(self, config: PreTrainedConfig, layer_idx: int) -> None:
        super().__init__()
        self.head_dim: int = config.head_dim
        self.qk_norm: bool = config.qk_norm
        width = config.num_attention_heads * self.head_dim
        self.query = nn.Linear(config.hidden_size, width, bias=config.bias)
        self.key_value = nn.Linear(config.hidden_size, 2 * config.num_key_value_heads * self.head_dim, bias=config.bias)
        self.output = nn.Linear(width, config.hidden_size, bias=config.bias)
        self.attend = ATTENTIONS.build(config, layer_idx, False)  # not causal: the whole source is known

    def split_heads(self, x: Tensor) -> Tensor:
        """(batch, time, heads x head_dim) -> (batch, heads, time, head_dim)."""
        return x.unflatten(-1, (-1, self.head_dim)).transpose(1, 2)

    def bound(self, x: Tensor) -> Tensor:
        return rms_normalize(x, QK_NORM_EPS).to(x.dtype) if self.qk_norm else x

    def keys_and_values(self, states: Tensor) -> Tensor:
        key, value = self.split_heads(self.key_value(states)).chunk(2, dim=1)
        return torch.stack([self.bound(key), value], dim=1)

    def forward(self, x: Tensor, source: Source, want_weights: bool) -> tuple[Tensor, Tensor | None]:
        query = self.bound(self.split_heads(self.query(source.gather_rows(x))))
        key, value = source.projected(self, self.keys_and_values).unbind(1)
        mask = None if source.real is None else source.real[:, None, None, :]
        mixed, weights = self.attend(query, key, value, mask, want_weights)
        return self.output(mixed.flatten(2)).view(*x.shape), weights
