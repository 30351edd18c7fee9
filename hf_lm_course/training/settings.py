"""The training settings, and how the text of `--set` becomes values."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from annotated_types import Gt, Le

from ..common.errors import UserError, did_you_mean
from ..language import Message
from ..machine.launch import launchers_settings
from ..options import Count, Fraction, Natural, NonNegative, Positive, Proportion, coerce, field_types, parse

Values = dict[str, Any]  # settings by name, of the model and of its training


@dataclass(kw_only=True)
class TrainingSettings:
    """docs/training.md describes each."""

    batch_size: Count = 16  # rows in an optimiser step, over all processes and accumulation
    sequence_length: Count | None = None
    gradient_accumulation_steps: Count = 1

    optimizer: Literal["muon", "adamw", "sgd"] = "muon"
    learning_rate: Positive = 0.025
    embedding_rate: NonNegative = 5.0  # with Muon, AdamW's rates as multiples of learning_rate
    head_rate: NonNegative = 0.3
    table_rate: NonNegative = 12.0
    momentum: Fraction = 0.9
    newton_schulz_steps: Count = 5
    adam_beta1: Fraction = 0.8
    adam_beta2: Fraction = 0.95
    weight_decay: NonNegative = 0.0
    embedding_decay: NonNegative = 0.0
    averaging: Proportion = 0.0
    max_grad_norm: NonNegative = 0.0
    warmup_steps: Natural = 0
    cooldown: Proportion = 0.6
    zero_init: bool = True

    label_smoothing: Fraction = 0.0
    softmax_samples: Natural = 0
    mask_probability: Annotated[float, Gt(0), Le(1)] = 0.15
    whole_word_masking: bool = False
    bptt_windows: Count = 4

    evaluations: Natural = 10
    eval_batches: Count = 8
    keep_best: bool = True
    patience: Natural = 0

    mixed_precision: Literal["auto", "no", "bf16", "fp16"] = "auto"
    compile: bool = False
    gradient_checkpointing: bool = False
    threads: Count | None = None


USUAL_PATIENCE = 3  # of a new run
# These change only how a step is computed, so they may differ when a run resumes.
FREE_ON_RESUME = {"threads", "compile", "gradient_checkpointing"}
# These mean something only to the families that ask for them.
OPTIONAL_SETTINGS = {
    "zero_init",
    "compile",
    "gradient_checkpointing",
    "table_rate",
    "label_smoothing",
    "softmax_samples",
    "mask_probability",
    "whole_word_masking",
    "bptt_windows",
}
# What changes with the optimiser, since the defaults above are Muon's.
OPTIMIZER_DEFAULTS: dict[str, Values] = {
    "muon": {},
    "adamw": {"adam_beta1": 0.9, "adam_beta2": 0.99, "warmup_steps": 30, "max_grad_norm": 1.0},
    "sgd": {"learning_rate": 0.05},
}
_MUON = {"embedding_rate", "head_rate", "table_rate", "momentum", "newton_schulz_steps"}
_AUTOGRAD = {"adam_beta1", "adam_beta2", "max_grad_norm", "gradient_accumulation_steps"}
_REGULARISERS = {"weight_decay", "embedding_decay", "averaging"}
_VALIDATION = {"evaluations", "eval_batches", "keep_best", "patience"}
UNREAD_BY: dict[str, set[str]] = {
    "muon": set(),
    "adamw": _MUON,
    "sgd": _MUON | _AUTOGRAD | _REGULARISERS | _VALIDATION | {"mixed_precision"},
}


def typed(changes: Mapping[str, str], types: Mapping[str, object], owner: str) -> Values:
    """The text of `--set` as values. A key that `types` lacks is refused."""
    values = {}
    for key, text in changes.items():
        if key not in types:
            hint = did_you_mean(key, types) or Message(" It has: {types}.", types=", ".join(types))
            if key == "vocab_size":
                hint = Message(" Use --vocab-size.")
            raise UserError("{owner} has no setting {key!r}.{hint}", owner=owner, key=key, hint=hint)
        values[key] = coerce(key, None if text == "None" else text, types[key])
    return values


def launchers_values(types: Mapping[str, object]) -> Values:
    """Those of `accelerate launch` that mean something to this model. They go before a preset's, and after `--set`."""
    asked = {key: text for key, text in launchers_settings().items() if key in types}
    return typed(asked, types, "accelerate launch")


def make_settings(values: Values) -> TrainingSettings:
    return parse(TrainingSettings, {key: values[key] for key in field_types(TrainingSettings) if key in values})


def fixed_on_resume(values: Values) -> Values:
    return {name: value for name, value in values.items() if name not in FREE_ON_RESUME}
