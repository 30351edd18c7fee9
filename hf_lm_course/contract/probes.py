"""Running a model on made-up texts, and finding the module in which two runs part ways."""

import traceback
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import ModelOutput

from ..common.errors import UserError, first_line
from ..inference.capabilities import shape_of
from ..language import Message
from ..machine.devices import seeded
from ..models.parts import TABLES, UsersPart

ROWS = 3
LENGTH = 13  # unlike the usual widths and numbers of heads, so that the axis of time can be told
SOURCE_LENGTH = 11
TOLERANCE = 1e-4
PACKAGE = str(Path(__file__).parents[1])
Inputs = dict[str, Tensor]
Select = Callable[[Tensor], Tensor]  # from (batch, time, ...) to the cells that should agree between two runs


class BrokenRule(UserError):
    """Its message tells a student what went wrong, and why that matters."""


class NotApplicable(UserError):
    pass


def random_texts(model: PreTrainedModel) -> Tensor:
    """Token ids, (ROWS, time). The lower half of the vocabulary is left out, as special tokens usually lie there."""
    config = model.config.get_text_config()
    length = min(LENGTH, shape_of(config).positions or LENGTH)
    return torch.randint(config.vocab_size // 2, config.vocab_size, (ROWS, length), device=model.device)


def inputs_for(model: PreTrainedModel, texts: Tensor, real: Tensor | None = None) -> Inputs:
    """The arguments with which a model predicts these texts. An encoder-decoder gets them as targets of one source."""
    if not model.config.is_encoder_decoder:
        return {"input_ids": texts} if real is None else {"input_ids": texts, "attention_mask": real}
    with seeded(1, model.device):
        source = random_texts(model)[:1, :SOURCE_LENGTH].repeat(len(texts), 1)
    inputs = {"input_ids": source, "decoder_input_ids": texts}
    return inputs if real is None else inputs | {"decoder_attention_mask": real}


def predictions(model: PreTrainedModel, **inputs: Tensor) -> Tensor:
    """The logits, or the vectors of a model with no head. Dropout draws the same numbers on every call."""
    with seeded(0, model.device), torch.no_grad():
        return model(**inputs)[0]


def gap(first: Tensor, second: Tensor) -> float:
    """The largest difference, against the size of the values if that is above 1. It is NaN if either holds one."""
    differences = torch.where(first == second, 0.0, first - second)  # two infinities may be equal
    scale = first.nan_to_num(0, 0, 0).abs().amax(-1, keepdim=True).clamp(min=1)
    return float((differences.abs() / scale).max())


def agree(first: Tensor, second: Tensor) -> bool:
    return first.shape == second.shape and gap(first, second) <= TOLERANCE


def _outputs_of_modules(model: PreTrainedModel, inputs: Inputs) -> dict[str, Tensor]:
    """What each module returns, if that is (batch, time, ...), in the order in which they finish."""
    texts = inputs.get("decoder_input_ids", inputs["input_ids"])
    outputs = {}

    def keep(name: str, module: nn.Module, arguments: object, output: object) -> None:
        first = output[0] if isinstance(output, tuple | ModelOutput) else output
        if isinstance(first, Tensor) and first.shape[:2] == texts.shape:
            outputs[name] = first.clone()

    with ExitStack() as hooks:
        for name, module in model.named_modules():
            hooks.callback(module.register_forward_hook(partial(keep, name)).remove)
        predictions(model, **inputs)
    return outputs


def first_to_differ(model: PreTrainedModel, first: tuple[Inputs, Select], second: tuple[Inputs, Select]) -> str:
    """The name of the first module whose output is not the same in two runs, or "" for the whole model."""
    before = _outputs_of_modules(model, first[0])
    after = _outputs_of_modules(model, second[0])
    for name in before:
        if name in after and not agree(first[1](before[name]), second[1](after[name])):
            return name
    return ""


def describe(model: PreTrainedModel, name: str) -> tuple[str, str | None]:
    """How to speak of a module, and its kind if it lies in a user's part."""
    for outer_name, outer in model.named_modules():
        if isinstance(outer, UsersPart) and f"{name}.".startswith(f"{outer_name}."):
            for table in TABLES.values():
                if table.adapter is type(outer):
                    return Message(
                        "your {kind} {name!r} ({outer_name})",
                        kind=table.kind,
                        name=getattr(model.config, table.setting),
                        outer_name=outer_name,
                    ), table.kind
    return Message(
        "{module} ({name})", module=type(model.get_submodule(name)).__name__, name=name or Message("the whole model")
    ), None


def crash_message(error: Exception) -> str:
    """The error, with the last line of the user's own code on the way to it."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not frame.filename.startswith(PACKAGE) and "-packages" not in frame.filename]
    own = [frame for frame in own if "contextlib" not in frame.filename]
    place = Message(" at {path}, line {lineno}", path=Path(own[-1].filename).name, lineno=own[-1].lineno) if own else ""
    return Message(
        "The model stopped with an error{place}: {kind}: {reason}.",
        place=place,
        kind=type(error).__name__,
        reason=first_line(error).rstrip("."),
    )
