"""A quick route for decoding on a CPU: a plain Transformer's weights, handed to kernels/transformer.py."""

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import PreTrainedConfig, PreTrainedModel

from ..common.arrays import Floats, Indices
from ..models.attention import QK_NORM_EPS
from ..models.causal import CausalForCausalLM
from ..models.extras import HASH_MODULUS, HASH_MULTIPLIER, NgramEmbeddings, TokenShift, ValueEmbeddings
from ..models.norms import Norm
from ..models.seq2seq import Seq2SeqForConditionalGeneration

if TYPE_CHECKING:
    from ..kernels.products import Linears
    from ..kernels.transformer import Extras, Network, Norms

MOST_WEIGHTS = 30_000_000  # in its products. The kernel needs a copy of them, and gives a text only one thread
loading_kernels = threading.Lock()  # the first time takes many seconds, in which other threads go the plain way


def _decoder_of(model: PreTrainedModel) -> Any:
    """A Stack, whose parts mypy cannot follow through torch's modules."""
    return model.model.decoder if model.config.is_encoder_decoder else model.model


def _is_plain(weight: Tensor) -> bool:
    return type(weight) is nn.Parameter and weight.is_cpu and weight.dtype == torch.float32


def can_compile(model: PreTrainedModel) -> bool:
    if type(model) not in (CausalForCausalLM, Seq2SeqForConditionalGeneration) or model.training:
        return False
    if loading_kernels.locked():
        return False
    config = model.config
    plain_norms = config.norm_placement == "pre" and config.norm_type in ("rms", "layer")
    plain_layers = config.attention == "softmax" and config.mlp == "dense"
    plain_positions = not _decoder_of(model).positions.biases_scores
    plain_weights = all(map(_is_plain, model.parameters()))
    is_small = sum(part.weight.numel() for part in model.modules() if isinstance(part, nn.Linear)) <= MOST_WEIGHTS
    return plain_norms and plain_layers and plain_positions and plain_weights and is_small and model.is_as_built()


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().float().contiguous().numpy()


def _stacked(tensors: Sequence[Tensor], axes: int) -> Floats:
    """`axes` is that of the result, which must be known even if there is nothing to stack."""
    return _array(torch.stack(list(tensors))) if tensors else np.zeros((0,) * axes, np.float32)


def _bias_of(module: Any) -> Tensor:
    return torch.zeros(len(module.weight)) if module.bias is None else module.bias


def _linears(modules: Sequence[nn.Linear]) -> "Linears":
    from ..kernels.products import LANES, PADDING, Linears

    def padded(tensor: Tensor) -> Tensor:
        missing = -len(tensor) % PADDING
        return F.pad(tensor, (0, 0) * (tensor.ndim - 1) + (0, missing)) if missing else tensor

    panels = [padded(module.weight).unflatten(0, (-1, LANES)).mT for module in modules]
    return Linears(_stacked(panels, 4), _stacked([padded(_bias_of(module)) for module in modules], 2))


def _norms(modules: Sequence[Norm], config: PreTrainedConfig, scale: float = 1.0) -> "Norms":
    from ..kernels.transformer import Norms

    weight = _stacked([scale * module.weight for module in modules], 2)
    bias = _stacked([scale * _bias_of(module) for module in modules], 2)
    return Norms(weight, bias, config.norm_type == "layer", float(config.norm_eps))


def _extras(decoder: Any) -> "Extras":
    from ..kernels.transformer import Extras

    ngrams = decoder.embed_ngrams
    has_ngrams = isinstance(ngrams, NgramEmbeddings)
    shifts = [shift for block in decoder.layers for shift in (block.attention_shift, block.mlp_shift)]
    values = [block.embed_values for block in decoder.layers]
    return Extras(
        ngram_table=_array(ngrams.table.weight) if has_ngrams else _stacked([], 2),
        ngram_order=ngrams.order if has_ngrams else 1,
        hash_multiplier=HASH_MULTIPLIER,
        hash_modulus=HASH_MODULUS,
        value_tables=_stacked([each.table.weight for each in values if isinstance(each, ValueEmbeddings)], 3),
        shifts=_stacked([each.weight for each in shifts if isinstance(each, TokenShift)], 2),
    )


@torch.no_grad()
def _network(model: PreTrainedModel, length: int) -> "Network":
    from ..kernels.functions import ACTIVATIONS
    from ..kernels.transformer import Network

    config = model.config
    decoder = _decoder_of(model)
    blocks = decoder.layers
    crossing = blocks if config.is_encoder_decoder else []

    positions = torch.arange(length)[None]
    added = decoder.positions(torch.zeros(1, length, config.hidden_size), positions)[0]
    if decoder.embed_types is not None:
        added = added + decoder.embed_types.weight[0]
    ones = torch.ones(length, config.head_dim)
    cos, signed_sin = decoder.positions.rotation(positions) or (ones, 0 * ones)

    return Network(
        embeddings=_array(model.model.embed_tokens.weight),
        embedding_scale=float(getattr(config, "embedding_scale", 1)),
        position_embeddings=_array(added),
        cos=_array(cos.view(length, -1)),
        signed_sin=_array(signed_sin.view(length, -1)),
        embedding_norm=_norms([decoder.embedding_norm] if config.embedding_norm else [], config),
        attention_norm=_norms([block.attention_norm for block in blocks], config),
        qkv=_linears([block.attention.qkv for block in blocks]),
        attention_output=_linears([block.attention.output for block in blocks]),
        cross_norm=_norms([block.cross_norm for block in crossing], config),
        cross_query=_linears([block.cross.query for block in crossing]),
        cross_output=_linears([block.cross.output for block in crossing]),
        mlp_norm=_norms([block.mlp_norm for block in blocks], config),
        up=_linears([block.mlp.up for block in blocks]),
        gate=_linears([block.mlp.gate for block in blocks] if config.gated_mlp else []),
        mlp_output=_linears([block.mlp.output for block in blocks]),
        final_norm=_norms([decoder.final_norm], config, scale=getattr(config, "logit_scale", 1)),
        head=_linears([model.lm_head]),
        extras=_extras(decoder),
        heads=config.num_attention_heads,
        activation=ACTIVATIONS[config.hidden_act],
        qk_norm=bool(config.qk_norm),
        qk_norm_eps=QK_NORM_EPS,
    )


class CompiledModel:
    """The weights as they are now, for texts of up to `length` tokens. Threads may share it."""

    def __init__(self, model: PreTrainedModel, length: int) -> None:
        self.config = model.config
        self.length = min(length, model.config.max_position_embeddings)
        self.network = _network(model, self.length)


class CompiledTexts:
    """Texts that grow side by side, and that will read `entries` tokens at most, all together.

    For an encoder-decoder, `source` holds the encoder's keys and values: (layers, texts, time, 2, key heads, head_dim).
    """

    def __init__(
        self, model: CompiledModel, entries: int, source: Floats | None = None, source_lengths: Indices | None = None
    ) -> None:
        from ..kernels import transformer as kernels

        self.kernels = kernels
        self.model = model
        config = model.config
        layers = len(model.network.qkv.panels)
        entry = (2, config.num_key_value_heads, config.head_dim)
        self.memory = kernels.Memory(
            tokens=np.empty(entries, np.int64),
            keys_and_values=np.empty((layers, entries, *entry), np.float32),
            unshifted=np.empty((len(model.network.extras.shifts), entries, config.hidden_size), np.float32),
            source=_stacked([], 5) if source is None else source.reshape(layers, -1, *entry),
        )
        self.used = 0
        self.source_spans = np.zeros((0, 2), np.int64)
        if source is not None:
            starts = source.shape[2] * np.arange(source.shape[1])
            self.source_spans = np.stack([starts, starts + source_lengths], axis=1)

    def start(self, prompts: Sequence[Sequence[int]]) -> Floats:
        """The logits after each prompt: (texts, vocabulary and padding)."""
        self.lengths = np.array([len(prompt) for prompt in prompts], np.int64)
        self.paths = np.empty((len(prompts), self.model.length), np.int64)
        self.texts = np.arange(len(prompts))
        positions = np.concatenate([np.arange(length) for length in self.lengths])
        tokens = np.concatenate(prompts, dtype=np.int64)
        return self._read(tokens, self.texts.repeat(self.lengths), positions, wanted=self.lengths.cumsum() - 1)

    def advance(self, tokens: Indices) -> Floats:
        """The logits after one more token for each text."""
        positions = self.lengths
        self.lengths = positions + 1
        return self._read(tokens, self.texts, positions, wanted=self.texts)

    def keep(self, texts: Indices) -> None:
        """A text that is named several times is copied."""
        self.paths = self.paths[texts]
        self.lengths = self.lengths[texts]
        self.texts = np.arange(len(texts))
        if len(self.source_spans):
            self.source_spans = self.source_spans[texts]

    def _read(self, tokens: Indices, texts: Indices, positions: Indices, wanted: Indices) -> Floats:
        batch = self.kernels.Batch(tokens, texts, positions, self.used, self.paths, self.source_spans)
        self.used += len(tokens)
        if self.used > len(self.memory.tokens) or max(positions.tolist()) >= self.model.length:
            raise IndexError("these texts have outgrown their memory")  # the kernel itself checks no index
        return self.kernels.next_logits(self.model.network, self.memory, batch, wanted)
