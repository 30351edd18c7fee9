"""Moving weights between our Transformers and the stock classes of transformers."""

import copy

import torch
import transformers
from transformers import PreTrainedConfig

from ..common.devices import seeded
from ..common.errors import UserError
from ..inference.integrity import has_two_tables
from ..inference.loading import LanguageModel
from ..tokenization.build import generic
from .architectures import ARCHITECTURES, Architecture

HINTS = {"llama": " Try --format stock, or train with --preset llama.", "t5": " Train with --preset t5."}


def _task_of(config: PreTrainedConfig) -> dict[str, object]:
    """What a model was trained for decides how it is prompted."""
    names = ("finetuned_for", "direction", "single_sentences", "task_specific_params")
    return {name: getattr(config, name) for name in names if getattr(config, name, None) is not None}


def our_config(theirs: PreTrainedConfig) -> PreTrainedConfig:
    """The settings that make our Transformer the same function as theirs."""
    importable = [name for name, architecture in ARCHITECTURES.items() if architecture.importable]
    if theirs.model_type not in importable:
        raise UserError(f"A {theirs.model_type} model has no counterpart here; {', '.join(importable)} do.")
    architecture = ARCHITECTURES[theirs.model_type]
    if differences := architecture.cannot_follow(theirs):
        raise UserError(f"Our Transformer cannot express {', '.join(differences)}.")
    try:
        return architecture.our_config(**architecture.our_settings(theirs), **_task_of(theirs))
    except ValueError as error:
        raise UserError(f"Our Transformer cannot express this model: {error}.") from None


def to_ours(loaded: LanguageModel) -> LanguageModel:
    config = our_config(loaded.model.config)
    config.tie_word_embeddings = config.tie_word_embeddings and not has_two_tables(loaded.model)
    architecture = ARCHITECTURES[loaded.model.config.model_type]
    their_class = type(loaded.model).__name__
    if their_class != architecture.model_class:
        raise UserError(f"{loaded.name} is a {their_class}, and importing takes a {architecture.model_class}.")
    with seeded(0):
        model = getattr(transformers, architecture.auto_class).from_config(config, trust_remote_code=False)

    theirs = loaded.model.state_dict()
    architecture.adapt_for_us(theirs, config)
    weights = {}
    for ours in model.state_dict():
        stacked = torch.cat([theirs[name] for name in architecture.their_names(ours, config)])
        weights[ours] = architecture.oriented(ours, stacked)
    model.load_state_dict(weights)
    if loaded.model.can_generate() and loaded.model.generation_config.eos_token_id is not None:
        model.generation_config.eos_token_id = loaded.model.generation_config.eos_token_id
    return LanguageModel(model.eval(), loaded.tokenizer, loaded.name)


def _takes(architecture: Architecture, loaded: LanguageModel) -> bool:
    has_its_head = loaded.model.can_generate() or loaded.is_masked
    return isinstance(loaded.model.config, architecture.our_config) and has_its_head


def nearest_architecture(loaded: LanguageModel) -> Architecture:
    """The stock architecture that holds a model exactly. Failing that, the one that lacks the fewest settings."""
    candidates = [architecture for architecture in ARCHITECTURES.values() if _takes(architecture, loaded)]
    if not candidates:
        raise UserError(
            f"No stock architecture takes {loaded.name}: it is no Transformer of ours with its language-model head."
        )
    return min(candidates, key=lambda architecture: len(architecture.cannot_hold(loaded.model.config)))


def stock_name(loaded: LanguageModel) -> str:
    """The architecture that --format stock stands for."""
    nearest = nearest_architecture(loaded)
    if differences := nearest.cannot_hold(loaded.model.config):
        raise UserError(
            f"No stock architecture holds {loaded.name}. The nearest is {nearest.name}, which cannot express "
            f"{', '.join(differences)}. Its own folder loads anywhere with trust_remote_code=True."
        )
    return nearest.name


def to_stock(loaded: LanguageModel, target: str) -> LanguageModel:
    architecture = ARCHITECTURES[target]
    config = loaded.model.config
    if not _takes(architecture, loaded):
        raise UserError(
            f"{target} takes one of our {architecture.our_config.family} Transformers with its language-model head, "
            f"and {loaded.name} is not."
        )
    if differences := architecture.cannot_hold(config):
        raise UserError(f"{target} cannot express {', '.join(differences)}.{HINTS.get(target, '')}")
    their_config = transformers.AutoConfig.for_model(target, **architecture.their_settings(config), **_task_of(config))
    with seeded(0):
        model = architecture.build(their_config)

    theirs = {name: torch.zeros_like(weight) for name, weight in model.state_dict().items()}
    for ours, weight in loaded.model.state_dict().items():
        names = architecture.their_names(ours, config)
        pieces = architecture.oriented(ours, weight).split([len(theirs[name]) for name in names])
        theirs.update(zip(names, pieces, strict=True))
    architecture.adapt_for_them(theirs, config)
    model.load_state_dict(theirs)
    if loaded.model.can_generate():
        model.generation_config = copy.deepcopy(loaded.model.generation_config)
    tokenizer = generic(loaded.tokenizer) if hasattr(loaded.tokenizer, "kind") else loaded.tokenizer
    return LanguageModel(model.eval(), tokenizer, loaded.name)
