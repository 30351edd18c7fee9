"""Attention (Vaswani et al. 2017): each token takes a weighted mean of what the tokens of its text have to offer.

A token's vector gives a query (what it looks for), a key (what it can be found by) and a value (what it offers):

    attention(Q, K, V) = softmax(Q K^T / sqrt(d)) V

Nothing in this formula depends on the order of the tokens, so two ways to bring positions in follow it.
Everything here is for one text, whose vectors are the rows of a (time, width) matrix.
"""

import math

import torch
from torch import Tensor, nn


def causal_mask(length: int) -> Tensor:
    """mask[i, j] says whether token i may look at token j: at itself and at the past, as in GPT.

    >>> causal_mask(3).int().tolist()
    [[1, 0, 0], [1, 1, 0], [1, 1, 1]]
    """
    positions = torch.arange(length)
    return positions[None, :] <= positions[:, None]


def full_mask(length: int) -> Tensor:
    """Every token may look at every token, as in BERT."""
    return torch.ones(length, length, dtype=torch.bool)


def attention_weights(queries: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
    """How much each token looks at each other one: (time, time), with rows that sum to 1."""
    width = queries.shape[-1]
    scores = queries @ keys.mT / math.sqrt(width)  # undivided, the scores would grow with the width
    scores = scores.masked_fill(~mask, -math.inf)  # the softmax turns these into 0
    return scores.softmax(dim=-1)


def attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    return attention_weights(queries, keys, mask) @ values


def position_angles(length: int, width: int, base: float = 10_000.0) -> Tensor:
    """k / base^(2i / width), for position k and pair of channels i: (time, width / 2).

    Like the hands of a clock, the first pairs turn quickly and the last ones slowly.
    """
    positions = torch.arange(length)
    speeds = base ** (-torch.arange(0, width, 2) / width)
    return positions[:, None] * speeds[None, :]


def sinusoidal_positions(length: int, width: int) -> Tensor:
    """A vector for each position, to be added to the embedding of the token there: (time, width)."""
    angles = position_angles(length, width)
    table = torch.zeros(length, width)
    table[:, 0::2] = angles.sin()
    table[:, 1::2] = angles.cos()
    return table


def rope(x: Tensor) -> Tensor:
    """Rotary positions (Su et al. 2021): see each pair of channels as a point (a, b), and turn it by its angle.

    When a query and a key are both turned, their product depends on their distance, and not on where they are.
    """
    length, width = x.shape
    angles = position_angles(length, width)
    a, b = x.chunk(2, dim=-1)  # channel i is paired with channel i + width / 2
    turned_a = a * angles.cos() - b * angles.sin()
    turned_b = a * angles.sin() + b * angles.cos()
    return torch.cat([turned_a, turned_b], dim=-1)


class MultiHeadAttention(nn.Module):
    """Several attentions side by side, each on its own share of the channels, so that each can look elsewhere."""

    def __init__(self, width: int, heads: int, rotary: bool = False) -> None:
        super().__init__()
        self.heads = heads
        self.rotary = rotary
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.output = nn.Linear(width, width, bias=False)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        all_queries = self.query(x).chunk(self.heads, dim=-1)  # for each head, (time, width / heads)
        all_keys = self.key(x).chunk(self.heads, dim=-1)
        all_values = self.value(x).chunk(self.heads, dim=-1)
        results = []
        for queries, keys, values in zip(all_queries, all_keys, all_values, strict=True):
            if self.rotary:
                queries = rope(queries)
                keys = rope(keys)
            results.append(attention(queries, keys, values, mask))
        return self.output(torch.cat(results, dim=-1))
