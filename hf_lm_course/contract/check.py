"""`check`: hold a model, or some settings, to the rules that every model keeps. The rules are in `contract`."""

import copy
from dataclasses import dataclass

import numpy as np
import torch
from transformers import PreTrainedConfig, PreTrainedModel

from ..common.errors import UserError
from ..common.results import ResultList
from ..families import CountedFamily, Family, NeuralFamily, family_named
from ..families.size import size_of
from ..families.values import resolve_values
from ..inference.capabilities import capabilities_of
from ..inference.language_model import ModelSource
from ..inference.loading import load_model
from ..language import Message
from ..machine.devices import pick_device, seeded
from ..machine.effects import with_threads_and_plugins
from ..machine.memory import require_memory
from ..machine.tensor_float import exact_products
from ..options import CheckOptions, takes_options
from ..tokenization.ids import TokenStream
from . import RULES, BrokenRule, NotApplicable, Rule, crash_message, no_look_at_the_future

VOCAB_SIZE = 32
MOST_LAYERS = 2  # further ones repeat the second
NOISE = 0.05


@dataclass
class Verdict:
    name: str
    passed: bool
    message: str


class Verdicts(ResultList[Verdict]):
    """One for each rule."""


@takes_options
@with_threads_and_plugins
def check(source: ModelSource | None = None, *, options: CheckOptions) -> Verdicts:
    """Check a model, or with no `source` a random one of the family `model`. It gives one verdict for each rule."""
    if source is None:
        family = family_named(options.model)
        config = family.make_config(resolve_values(family, options.preset, options.set))
        device = options.device or ("cpu" if capabilities_of(config).prefers_cpu else None)
        return check_model(specimen(family, config).to(pick_device(device)))
    if options.set or (options.model, options.preset) != (CheckOptions.model, CheckOptions.preset):
        raise UserError("A model is checked as it is: name either a model, or --model, --preset and --set.")
    model = load_model(source, options).model
    return check_model(copy.deepcopy(model))  # training mode would change its statistics


def check_model(model: PreTrainedModel) -> Verdicts:
    return Verdicts(_verdict(name, rule, model) for name, rule in RULES.items())


def _verdict(name: str, rule: Rule, model: PreTrainedModel) -> Verdict:
    try:
        with seeded(0, model.device), exact_products():
            return Verdict(name, True, rule(model.eval()))
    except NotApplicable as reason:
        return Verdict(name, True, Message("It does not apply: {reason}", reason=reason.message))
    except BrokenRule as fault:
        return Verdict(name, False, fault.message)
    except Exception as error:  # a student's part may raise anything
        return Verdict(name, False, crash_message(error))


def specimen(family: Family, config: PreTrainedConfig) -> PreTrainedModel:
    """A small model of this shape. All its weights are random, so that no fault hides behind a 0 or a 1."""
    smaller = {"vocab_size": VOCAB_SIZE}
    for field in config.depth_fields:
        if field in family.config_fields():
            smaller[field] = min(getattr(config, field), MOST_LAYERS)
    config = type(config)(**config.to_dict() | smaller)
    if isinstance(family, CountedFamily):
        rows = np.random.default_rng(0).integers(4, VOCAB_SIZE, (300, 30)).tolist()
        texts = [[config.bos_token_id, *row, config.eos_token_id] for row in rows]
        stream = TokenStream.of(texts)
        return family.count(config, stream, [config.pad_token_id, config.bos_token_id]).model_for(stream)

    assert isinstance(family, NeuralFamily)
    require_memory(
        sum(size_of(family, config, 1, 1).memory.values()),
        Message("Checking this model"),
        Message("Choose a narrower one."),
    )
    with seeded(0), torch.no_grad():
        model = family.build(config)
        for weight in model.parameters():
            weight += NOISE * torch.randn_like(weight)
    return model.eval()


def refuse_faulty_parts(family: Family, config: PreTrainedConfig) -> None:
    """A part that looks at the future earns a wonderful loss that means nothing, so it is stopped before training."""
    if config.user_parts:
        verdict = _verdict("", no_look_at_the_future, specimen(family, config))
        if not verdict.passed:
            raise UserError("{message} To try it again without training, use hf-lm check.", message=verdict.message)
