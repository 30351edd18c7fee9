"""Recurrent cells. Each makes a new state h' out of the old one, h, and a token's vector x.

    Elman  h' = tanh(W x + U h)
    GRU    r, z = sigmoid(W x + U h);  n = tanh(W x + r * U h);  h' = (1 - z) * n + z * h
    LSTM   i, f, o = sigmoid(W x + U h);  c' = f * c + i * tanh(W x + U h);  h' = o * tanh(c')

Each gate has its own W, U and biases. PyTorch's fused kernels compute them, for all layers and a whole row at once:
x is (batch, time, width), and the state is (state_parts, layers, batch, hidden_size).
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedConfig

from .parts import Part, Table, UsersPart


def _shape(config: PreTrainedConfig, input_size: int) -> dict[str, object]:
    return {
        "input_size": input_size,
        "hidden_size": config.hidden_size,
        "num_layers": config.num_hidden_layers,
        "dropout": config.dropout if config.num_hidden_layers > 1 else 0.0,  # it goes between the layers
        "batch_first": True,
    }


class Elman(nn.RNN):
    """Elman 1990."""

    gates = 1
    state_parts = 1

    def __init__(self, config: PreTrainedConfig, input_size: int) -> None:
        super().__init__(**_shape(config, input_size))  # type: ignore[call-overload]

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        y, h = super().forward(x, state[0].contiguous())
        return y, h[None]


class GRU(nn.GRU):
    """Cho et al. 2014."""

    gates = 3
    state_parts = 1

    def __init__(self, config: PreTrainedConfig, input_size: int) -> None:
        super().__init__(**_shape(config, input_size))  # type: ignore[call-overload]

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        y, h = super().forward(x, state[0].contiguous())
        return y, h[None]


class LSTM(nn.LSTM):
    """Hochreiter and Schmidhuber 1997."""

    gates = 4
    state_parts = 2

    def __init__(self, config: PreTrainedConfig, input_size: int) -> None:
        super().__init__(**_shape(config, input_size))  # type: ignore[call-overload]

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        y, (h, c) = super().forward(x, (state[0].contiguous(), state[1].contiguous()))
        return y, torch.stack([h, c])


class UsersCell(UsersPart):
    """A user's cell is shaped as torch.nn.GRUCell is: built from two sizes, it takes one step, h' = cell(x, h).

    One that sets `state_parts = 2` takes and returns a pair (h, c), as torch.nn.LSTMCell does.
    """

    def __init__(self, part: Part, input_size: int, hidden_size: int) -> None:
        super().__init__(part, input_size, hidden_size)
        self.state_parts: int = getattr(self.part, "state_parts", 1)

    def step(self, x: Tensor, state: Tensor) -> Tensor:
        if self.state_parts == 1:
            return self.part(x, state[0])[None]
        return torch.stack(self.part(x, state.unbind()))

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        outputs = []
        for token in x.unbind(1):
            state = self.step(token, state)
            outputs.append(state[0])
        return torch.stack(outputs, dim=1), state


class UsersCells(nn.Module):
    """Layers of a user's cell, each reading the outputs of the one below."""

    def __init__(self, part: Part, config: PreTrainedConfig, input_size: int) -> None:
        super().__init__()
        input_sizes = [input_size] + [config.hidden_size] * (config.num_hidden_layers - 1)
        layers = [UsersCell(part, size, config.hidden_size) for size in input_sizes]
        self.layers = nn.ModuleList(layers)
        self.state_parts = layers[0].state_parts
        self.num_layers = len(layers)
        self.hidden_size: int = config.hidden_size
        self.dropout: float = config.dropout

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        states = []
        for index, layer in enumerate(self.layers):
            if index > 0:
                x = F.dropout(x, self.dropout, self.training)
            x, after = layer(x, state[:, index])
            states.append(after)
        return x, torch.stack(states, dim=1)


CELLS = Table(kind="cell", setting="cell", parts={"elman": Elman, "gru": GRU, "lstm": LSTM}, adapter=UsersCells)
Cells = Elman | GRU | LSTM | UsersCells


def zero_state(cells: Cells, x: Tensor) -> Tensor:
    """The state before the first token, for each row of x."""
    return x.new_zeros(cells.state_parts, cells.num_layers, len(x), cells.hidden_size)


def run_over_padding(cells: Cells, x: Tensor, state: Tensor, attention_mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """Run the stretches in which no text starts or ends, and freeze the state of the texts that are padding."""
    if attention_mask is None:
        return cells(x, state)
    real = attention_mask[:, -x.shape[1] :].bool()
    some_text_changes = (real[:, 1:] != real[:, :-1]).any(0)
    cuts = some_text_changes.nonzero().flatten().cpu() + 1
    outputs = []
    for stretch, is_real in zip(x.tensor_split(cuts, 1), real.tensor_split(cuts, 1), strict=True):
        y, after = cells(stretch, state)
        state = torch.where(is_real[:, :1], after, state)
        outputs.append(y)
    return torch.cat(outputs, 1), state


def run_in_order(cells: Cells, x: Tensor, state: Tensor, order: Tensor) -> Tensor:
    """Run over the places of each row in this order, (batch, time), and put each output back in its place."""
    outputs, _ = cells(x.take_along_dim(order[..., None], dim=1), state)
    return outputs.take_along_dim(order.argsort(1)[..., None], dim=1)


def reading_order(x: Tensor, attention_mask: Tensor | None, backwards: bool = False) -> Tensor:
    """An order in which padding comes last, so that it changes no real token's state."""
    batch, length, _ = x.shape
    places = torch.arange(length, device=x.device).expand(batch, length)
    delay = 0 if attention_mask is None else torch.where(attention_mask.bool(), 0, length)
    return (delay - places if backwards else delay + places).argsort(1)
