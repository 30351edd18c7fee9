"""What a model remembers from one call to the next, where that is not a Transformer's keys and values."""

import torch
from torch import Tensor


class RecurrentState:
    """An RNN's cache: h, and c for an LSTM, stacked as (1 or 2, layers, batch, hidden_size). It never grows."""

    is_compileable = False
    is_croppable = False

    def __init__(self, values: Tensor, length: int = 0) -> None:
        self.values = values
        self.length = length

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.length

    def reorder_cache(self, beams: Tensor) -> None:
        self.values = self.values.index_select(2, beams.to(self.values.device))

    def crop(self, length: int) -> None:
        raise ValueError("an RNN cannot take back the tokens that it has read, so it cannot do assisted generation")


class History:
    """The cache of a model that can reuse none of its work: the inputs so far, (batch, time, ...), to read again."""

    is_compileable = False
    is_croppable = True

    def __init__(self, inputs: Tensor) -> None:
        self.inputs = inputs
        self.tokens: Tensor | None = None  # the ids of inputs that are embeddings, if all were given

    def extend(self, new: Tensor, tokens: Tensor | None = None) -> Tensor:
        if tokens is None or self.get_seq_length() == 0:
            self.tokens = tokens
        elif self.tokens is not None:
            self.tokens = torch.cat([self.tokens, tokens], dim=1)
        self.inputs = torch.cat([self.inputs, new], dim=1)
        return self.inputs

    def get_seq_length(self, layer_idx: int = 0) -> int:
        return self.inputs.shape[1]

    def reorder_cache(self, beams: Tensor) -> None:
        self.inputs = self.inputs.index_select(0, beams.to(self.inputs.device))
        if self.tokens is not None:
            self.tokens = self.tokens.index_select(0, beams.to(self.tokens.device))

    def crop(self, length: int) -> None:
        """A negative length drops that many of the latest inputs, and 0 drops none, as in transformers."""
        self.inputs = self.inputs[:, : length or None]
        if self.tokens is not None:
            self.tokens = self.tokens[:, : length or None]
