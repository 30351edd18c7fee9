"""One forward pass of a causal Transformer, ours or a stock one, watched through hooks.

The hooks go on a twin of the model, so that whoever else is using it sees nothing of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..inference.capabilities import shape_of
from ..inference.language_model import LanguageModel
from .attention_weights import require_weights, twin_of
from .predictions import last_logits_only

Head = tuple[int, int]  # the layer and the head, from 1
Output = Tensor | tuple  # of a module: its vectors, perhaps followed by other things
# What each architecture calls the matrix that mixes the heads' outputs.
HEAD_MIXERS = (
    "attention.output.dense",  # BERT
    "attention.output",  # ours
    "attention.dense",  # GPT-NeoX
    "attn.c_proj",  # GPT-2
    "attn.out_proj",  # GPT-J
    "attn.attention.out_proj",  # GPT-Neo
    "self_attn.o_proj",  # Llama, and most since
    "self_attn.out_proj",  # OPT
    "self_attn.dense",  # Phi
)
MLP_ENDS = ("mlp", "fc2", "output.dense")  # the module whose output is the MLP's; the last two are OPT's and BERT's


class LayerParts(NamedTuple):
    block: nn.Module
    head_mixer: nn.Module
    mlp_end: nn.Module


@dataclass
class Recording:
    """All of it concerns the last token. `vectors` and `logits` start with the input of the first layer."""

    vectors: list[Tensor] = field(default_factory=list)  # each (width,)
    logits: list[Tensor] = field(default_factory=list)  # each (vocabulary,)
    attention: list[Tensor] = field(default_factory=list)  # each (heads, tokens)
    attention_outputs: list[Tensor] = field(default_factory=list)  # each (width,)
    mlp_outputs: list[Tensor] = field(default_factory=list)


def _parts(block: nn.Module) -> LayerParts | None:
    modules = dict(block.named_modules())
    mixers = [modules[name] for name in HEAD_MIXERS if name in modules]
    mlp_ends = [modules[name] for name in MLP_ENDS if name in modules]
    return LayerParts(block, mixers[0], mlp_ends[0]) if mixers and mlp_ends else None


def find_layers(model: PreTrainedModel) -> list[LayerParts]:
    """The model's one list of layers, each with attention and an MLP. It is empty for any other kind of model."""
    if not shape_of(model.config).heads:
        return []
    for module in model.modules():
        if isinstance(module, nn.ModuleList):
            layers = [parts for parts in map(_parts, module) if parts]
            if layers and len(layers) == len(module):
                return layers
    return []


def _vectors_of(output: Output) -> Tensor:
    return output[0] if isinstance(output, tuple) else output


def _keep_last_token(kept: list[Tensor], module: nn.Module, inputs: tuple, output: Output) -> None:
    vectors = _vectors_of(output)
    kept.append(vectors.reshape(-1, vectors.shape[-1])[-1].float().cpu())


def _silence(head: int, head_count: int, module: nn.Module, inputs: tuple) -> tuple[Tensor]:
    """The heads' outputs lie side by side, (batch, time, heads x head_dim), just before they are mixed."""
    by_head = inputs[0].unflatten(-1, (head_count, -1)).clone()
    by_head[..., head - 1, :] = 0
    return (by_head.flatten(-2),)


def _attach_lens(layers: list[LayerParts], states: list[Tensor]) -> None:
    """Gather what enters each layer and what leaves the last, and hand it all on as one batch.

    The model's own last norm and head then read every depth, whatever they are.
    """

    def keep_input(module: nn.Module, inputs: tuple) -> None:
        states.append(inputs[0].clone())

    def hand_on_all(module: nn.Module, inputs: tuple, output: Output) -> Output:
        states.append(_vectors_of(output))
        batch = torch.cat(states)  # (1 + layers, time, width)
        return (batch, *output[1:]) if isinstance(output, tuple) else batch

    for layer in layers:
        layer.block.register_forward_pre_hook(keep_input)
    layers[-1].block.register_forward_hook(hand_on_all)


def record_pass(loaded: LanguageModel, ids: list[int], heads_off: Sequence[Head]) -> Recording:
    twin = twin_of(loaded).eval()
    layers = find_layers(twin)
    recording = Recording()
    states: list[Tensor] = []
    _attach_lens(layers, states)
    for layer in layers:
        layer.head_mixer.register_forward_hook(partial(_keep_last_token, recording.attention_outputs))
        layer.mlp_end.register_forward_hook(partial(_keep_last_token, recording.mlp_outputs))
    head_count = twin.config.get_text_config().num_attention_heads
    for depth, head in heads_off:
        layers[depth - 1].head_mixer.register_forward_pre_hook(partial(_silence, head, head_count))

    with torch.inference_mode():
        input_ids = torch.tensor([ids], device=twin.device)
        output = twin(input_ids=input_ids, use_cache=False, output_attentions=True, **last_logits_only(twin))
    require_weights(loaded, output.attentions)
    recording.vectors = [state[0, -1].float().cpu() for state in states]
    recording.logits = list(output.logits[:, -1].float().cpu())
    recording.attention = [weights[0, :, -1].float().cpu() for weights in output.attentions]
    return recording
