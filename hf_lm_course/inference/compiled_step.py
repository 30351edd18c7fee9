"""A quick route for decoding on a CPU: a plain Transformer's weights, handed to kernels/transformer.py."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import DynamicCache, PreTrainedModel

from ..common.arrays import Floats, Indices
from ..models.attention import QK_NORM_EPS
from ..models.causal import CausalConfig, CausalForCausalLM

if TYPE_CHECKING:
    from ..kernels.transformer import Affine

MOST_WEIGHTS = 30_000_000  # the kernel has one thread and a copy of the weights, so a larger model gains nothing


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().float().contiguous().numpy()


def _is_plain(weight: Tensor) -> bool:
    return type(weight) is nn.Parameter and weight.is_cpu and weight.dtype == torch.float32


def _stacked(modules: Sequence[nn.Module], axes: int) -> "Affine":
    """Like modules as one pair of arrays. `axes` is 2 for linear layers, and 1 for norms."""
    from ..kernels.transformer import Affine

    if not modules:
        return Affine(np.zeros((0,) * (1 + axes), np.float32), np.zeros((0, 0), np.float32))
    weight = np.stack([_array(module.get_parameter("weight")) for module in modules])
    if modules[0].bias is None:
        return Affine(weight, np.zeros(weight.shape[:2], np.float32))
    return Affine(weight, np.stack([_array(module.get_parameter("bias")) for module in modules]))


class CompiledStep:
    """Goes on with the one text in `cache`, up to `length` tokens."""

    @staticmethod
    def handles(model: PreTrainedModel) -> bool:
        if type(model) is not CausalForCausalLM or not model.allows_quick_steps():
            return False
        config = model.config
        plain_norms = config.norm_placement == "pre" and config.norm_type in ("rms", "layer")
        plain_layers = config.attention == "softmax" and config.mlp == "dense"
        plain_positions = not model.model.positions.biases_scores
        weights = list(model.parameters())
        plain_weights = all(map(_is_plain, weights))
        is_small = sum(weight.numel() for weight in weights) <= MOST_WEIGHTS
        return plain_norms and plain_layers and plain_positions and plain_weights and is_small

    def __init__(self, model: PreTrainedModel, cache: DynamicCache, length: int) -> None:
        from ..kernels import transformer as kernels

        self.kernels = kernels
        config = model.config
        backbone = model.model
        blocks = backbone.layers
        length = min(length, config.max_position_embeddings)

        positions = torch.arange(length)[None]
        added = backbone.positions(torch.zeros(1, length, config.hidden_size), positions)[0]
        if backbone.embed_types is not None:
            added = added + backbone.embed_types.weight[0]
        ones = torch.ones(length, config.head_dim)
        cos, signed_sin = backbone.positions.rotation(positions) or (ones, 0 * ones)
        room = (0, 0, 0, length - cache.get_seq_length())

        self.network = kernels.Network(
            embeddings=_array(backbone.embed_tokens.weight),
            position_embeddings=_array(added),
            cos=_array(cos.view(length, -1)),
            signed_sin=_array(signed_sin.view(length, -1)),
            embedding_norm=_stacked([backbone.embedding_norm] if config.embedding_norm else [], axes=1),
            attention_norm=_stacked([block.attention_norm for block in blocks], axes=1),
            qkv=_stacked([block.attention.qkv for block in blocks], axes=2),
            attention_output=_stacked([block.attention.output for block in blocks], axes=2),
            mlp_norm=_stacked([block.mlp_norm for block in blocks], axes=1),
            up=_stacked([block.mlp.up for block in blocks], axes=2),
            gate=_stacked([block.mlp.gate for block in blocks] if config.gated_mlp else [], axes=2),
            mlp_output=_stacked([block.mlp.output for block in blocks], axes=2),
            final_norm=_stacked([backbone.final_norm], axes=1),
            head=_stacked([model.lm_head], axes=2),
            keys=_array(F.pad(torch.cat([layer.keys for layer in cache.layers]), room)),
            values=_array(F.pad(torch.cat([layer.values for layer in cache.layers]), room)),
            heads=config.num_attention_heads,
            activation=kernels.ACTIVATIONS[config.hidden_act],
            norms_centre=config.norm_type == "layer",
            norm_eps=float(config.norm_eps),
            qk_norm=bool(config.qk_norm),
            qk_norm_eps=QK_NORM_EPS,
        )

    def __call__(self, token: int, position: int) -> Tensor:
        """The logits after this token."""
        return torch.from_numpy(self.kernels.next_logits(self.network, token, position))

    def sample(self, token: int, position: int, forbidden: Indices, temperature: float, dart: float) -> int | None:
        """The token after this one, or None if none can come."""
        chosen = self.kernels.next_token(self.network, token, position, forbidden, float(temperature), dart)
        return None if chosen == self.kernels.NO_TOKEN else chosen


@functools.cache
def load_kernels() -> None:
    """Read them from the disk or, the very first time, compile them. One token of a toy model does that."""
    config = CausalConfig(vocab_size=2, hidden_size=2, num_hidden_layers=1, num_attention_heads=1)
    with torch.random.fork_rng(devices=[]), torch.device("cpu"), torch.inference_mode():
        model = CausalForCausalLM(config).eval()
        cache = DynamicCache()
        model(torch.tensor([[0]]), cache=cache)
        step = CompiledStep(model, cache, length=2)
    step(0, 1)
    step.sample(0, 1, np.zeros(0, np.int64), temperature=1.0, dart=0.5)
