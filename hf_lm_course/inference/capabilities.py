"""The one place that asks a model what it is. Ours answer for themselves, and a stock model is read by its fields."""

from dataclasses import dataclass

from torch import nn
from transformers import PreTrainedConfig

from ..models.capabilities import Capabilities


def capabilities_of(config: PreTrainedConfig) -> Capabilities:
    if hasattr(config, "capabilities"):  # not isinstance, as a saved model brings its own copy of our classes
        return config.capabilities()
    return Capabilities(aligns=config.is_encoder_decoder)


@dataclass(frozen=True)
class Shape:
    """What a model lacks is 0, or None."""

    layers: int
    width: int
    heads: int  # of self-attention, which makes it a Transformer
    positions: int | None


def shape_of(config: PreTrainedConfig) -> Shape:
    """Our configs use the names that transformers does."""
    config = config.get_text_config()
    return Shape(
        layers=getattr(config, "num_hidden_layers", 0),
        width=getattr(config, "hidden_size", 0),
        heads=getattr(config, "num_attention_heads", None) or 0,
        positions=getattr(config, "max_position_embeddings", None),
    )


@dataclass(frozen=True)
class History:
    """What training has noted in a config, since the weights cannot tell it."""

    task: str | None  # of its fine-tuning
    direction: list[str] | None  # its two languages
    single_sentences: bool | None  # whether its sources were such
    prefixes: dict[str, str]  # the words that tell T5 each of its tasks
    user_parts: dict[str, str]


def history_of(config: PreTrainedConfig) -> History:
    task = getattr(config, "finetuned_for", None)
    tasks = {} if task else getattr(config, "task_specific_params", None) or {}
    return History(
        task=task,
        direction=getattr(config, "direction", None),
        single_sentences=getattr(config, "single_sentences", None),
        prefixes={
            name: each["prefix"] for name, each in tasks.items() if isinstance(each, dict) and each.get("prefix")
        },
        user_parts=getattr(config, "user_parts", None) or {},
    )


def takes_targets(model: nn.Module) -> bool:
    """Whether its `forward` computes the loss from `targets`, without keeping all the logits."""
    return getattr(model, "takes_targets", False)
