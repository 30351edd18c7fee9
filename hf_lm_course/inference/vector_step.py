"""One decoding step of a pre-norm Transformer on a CPU, in NumPy.

For a single token the arithmetic is slight, and most of PyTorch's time goes into calling its operators. NumPy's
calls are several times cheaper. These arrays are views of the model's own weights and of the stepper's cache.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from ..tokenization.ids import Ids

Function = Callable[[Ids], Ids]


def can_step(model: Any) -> bool:
    config, weight = model.config, model.lm_head.weight
    plain = config.norm_placement == "pre" and config.norm_type in ("rms", "layer")
    return plain and weight.is_cpu and weight.dtype == torch.float32


def _arrays(module: Any) -> tuple[Ids, Ids | None]:
    return module.weight.detach().numpy(), None if module.bias is None else module.bias.detach().numpy()


def _linear(module: Any) -> Function:
    weight, bias = _arrays(module)
    return weight.dot if bias is None else lambda x: weight.dot(x) + bias


def _norm(module: Any, centred: bool) -> Function:
    (weight, bias), eps = _arrays(module), module.eps

    def normalize(x: Ids) -> Ids:
        x = x - x.sum() / len(x) if centred else x
        x = x * weight * (1 / math.sqrt(float(x.dot(x)) / len(x) + eps))
        return x if bias is None else x + bias

    return normalize


def _block(block: Any, config: Any, keys: Ids, values: Ids) -> Callable[[Ids, int, Any], Ids]:
    """keys and values are (key heads, context, head_dim)."""
    heads, key_heads, width, qk_norm = config.num_attention_heads, len(keys), config.head_dim, config.qk_norm
    before_attention, before_mlp = (
        _norm(norm, config.norm_type == "layer") for norm in (block.attention_norm, block.mlp_norm)
    )
    qkv, mix, up, down = map(_linear, (block.attention.qkv, block.attention.output, block.mlp.up, block.mlp.output))
    gate, act = None if block.mlp.gate is None else _linear(block.mlp.gate), block.mlp.act
    partner = np.roll(np.arange(width), width // 2)  # RoPE's other channel of each pair

    def step(x: Ids, position: int, rotation: Any) -> Ids:
        projected = qkv(before_attention(x)).reshape(-1, width)
        query_key = projected[: heads + key_heads]
        if qk_norm:
            query_key = query_key / np.sqrt((query_key * query_key).sum(1, keepdims=True) / width + 1e-6)
        if rotation:
            query_key = query_key * rotation[0] + query_key.take(partner, 1) * rotation[1]
        keys[:, position], values[:, position] = query_key[heads:], projected[heads + key_heads :]
        queries = query_key[:heads].reshape(key_heads, -1, width) * width**-0.5
        scores = queries @ keys[:, : position + 1].mT  # (key heads, queries for each, positions)
        weights = np.exp(scores - scores.max(2, keepdims=True))
        x = x + mix((weights @ values[:, : position + 1] / weights.sum(2, keepdims=True)).ravel())
        h = before_mlp(x)
        hidden = act(torch.from_numpy((gate or up)(h))).numpy()
        return x + down(hidden * up(h) if gate else hidden)

    return step


def vector_step(model: Any, keys: list[Any], values: list[Any], rotation: Any) -> Callable[[Ids, int], Ids]:
    """A function from the input of the first block, and its position, to the logits."""
    config, body = model.config, model.model
    blocks = [
        _block(block, config, k[0].numpy(), v[0].numpy()) for block, k, v in zip(body.layers, keys, values, strict=True)
    ]
    final, head = _norm(body.final_norm, config.norm_type == "layer"), _linear(model.lm_head)
    tables = [table[0].numpy() for table in rotation or ()]

    def step(x: Ids, position: int) -> Ids:
        turn = [table[position] for table in tables]
        for block in blocks:
            x = block(x, position, turn)
        return head(final(x))

    return step
