"""Getting the weights of attention out of any model."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.results import Result
from ..inference.language_model import LanguageModel, evaluating

MOST_WEIGHTS = 50_000_000  # layers x heads x tokens x tokens. As Python's floats, they take 1.6 GB


def require_head(layer: int, head: int, layers: int, heads: int) -> None:
    if not (1 <= layer <= layers and 1 <= head <= heads):
        raise UserError(
            "This model has {layers} {layers:layer|layers} of {heads} {heads:head|heads}, counted from 1.",
            layers=layers,
            heads=heads,
        )


@dataclass
class Attention(Result):
    tokens: list[str]
    weights: list[list[list[list[float]]]]  # [layer][head][the token that looks][the token looked at]

    @property
    def looked_at(self) -> list[str]:
        return self.tokens

    def select(self, layer: int | None, head: int | None) -> list[list[float]]:
        """The weights of one head. Both count from 1, which is the default."""
        layer = 1 if layer is None else layer
        head = 1 if head is None else head
        require_head(layer, head, len(self.weights), len(self.weights[0]))
        return self.weights[layer - 1][head - 1]

    def records(self) -> list[Json]:
        """A row for each weight."""
        rows = []
        for (layer, head, query, key), weight in np.ndenumerate(self.weights):
            places = {"layer": layer + 1, "head": head + 1, "position": query, "looked_at_position": key}
            tokens = {"token": self.tokens[query], "looked_at": self.looked_at[key]}
            rows.append(places | tokens | {"weight": float(weight)})
        return rows


def _hides_its_weights(loaded: LanguageModel) -> bool:
    """The fused kernels of transformers never build the weights.

    Our models write the formula out when asked, and a function that the user registered is another computation.
    """
    function = ALL_ATTENTION_FUNCTIONS.get(loaded.model.config._attn_implementation)
    return not loaded.is_ours and getattr(function, "__module__", "").startswith("transformers.")


def twin_of(loaded: LanguageModel) -> PreTrainedModel:
    """The same weights, shared, in modules of its own, to alter at will. Other threads may be using the model itself.

    It builds the weights of its attention when it is asked for them.
    """
    model = loaded.model
    shared = {id(tensor): tensor for tensor in (*model.parameters(), *model.buffers())}
    twin = copy.deepcopy(model, shared)
    if _hides_its_weights(loaded):
        for part in twin.modules():  # T5's two sides each have a config of their own
            if isinstance(part, PreTrainedModel):
                part.set_attn_implementation("eager")
    return twin


def require_few_weights(loaded: LanguageModel, queries: int, keys: int) -> None:
    if loaded.shape.layers * (loaded.shape.heads or 1) * queries * keys > MOST_WEIGHTS:
        raise UserError(
            "These {queries:,} tokens make over {most_weights:,} attention weights. Shorten the text.",
            queries=queries,
            most_weights=MOST_WEIGHTS,
        )


def require_weights(loaded: LanguageModel, layers: Sequence[Tensor | None] | None) -> None:
    if not layers or any(weights is None for weights in layers):
        raise UserError(
            "The attention function of {model} returns no weights. Make it return (output, weights).", model=loaded.name
        )


def attention_weights(loaded: LanguageModel, inputs: dict[str, Tensor], field: str) -> list[Tensor]:
    """For each layer, (heads, queries, keys). `field` names them in the model's output."""
    network = twin_of(loaded) if _hides_its_weights(loaded) else loaded.model
    inputs = {name: ids.to(network.device) for name, ids in inputs.items()}
    with evaluating(network), torch.inference_mode():
        layers = getattr(network(**inputs, output_attentions=True), field)
    require_weights(loaded, layers)
    return [weights[0] for weights in layers]
