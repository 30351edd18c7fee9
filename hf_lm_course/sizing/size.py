"""`size`: what a model costs, be it a preset, a saved model or a row of the lecture's table."""

from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from transformers import PreTrainedConfig

from ..common.errors import UserError, did_you_mean
from ..common.json_values import Json
from ..common.locations import Location
from ..common.results import ResultList
from ..families import FAMILIES, Family, NeuralFamily, family_named, family_of
from ..families.size import BYTES, Size, size_of
from ..families.values import DEFAULT_SEQUENCE_LENGTH, resolve_values
from ..formats.architectures import ARCHITECTURES
from ..formats.pretrained import our_config
from ..inference.capabilities import capabilities_of, shape_of
from ..inference.loading import reading
from ..language import Message
from ..machine.plugins import import_plugins
from ..models.transformer_config import TransformerConfig
from ..options import SizeOptions, assignments, takes_options
from ..training.settings import Values, make_settings, typed
from .lecture_models import LECTURE_MODELS

CLASSIFIERS = ("SequenceClassification", "TokenClassification")


@dataclass
class Design:
    family: Family
    values: Values
    note: str = ""
    saved: PreTrainedConfig | None = None  # the config of a model that exists


@takes_options
def size(name: Location | None = None, *, options: SizeOptions) -> Size:
    """`name` is a folder, a Hub id, or a row of the lecture's table such as gpt-3. Without one, it sizes a preset."""
    import_plugins(options.plugin)
    design = _preset_design(options) if name is None else _named_design(name, options)
    family = design.family
    if not isinstance(family, NeuralFamily):
        raise UserError("The size of a counted model depends on its corpus: train one, and read `parameters`.")

    kept = {key: design.values[key] for key in ("id2label", "user_parts") if key in design.values}
    config = family.make_config(design.values, vocab_size=options.vocab_size or design.values["vocab_size"], **kept)
    settings = make_settings(design.values)
    context = settings.sequence_length or shape_of(config).positions or DEFAULT_SEQUENCE_LENGTH
    result = size_of(family, config, settings.batch_size, context, settings.optimizer, _head_of(design.saved))
    if design.saved is not None and family_of(design.saved) is None and not (options.set or options.vocab_size):
        _count_their_head(result, design.saved)
    result.name = str(name or f"{family.name}, preset {options.preset}")
    result.note = design.note or _untied_note(config, result)
    return result


def _untied_note(config: PreTrainedConfig, result: Size) -> str:
    """GPT-2 has 124M parameters, and its layers and width make 162M where the head has a matrix of its own."""
    matrix = config.vocab_size * config.hidden_size
    if not isinstance(config, TransformerConfig) or config.tie_word_embeddings or result.parts.get("head", 0) < matrix:
        return ""
    return Message(
        "The head has a matrix of its own, of {matrix:,} parameters. If it shared that of the embeddings, as "
        "GPT-2's does (tie_word_embeddings=true), the total would be {parameters:,}.",
        matrix=matrix,
        parameters=result.parameters - matrix,
    )


def _preset_design(options: SizeOptions) -> Design:
    family = family_named(options.model)
    values = resolve_values(family, options.preset, options.set, alone_on_cpu=False)
    return Design(family, values | {"vocab_size": values["bpe_size"]})


def _named_design(name: Location, options: SizeOptions) -> Design:
    if (options.model, options.preset) != (SizeOptions.model, SizeOptions.preset):
        raise UserError(
            "{name} has a shape of its own: leave out --model and --preset, or change it with --set.", name=name
        )
    row = LECTURE_MODELS.get(str(name).lower())
    if row is None or Path(name, "config.json").exists():
        design = _saved_design(name, options)
    else:
        design = Design(FAMILIES[row.config_class.family], dict(row.values), row.note)
    design.values |= {"optimizer": "adamw", "batch_size": 1}
    design.values |= typed(assignments(options.set), design.family.settable_fields(), str(name))
    return design


def _saved_design(name: Location, options: SizeOptions) -> Design:
    try:
        with reading(name) as location:
            saved = transformers.AutoConfig.from_pretrained(location, trust_remote_code=False)
    except UserError as error:
        raise UserError(
            "{reason}{hint}", reason=error.message, hint=did_you_mean(str(name).lower(), LECTURE_MODELS)
        ) from None
    if capabilities_of(saved).is_mixture:
        raise UserError("{name} is a mixture: ask for the size of each model that went into it.", name=name)
    config = saved if family_of(saved) else our_config(saved)
    if options.trust_remote_code:
        config.run_saved_parts(location)
    return Design(FAMILIES[config.family], config.to_dict() | {"id2label": saved.id2label}, saved=saved)


def _head_of(saved: PreTrainedConfig | None) -> str | None:
    """The Auto class of one of our classifiers. Any other model has its family's usual head."""
    if saved is not None and family_of(saved):
        for head in CLASSIFIERS:
            if any(architecture.endswith(head) for architecture in saved.architectures or ()):
                return f"AutoModelFor{head}"
    return None


def _count_their_head(result: Size, theirs: PreTrainedConfig) -> None:
    """A stock model has the body of ours, but may have another head: a classifier, a pooler, or none."""
    model_class = getattr(transformers, (theirs.architectures or [""])[0], None)
    architecture = ARCHITECTURES[theirs.model_type]
    if model_class is None:
        return
    build = architecture.build if model_class.__name__ == architecture.model_class else model_class
    with torch.device("meta"):
        added = build(theirs).num_parameters() - result.parameters
    result.parameters += added
    result.active_parameters += added
    result.parts["head"] = result.parts.get("head", 0) + added
    for use, copies in {"weights": 1, "gradients": 1, "optimizer": 2}.items():
        result.memory[use] += copies * BYTES * added


class LectureSizes(ResultList[Json]):
    """A row for each model."""


def lecture_sizes() -> LectureSizes:
    """The lecture's table, with our count beside its figure."""
    rows = LectureSizes()
    for name, model in LECTURE_MODELS.items():
        family = FAMILIES[model.config_class.family]
        assert isinstance(family, NeuralFamily)
        config = model.config_class(**model.values)
        rows.append(
            {
                "name": name,
                "layers": sum(getattr(config, field, 0) for field in config.depth_fields) or None,
                "width": model.values["hidden_size"],
                "heads": model.values.get("num_attention_heads"),
                "lecture": int(model.lecture),
                "parameters": size_of(family, config, 1, 1).parameters,
                "note": model.note,
            }
        )
    return rows
