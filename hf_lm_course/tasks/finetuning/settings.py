"""The training settings of a fine-tuning: gentler than those of pretraining, and more so for a large model."""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

from annotated_types import Ge, Le

from ...common.errors import UserError
from ...common.json_values import Json
from ...inference.language_model import LanguageModel
from ...options import FinetuneOptions, Fraction, assignments, field_types
from ...training.settings import OPTIMIZER_DEFAULTS, USUAL_PATIENCE, TrainingSettings, launchers_values, typed
from ..base_model import is_large

MOST_LORA_RANK = 4096
LARGE_MODEL_RATES = {"adamw": 3e-5, "muon": 1e-4}
SMALL_MODEL_ADAMW_RATE = 1e-3
LORA_RANK = 8
LORA_RATE_FACTORS = {"small": 3, "large": 10}

ONLY_FOR_PRETRAINING = {
    "zero_init",
    "sequence_length",
    "softmax_samples",
    "mask_probability",
    "whole_word_masking",
    "bptt_windows",
}
NOT_FOR_RECURRENT_MODELS = {"compile", "gradient_checkpointing"}


class Tuning(NamedTuple):
    """The defaults that differ from one task to another."""

    muon_rate: float  # of a small model
    head_rate: float = 0.3
    dropout: float | None = 0.1  # of one of our models; None keeps its own
    epochs: int = 3
    small_model_epochs: int = 3
    adamw_share: float = 1.0  # of the usual rates of AdamW, and of those of a large model
    values: Mapping[str, object] = {}  # other defaults, and those of the task's own settings
    types: Mapping[str, object] = {}  # of its own settings


def choose_values(base: LanguageModel, tuning: Tuning, options: FinetuneOptions, saved: Json) -> Json:
    """The training settings, and dropout: the rest of a trained model's config is fixed.

    Those of --set go before those of the run that is resumed (`saved`), which go before the defaults.
    """
    unused = set(ONLY_FOR_PRETRAINING)
    if not base.is_transformer:
        unused |= NOT_FOR_RECURRENT_MODELS
    types = {name: kind for name, kind in field_types(TrainingSettings).items() if name not in unused}
    values = {name: getattr(TrainingSettings, name) for name in types}
    types |= tuning.types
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
    if large:
        rate = tuning.adamw_share * LARGE_MODEL_RATES[optimizer]
    else:
        rate = tuning.muon_rate if optimizer == "muon" else tuning.adamw_share * SMALL_MODEL_ADAMW_RATE
    values |= {
        "batch_size": 16 if large else 32,
        "optimizer": optimizer,
        "learning_rate": rate,
        "head_rate": tuning.head_rate,
        "warmup_steps": 10,
        "cooldown": 0.9,
        **tuning.values,
    }
    if options.lora:  # it starts as no change at all, and has few weights to move
        values["learning_rate"] *= LORA_RATE_FACTORS["large" if large else "small"]
    if base.is_encoder_decoder:
        values["label_smoothing"] = 0.1
    if base.is_ours and tuning.dropout is not None:
        values["dropout"] = tuning.dropout
    if not saved:
        values["patience"] = USUAL_PATIENCE
    return values | OPTIMIZER_DEFAULTS[optimizer] | launchers_values(types) | saved | chosen
