"""Parameters, memory and arithmetic, from a config alone. Nothing is allocated."""

from collections import Counter
from dataclasses import dataclass

import torch
from transformers import PreTrainedConfig, PreTrainedModel

from ..common.json_values import Json
from ..common.results import Result
from ..models.mlps import MixtureOfExperts
from .record import NeuralFamily

# A weight belongs to the first of these parts of which its name holds a mark.
PARTS = {
    "attention": ("attention.", "cross."),
    "mlp": ("mlp.",),
    "recurrence": ("cells.", "projection.", "bridge."),
    "positions": ("positions.",),
    "norms": ("norm.", "shift."),
    "embeddings": ("embed_",),
    "head": ("",),
}
SHOWN_ORDER = ("embeddings", "positions", "norms", "attention", "mlp", "recurrence", "head")
INNER_PARTS = ("attention", "mlp", "recurrence")  # the matrices that every token goes through
IDLE = "idle"  # counts the weights that a token does not meet, such as those of the experts not chosen
BYTES = 4  # of a number in float32


@dataclass
class Size(Result):
    parameters: int
    parts: dict[str, int]
    memory: dict[str, int]  # bytes, to train in float32: weights, gradients, optimizer, activations
    flops_per_token: dict[int, int]  # of a forward pass, by context length; training takes three times as many
    batch_size: int
    context: int
    name: str = ""
    note: str = ""
    active_parameters: int = 0  # fewer than `parameters` in a mixture of experts

    def records(self) -> list[Json]:
        return [{"part": part, "parameters": count} for part, count in self.parts.items()]


def _tally(model: PreTrainedModel) -> Counter[str]:
    counts: Counter[str] = Counter()
    for name, weight in model.named_parameters():
        part = next(part for part, marks in PARTS.items() if any(mark in name for mark in marks))
        counts[part] += weight.numel()
    for module in model.modules():
        if isinstance(module, MixtureOfExperts):
            counts[IDLE] += module.idle_parameters()
    return counts


def count_parameters(family: NeuralFamily, config: PreTrainedConfig, head: str | None = None) -> Counter[str]:
    """Build the model with shapes but no storage, with one layer and with two. The others repeat the second."""
    one_layer = dict.fromkeys(config.depth_fields, 1)

    def tally_with(depths: dict[str, int]) -> Counter[str]:
        shallow = type(config)(**config.to_dict() | depths)
        with torch.device("meta"):
            return _tally(family.build(shallow, head))

    shallowest = tally_with(one_layer)
    counts = shallowest.copy()
    for field in config.depth_fields:
        further_layers = getattr(config, field, 1) - 1
        for part, in_a_layer in (tally_with(one_layer | {field: 2}) - shallowest).items():
            counts[part] += further_layers * in_a_layer
    return counts


def size_of(
    family: NeuralFamily,
    config: PreTrainedConfig,
    batch_size: int,
    context: int,
    optimizer: str = "adamw",
    head: str | None = None,
) -> Size:
    counts = count_parameters(family, config, head)
    parts = {part: counts[part] for part in SHOWN_ORDER if counts[part]}
    total = sum(parts.values())
    inner = sum(counts[part] for part in INNER_PARTS)

    # Adam keeps two numbers for each weight. Muon keeps one, and handles the inner matrices.
    kept_by_optimizer = 2 * total - inner if optimizer == "muon" else 2 * total
    memory = {
        "weights": BYTES * total,
        "gradients": BYTES * total,
        "optimizer": BYTES * kept_by_optimizer,
        "activations": BYTES * batch_size * context * family.activations_per_token(config),
    }
    lengths = sorted({context, *(4**power for power in range(3, 9))})
    flops = {length: family.flops_per_token(config, inner - counts[IDLE], length) for length in lengths}
    return Size(total, parts, memory, flops, batch_size, context, active_parameters=total - counts[IDLE])
