"""Loading a model with its tokenizer, from a folder or the Hub."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch
import transformers
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.models.auto.tokenization_auto import get_tokenizer_config

from ..common.errors import UserError, first_line
from ..common.json_values import read_json
from ..common.locations import Location, is_packaged, model_folder, refuse_a_missing_folder
from ..common.notes import warn
from ..common.terminal import without_weight_bars
from ..language import Message
from ..machine.devices import pick_device
from ..machine.effects import with_threads_and_plugins
from ..models import CourseTokenizer
from ..options import LoadOptions, takes_options
from ..storage.outputs import recover
from ..storage.ownership import holds_only_an_adapter, is_record
from ..tokenization.folding import fold_unknown_forms
from ..tokenization.ids import has_backend, kind_of, unknown_id
from .adapters import base_of, merge_adapter, refuse_another_base, task_config_of, without_wrapper
from .capabilities import capabilities_of
from .integrity import check_tokenizer, check_weights, declare_untied
from .language_model import LanguageModel, ModelSource


def _gist(error: Exception) -> str:
    """A config's validation error has the field's name on its first line, and the reason in its cause."""
    line = first_line(error)
    return first_line(error.__cause__) if line.endswith(":") and error.__cause__ else line


@contextmanager
def reading(location: Location, part: str = "") -> Iterator[str]:
    """Put what can go wrong with a saved model, or with one `part` of it, into one sentence."""
    name = os.fspath(model_folder(location) if is_packaged(location) else location)
    is_folder = os.path.isdir(name)
    refuse_a_missing_folder(name)
    if is_folder and not is_packaged(location):
        recover(name)
    try:
        yield name
    except UserError:
        raise
    except ImportError as error:
        raise UserError(
            "{name} needs a library that is missing or too old: {reason}",
            name=name,
            reason=" ".join(str(error).split()),
        ) from None
    except Exception as error:  # a damaged file can raise anything, and tokenizers raises a bare Exception
        if "trust_remote_code" in str(error):
            raise UserError(
                "{name} comes with its own code. If you trust it, add --trust-remote-code.", name=name
            ) from None
        if not is_folder:
            raise UserError(
                "{name} is no folder, nor did it load from the Hub: {reason}", name=name, reason=_gist(error)
            ) from None
        subject = Message("the {part} of {name}", part=part, name=name) if part else name
        raise UserError(
            "Cannot load {subject}, which may be edited, cut short or incomplete: {reason}",
            subject=subject,
            reason=_gist(error),
        ) from None


def load_tokenizer(location: Location, trust_remote_code: bool = False) -> PreTrainedTokenizerBase:
    with reading(location, Message("tokenizer (tokenizer.json and tokenizer_config.json)")) as name:
        if get_tokenizer_config(name).get("tokenizer_class") == CourseTokenizer.__name__:
            tokenizer = CourseTokenizer.from_pretrained(name)  # today's class, and not the folder's copy of it
        else:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=trust_remote_code)
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise UserError("{name} holds no tokenizer.", name=name)
    return tokenizer


def _check_folder(folder: Path) -> None:
    record = read_json(folder / "run.json")
    is_unfinished = is_record(record) and "result" not in record
    if not (folder / "config.json").exists():
        hint = Message(" Its training did not finish: run it again with --resume.") if is_unfinished else ""
        raise UserError("{folder} holds no model: it has no config.json.{hint}", folder=folder, hint=hint)
    if is_unfinished:
        warn("The latest run in {folder} has not finished: this is the model that was last saved there.", folder=folder)


def _load_config(location: Location, trust_remote_code: bool) -> PreTrainedConfig:
    with reading(location, "config.json") as name:
        if os.path.isdir(name):
            _check_folder(Path(name))
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=trust_remote_code)
    return config


def _usual_auto_class(config: PreTrainedConfig) -> str:
    """For a config that names no class: that of its kind of language model."""
    if config.is_encoder_decoder:
        return "AutoModelForSeq2SeqLM"
    if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False):
        return "AutoModelForMaskedLM"
    return "AutoModelForCausalLM" if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING else "AutoModel"


def _auto_class_name(config: PreTrainedConfig) -> str:
    """The Auto class that keeps the head with which the model was saved."""
    if not config.architectures:
        return _usual_auto_class(config)
    saved = config.architectures[0]
    for head in ("SequenceClassification", "TokenClassification", "MaskedLM", "CausalLM"):
        if saved.endswith(f"For{head}"):
            return f"AutoModelFor{head}"
    if config.is_encoder_decoder:
        return "AutoModelForSeq2SeqLM"
    if saved.endswith("ForPreTraining"):
        return "AutoModelForMaskedLM"
    if saved.endswith("LMHeadModel"):
        return "AutoModelForCausalLM"
    return "AutoModel"


def _load_network(location: Location, config: PreTrainedConfig, trust_remote_code: bool) -> PreTrainedModel:
    with reading(location) as name, without_weight_bars():
        auto_class = getattr(transformers, _auto_class_name(config))
        network, report = auto_class.from_pretrained(
            name,
            config=config,
            dtype=torch.float32,
            trust_remote_code=trust_remote_code,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # they go into the report, and are refused by name below
        )
    check_weights(name, config, report)
    declare_untied(network)
    return network


def _load_adapted(adapter: str, options: LoadOptions) -> LanguageModel:
    """An adapter's folder may have a config and a tokenizer of its own, such as a classifier needs."""
    with reading(adapter):
        base_name = base_of(adapter)
    try:
        base = load_model(base_name, replace(options, device="cpu"))
    except UserError as error:
        raise UserError(
            "{adapter} is an adapter, and its base model does not load. {error}", adapter=adapter, error=error.message
        ) from None
    network = base.model
    new_weights: set[str] = set()
    with reading(adapter):
        refuse_another_base(adapter, base.model, base_name)
        if config_file := task_config_of(adapter):
            config = type(base.model.config).from_json_file(config_file)
            trust = options.trust_remote_code and not base.is_ours
            network = getattr(transformers, _auto_class_name(config)).from_config(config, trust_remote_code=trust)
            new_weights = inherit_weights(network, base.model)
        network = merge_adapter(network, adapter, new_weights)
    has_tokenizer = Path(adapter, "tokenizer_config.json").exists()
    tokenizer = load_tokenizer(adapter, options.trust_remote_code) if has_tokenizer else base.tokenizer
    return LanguageModel(network.to(pick_device(options.device)).eval(), tokenizer, adapter)


def inherit_weights(network: PreTrainedModel, base: PreTrainedModel) -> set[str]:
    """Give a network what it shares with the base. Returns the names of its other weights, such as a new head's."""
    if type(network) is type(base) and not type(network).__name__.endswith("Classification"):
        network.load_state_dict(base.state_dict())
        return set()
    report = network.base_model.load_state_dict(base.base_model.state_dict(), strict=False)
    inherited = {weight for name, weight in network.base_model.named_parameters() if name not in report.missing_keys}
    return {name for name, weight in network.named_parameters() if weight not in inherited}


@takes_options
@with_threads_and_plugins
def load(model: ModelSource, *, options: LoadOptions) -> LanguageModel:
    """Load a folder or a Hub id, in float32 and eval mode. A (model, tokenizer) pair is taken as it is."""
    return load_model(model, options)


def load_model(model: ModelSource, options: LoadOptions) -> LanguageModel:
    if isinstance(model, LanguageModel):
        return model
    if isinstance(model, tuple) and len(model) == 2 and isinstance(model[0], torch.nn.Module):
        return LanguageModel(without_wrapper(model[0]), model[1])
    if not isinstance(model, str | os.PathLike):
        raise UserError(
            "A model is a folder, a Hub id or a (model, tokenizer) pair, not a {kind}.", kind=type(model).__name__
        )
    name = os.fspath(model)
    device = pick_device(options.device)
    if holds_only_an_adapter(Path(name)):
        return _load_adapted(name, options)
    config = _load_config(name, options.trust_remote_code)
    if options.device is None and capabilities_of(config).prefers_cpu:
        device = torch.device("cpu")
    network = _load_network(name, config, options.trust_remote_code)
    tokenizer = load_tokenizer(name, options.trust_remote_code)
    check_tokenizer(name, config, tokenizer)
    if has_backend(tokenizer) and not kind_of(tokenizer) and (unknown := unknown_id(tokenizer)) is not None:
        fold_unknown_forms(tokenizer.backend_tokenizer, unknown)
    return LanguageModel(network.to(device).eval(), tokenizer, name)
