"""Three additions that make a causal Transformer learn sooner, for almost no arithmetic. No stock model has them.

An n-gram model wins a short race because it remembers at once. Here, so do tables in which a token reads one row.
Each addition starts at zero, and so changes nothing until it has learnt something. All take x and the tokens' Layout.
They read earlier tokens in a way that the stock cache of keys and values does not keep, so `forward` does without it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedConfig
from transformers import initialization as init

from .norms import Layout

HASH_MODULUS = 2**31 - 1  # a prime, small enough for every product to fit in 64 bits
HASH_MULTIPLIER = 1_583_458_089


class RowTable(nn.Embedding):
    """An embedding of which a batch reads few rows. Training updates only those."""

    def reset_parameters(self) -> None:
        init.zeros_(self.weight)


def one_token_earlier(x: Tensor, layout: Layout) -> Tensor:
    """Of x, (batch, time, width). It is zero at the start of a text."""
    after_a_zero = F.pad(x, (0, 0, 1, 0))  # token t is now at t + 1
    if layout.real is None:
        return after_a_zero[:, :-1]
    places = torch.arange(1, x.shape[1] + 1, device=x.device)
    latest_real = (places * layout.real).cummax(1).values  # (batch, time), passing over any padding
    return after_a_zero.take_along_dim(F.pad(latest_real[:, :-1], (1, 0))[..., None], dim=1)


def tokens_of(layout: Layout) -> Tensor:
    if layout.tokens is None:
        raise ValueError("this model looks its tokens up in several tables, so it needs input_ids, not inputs_embeds")
    return layout.tokens


class Nothing(nn.Module):
    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        return x


class NgramEmbeddings(nn.Module):
    """x + E[hash(the last 2 tokens)] + E[hash(the last 3)] + ... Huang et al. 2025, "Over-Tokenized Transformer".

    There are far more n-grams than rows, so several share each one.
    """

    cacheable = False

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.order: int = config.ngram_order
        self.table = RowTable(config.ngram_rows, config.hidden_size)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        earlier = tokens_of(layout)[..., None].long() + 1  # so that 0 stands for no token
        digest = earlier * HASH_MULTIPLIER % HASH_MODULUS
        for _ in range(self.order - 1):
            earlier = one_token_earlier(earlier, layout)
            digest = (digest + earlier) * HASH_MULTIPLIER % HASH_MODULUS
            x = x + self.table(digest[..., 0] % self.table.num_embeddings)
        return x


class ValueEmbeddings(nn.Module):
    """values + E[token], with a table for each layer. From modded-nanogpt, after Zhou et al. 2024's value residuals."""

    cacheable = False

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.table = RowTable(config.vocab_size, config.num_key_value_heads * config.head_dim)

    def forward(self, values: Tensor, layout: Layout) -> Tensor:
        """The values are (batch, heads, time, head_dim)."""
        rows = self.table(tokens_of(layout)).unflatten(-1, (-1, values.shape[-1]))
        return values + rows.transpose(1, 2).to(values.dtype)


class TokenShift(nn.Module):
    """x_t + w * x_(t-1), so that no head is spent on looking one token back. Peng et al. 2023, RWKV."""

    cacheable = False

    def __init__(self, config: PreTrainedConfig) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(config.hidden_size))

    def reset_parameters(self) -> None:
        init.zeros_(self.weight)

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        return torch.addcmul(x, one_token_earlier(x, layout), self.weight)


# By the setting that turns each on.
EXTRAS = {"ngram_embeddings": NgramEmbeddings, "value_embeddings": ValueEmbeddings, "token_shift": TokenShift}


def build_extra(setting: str, config: PreTrainedConfig) -> nn.Module:
    extra = EXTRAS[setting] if getattr(config, setting, False) else Nothing
    return extra(config)
