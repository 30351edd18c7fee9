"""Moving weights between our Transformers and the stock classes of transformers."""

import copy

import torch
import transformers
from transformers import PreTrainedConfig

from ..common.errors import UserError
from ..inference.integrity import has_two_tables
from ..inference.language_model import LanguageModel
from ..language import Message
from ..machine.devices import seeded
from ..tokenization.build import generic
from ..tokenization.ids import kind_of
from .architectures import ARCHITECTURES, Architecture

HINTS = {
    "llama": Message(" Try --format stock, or train with --preset llama."),
    "t5": Message(" Train with --preset t5."),
}


def _task_of(config: PreTrainedConfig) -> dict[str, object]:
    """What a model was trained for decides how it is prompted."""
    names = ("finetuned_for", "direction", "single_sentences", "task_specific_params")
    return {name: getattr(config, name) for name in names if getattr(config, name, None) is not None}


def our_config(theirs: PreTrainedConfig) -> PreTrainedConfig:
    """The settings that make our Transformer the same function as theirs."""
    importable = [name for name, architecture in ARCHITECTURES.items() if architecture.importable]
    if theirs.model_type not in importable:
        raise UserError(
            "A {model_type} model has no counterpart here; {importable} do.",
            model_type=theirs.model_type,
            importable=", ".join(importable),
        )
    architecture = ARCHITECTURES[theirs.model_type]
    if differences := architecture.cannot_follow(theirs):
        raise UserError("Our Transformer cannot express {differences}.", differences=", ".join(differences))
    try:
        return architecture.our_config(**architecture.our_settings(theirs), **_task_of(theirs))
    except ValueError as error:
        raise UserError("Our Transformer cannot express this model: {error}.", error=error) from None


def to_ours(loaded: LanguageModel) -> LanguageModel:
    config = our_config(loaded.model.config)
    config.tie_word_embeddings = config.tie_word_embeddings and not has_two_tables(loaded.model)
    architecture = ARCHITECTURES[loaded.model.config.model_type]
    their_class = type(loaded.model).__name__
    if their_class != architecture.model_class:
        raise UserError(
            "{model} is a {their_class}, and importing takes a {model_class}.",
            model=loaded.name,
            their_class=their_class,
            model_class=architecture.model_class,
        )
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
            "No stock architecture takes {model}: it is no Transformer of ours with its language-model head.",
            model=loaded.name,
        )
    return min(candidates, key=lambda architecture: len(architecture.cannot_hold(loaded.model.config)))


def stock_name(loaded: LanguageModel) -> str:
    """The architecture that --format stock stands for."""
    nearest = nearest_architecture(loaded)
    if differences := nearest.cannot_hold(loaded.model.config):
        raise UserError(
            "No stock architecture holds {model}. The nearest is {nearest}, which cannot express {differences}. Its "
            "own folder loads anywhere with trust_remote_code=True.",
            model=loaded.name,
            nearest=nearest.name,
            differences=", ".join(differences),
        )
    return nearest.name


def to_stock(loaded: LanguageModel, target: str) -> LanguageModel:
    architecture = ARCHITECTURES[target]
    config = loaded.model.config
    if not _takes(architecture, loaded):
        raise UserError(
            "{target} takes one of our {family} Transformers with its language-model head, and {model} is not.",
            target=target,
            family=architecture.our_config.family,
            model=loaded.name,
        )
    if differences := architecture.cannot_hold(config):
        raise UserError(
            "{target} cannot express {differences}.{hint}",
            target=target,
            differences=", ".join(differences),
            hint=HINTS.get(target, ""),
        )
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
    tokenizer = generic(loaded.tokenizer) if kind_of(loaded.tokenizer) else loaded.tokenizer
    return LanguageModel(model.eval(), tokenizer, loaded.name)
