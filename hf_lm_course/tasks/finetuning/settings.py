"""The training settings of a fine-tuning: gentler than those of pretraining, and more so for a large model."""

from typing import Annotated

from annotated_types import Ge, Le
from torch import nn
from transformers import PreTrainedModel

from ...common.errors import UserError
from ...common.files import Json
from ...common.options import FinetuneOptions, Fraction, assignments, field_types
from ...inference.loading import LanguageModel
from ...training.budget import Budget
from ...training.settings import OPTIMIZER_DEFAULTS, USUAL_PATIENCE, TrainingSettings, typed

LARGE_MODEL = 20_000_000  # parameters: such a model knows much, and gentle steps keep it so
LARGE_NETWORK = 10_000_000  # of those, the ones that compute each token
MOST_LORA_RANK = 4096
LARGE_MODEL_RATES = {"adamw": 3e-5, "muon": 1e-4}
SMALL_MODEL_ADAMW_RATE = 1e-3
SMALL_MODEL_MUON_RATES = {"tag": 0.005, "classify": 0.003, "complete": 0.01, "chat": 0.002}
LORA_RANK = 8
LORA_RATE_FACTORS = {"small": 3, "large": 10}
DEFAULT_EPOCHS = 3
SMALL_TAGGER_EPOCHS = 10

ONLY_FOR_PRETRAINING = {
    "zero_init",
    "sequence_length",
    "softmax_samples",
    "mask_probability",
    "whole_word_masking",
    "bptt_windows",
}
NOT_FOR_RECURRENT_MODELS = {"compile", "gradient_checkpointing"}


def is_large(model: PreTrainedModel) -> bool:
    """A table, of which a token reads one row, adds to the count and not to the network. Nor does an idle expert."""
    tables = {module.weight for module in model.modules() if isinstance(module, nn.Embedding)}
    if (head := model.get_output_embeddings()) is not None:
        tables.add(head.weight)
    idle = sum(module.idle_parameters() for module in model.modules() if hasattr(module, "idle_parameters"))
    network = sum(weight.numel() for weight in model.parameters() if weight not in tables) - idle
    return model.num_parameters() > LARGE_MODEL and network > LARGE_NETWORK


def choose_values(base: LanguageModel, task: str, options: FinetuneOptions, saved: Json) -> Json:
    """The training settings, and dropout: the rest of a trained model's config is fixed.

    Those of --set go before those of the run that is resumed (`saved`), which go before the defaults.
    """
    unused = set(ONLY_FOR_PRETRAINING)
    if not hasattr(base.model.config, "num_attention_heads"):
        unused |= NOT_FOR_RECURRENT_MODELS
    types = {name: kind for name, kind in field_types(TrainingSettings).items() if name not in unused}
    values = {name: getattr(TrainingSettings, name) for name in types}
    if base.is_ours:
        types["dropout"] = Fraction
    if options.lora:
        types["lora_rank"] = Annotated[int, Ge(1), Le(MOST_LORA_RANK)]
        values["lora_rank"] = LORA_RANK
    chosen = typed(assignments(options.set), types, "finetune")

    large = is_large(base.model)
    optimizer = chosen.get("optimizer", "adamw" if large or options.lora else "muon")
    if optimizer == "sgd":
        raise UserError("optimizer=sgd is Word2Vec's kernel. Use muon or adamw.")
    values |= {
        "batch_size": 16 if large else 32,
        "optimizer": optimizer,
        "learning_rate": _learning_rate(optimizer, task, large),
        "head_rate": 2.0 if task in ("tag", "classify") else 0.3,  # a new head has all to learn
        "warmup_steps": 10,
        "cooldown": 0.9,
    }
    if options.lora:  # it starts as no change at all, and has few weights to move
        values["learning_rate"] *= LORA_RATE_FACTORS["large" if large else "small"]
    if base.is_encoder_decoder:
        values["label_smoothing"] = 0.1
    if base.is_ours and task != "complete":
        values["dropout"] = 0.1
    if not saved:
        values["patience"] = USUAL_PATIENCE
    return values | OPTIMIZER_DEFAULTS[optimizer] | saved | chosen


def _learning_rate(optimizer: str, task: str, large: bool) -> float:
    if large:
        return LARGE_MODEL_RATES[optimizer]
    if optimizer == "adamw":
        return SMALL_MODEL_ADAMW_RATE
    return SMALL_MODEL_MUON_RATES[task]


def default_budget(task: str, large: bool) -> Budget:
    if task == "tag" and not large:
        return Budget(epochs=SMALL_TAGGER_EPOCHS)
    return Budget(epochs=DEFAULT_EPOCHS)
