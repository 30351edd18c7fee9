"""A causal Transformer as one GGUF file, which llama.cpp runs: settings, tokenizer, chat template and weights."""

from dataclasses import dataclass
from pathlib import Path

import gguf
from torch import Tensor
from transformers import PreTrainedConfig

from ..common.errors import UserError
from ..common.locations import public_name
from ..common.notes import warn
from ..inference.language_model import LanguageModel
from ..inference.pair_ids import reads_sources
from ..language import Message
from .architectures import ARCHITECTURES
from .architectures.architecture import Weights, differences
from .gguf_vocabulary import Entry, add_tokenizer, vocabulary
from .pretrained import to_stock

ALMOST_MINUS_INFINITY = -200.0  # its softplus is 0 in float32
SOFTPLUS_OF_THIS_IS_1 = 0.541324854612918  # log(e - 1)


@dataclass
class Graph:
    """How llama.cpp computes a stock architecture. Unlike transformers, it fixes the activation of each."""

    hidden_act: str
    turns_neighbours: bool = False  # whether its RoPE pairs channel 2i with 2i + 1, where ours pairs i with i + d/2
    has_xielu: bool = False


GRAPHS = {
    "llama": Graph("silu", turns_neighbours=True),
    "arcee": Graph("relu2", turns_neighbours=True),
    "qwen3": Graph("silu"),
    "apertus": Graph("relu2", has_xielu=True),
}


def _cannot_hold(name: str, config: PreTrainedConfig) -> list[str]:
    required = {"hidden_act": GRAPHS[name].hidden_act, "bias": False}
    return list(dict.fromkeys(ARCHITECTURES[name].cannot_hold(config) + differences(config, required)))


def _choose_graph(loaded: LanguageModel) -> str:
    config = loaded.model.config
    graphs = [name for name in GRAPHS if isinstance(config, ARCHITECTURES[name].our_config)]
    if not (graphs and loaded.is_causal):
        hint = "" if loaded.is_ours else Message(" llama.cpp's convert_hf_to_gguf.py takes stock models.")
        raise UserError(
            "gguf takes one of our causal Transformers with its language-model head, and {model} is not.{hint}",
            model=loaded.name,
            hint=hint,
        )
    nearest = min(graphs, key=lambda name: len(_cannot_hold(name, config)))
    if found := _cannot_hold(nearest, config):
        raise UserError(
            "gguf cannot express {found}. A model with a preset's own settings exports.", found=", ".join(found)
        )
    return nearest


def _add_shape(writer: gguf.GGUFWriter, config: PreTrainedConfig) -> None:
    writer.add_context_length(config.context)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_theta)


def _add_squared_relu(writer: gguf.GGUFWriter, layers: int) -> None:
    """Apertus's activation is xIELU: a x^2 + b x above 0, and c (exp(x) - 1 - x) + b x below.

    With a = 1 and b = c = 0, that is relu(x)^2. The file holds a and c as they are before a softplus.
    """
    writer.add_xielu_alpha_p([SOFTPLUS_OF_THIS_IS_1] * layers)
    writer.add_xielu_alpha_n([ALMOST_MINUS_INFINITY] * layers)
    writer.add_xielu_beta([0.0] * layers)
    writer.add_xielu_eps([0.0] * layers)


def _with_partners_adjacent(projection: Tensor, head_dim: int) -> Tensor:
    """In each head, rows 0, 1, ..., d/2, d/2 + 1, ... take the order 0, d/2, 1, d/2 + 1, ..."""
    halves = projection.unflatten(0, (-1, 2, head_dim // 2))  # (heads, 2, d/2, width)
    return halves.transpose(1, 2).flatten(0, 2)


def _fit_to_vocabulary(weights: Weights, entries: list[Entry], pad: int) -> None:
    """A second spelling is read as the token that it stands for. It is as unlikely to be written as padding is."""
    read_as = [entry.stands_for for entry in entries]
    written_as = [token if token == place else pad for place, token in enumerate(read_as)]
    weights["model.embed_tokens.weight"] = weights["model.embed_tokens.weight"][read_as]
    weights["lm_head.weight"] = weights["lm_head.weight"][written_as]


def write_gguf(loaded: LanguageModel, path: Path) -> None:
    """The weights stay in float32. llama-quantize makes them smaller."""
    name = _choose_graph(loaded)
    graph = GRAPHS[name]
    config = loaded.model.config
    entries = vocabulary(loaded)
    weights = to_stock(loaded, name).model.state_dict()
    _fit_to_vocabulary(weights, entries, loaded.tokenizer.pad_token_id)

    writer = gguf.GGUFWriter(path, name)
    writer.add_name(public_name(loaded.name))
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    _add_shape(writer, config)
    if graph.has_xielu:
        _add_squared_relu(writer, config.num_hidden_layers)
    add_tokenizer(writer, loaded.tokenizer, entries)
    gguf_names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[name.upper()], config.num_hidden_layers)
    for stock_name, weight in weights.items():
        if graph.turns_neighbours and stock_name.endswith(("q_proj.weight", "k_proj.weight")):
            weight = _with_partners_adjacent(weight, config.head_dim)
        writer.add_tensor(gguf_names[stock_name.removesuffix(".weight")] + ".weight", weight.float().numpy())

    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()
    if reads_sources(loaded):  # llama.cpp opens a prompt with BOS, and closes it with nothing
        closing = loaded.tokenizer.eos_token
        warn(
            'To prompt this model in llama.cpp, close its source with EOS: --prompt "SOURCE{closing}".', closing=closing
        )
