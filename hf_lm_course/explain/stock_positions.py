"""The position encodings of other people's Transformers, read from their own weights."""

import torch
from torch import Tensor, nn

from ..inference.language_model import LanguageModel, first_position

LEARNED_TABLES = ("wpe", "position_embeddings", "embed_positions")  # as GPT-2, BERT and OPT name theirs


def learned_rows(loaded: LanguageModel, length: int) -> Tensor | None:
    """(positions, width), if the model has such a table."""
    for name, module in loaded.model.named_modules():
        if isinstance(module, nn.Embedding) and name.rpartition(".")[2] in LEARNED_TABLES:
            first = getattr(module, "offset", first_position(loaded.model))  # some keep their first rows for padding
            return module.weight[first : first + length].detach()
    return None


def rope_frequencies(loaded: LanguageModel) -> Tensor | None:
    """How far each pair of channels turns from one position to the next, in radians."""
    for module in loaded.model.modules():
        if hasattr(module, "inv_freq"):
            return module.inv_freq.float().cpu()
    return None


def relative_biases(loaded: LanguageModel, length: int) -> Tensor | None:
    """T5's: what each head of the encoder adds to its score for a token that far back. (distances, heads)."""
    for module in loaded.model.modules():
        if getattr(module, "has_relative_attention_bias", False):
            with torch.inference_mode():
                biases = module.compute_bias(length, 1)  # every query, and the first key: (1, heads, queries, 1)
            return biases[0, :, :, 0].T
    return None
