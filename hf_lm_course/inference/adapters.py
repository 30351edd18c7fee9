"""PEFT's adapters, such as LoRA: a few weights that change a base model, which is stored elsewhere."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from ..common.errors import UserError
from ..common.json_values import read_json
from ..storage.ownership import ADAPTER_CONFIG, RUN_RECORD, base_of_adapter
from .integrity import WEIGHTS_HASH, declare_untied, weights_fingerprint

if TYPE_CHECKING:
    from peft import PeftModel

BASE_RECORD = "base_model.json"  # beside PEFT's own files: the hash of the weights that the adapter changes
PACKAGED_NAME = "packaged"  # in that record, a name such as model:french, whose folder differs on each machine
# The config of the adapted model, with a classifier's labels for instance. Named config.json, it would make
# transformers look for a whole model's weights. Some stored adapters have it under that name.
TASK_CONFIGS = ("task_config.json", "config.json")

# Colab has an old torchao. PEFT does without it, and says so, which only matters to a quantized model.
warnings.filterwarnings("ignore", "Found an incompatible version of torchao")


def task_config_of(adapter: str) -> Path | None:
    return next((Path(adapter, name) for name in TASK_CONFIGS if Path(adapter, name).exists()), None)


def base_of(adapter: str) -> str:
    """The folder or the Hub id of the model that an adapter changes."""
    base = read_json(Path(adapter, BASE_RECORD)).get(PACKAGED_NAME) or base_of_adapter(Path(adapter))
    if not base or _goes_round(adapter):
        raise UserError(
            "{adapter} is an adapter that does not say of which model. Write that model's folder as "
            "base_model_name_or_path in its {adapter_config}.",
            adapter=adapter,
            adapter_config=ADAPTER_CONFIG,
        )
    return base


def _goes_round(adapter: str) -> bool:
    """An adapter's base may be an adapter, but the chain must end."""
    chain = [os.path.realpath(adapter)]
    while base := base_of_adapter(Path(chain[-1])):
        if os.path.realpath(base) in chain:
            return True
        chain.append(os.path.realpath(base))
    return False


def refuse_another_base(adapter: str, base: PreTrainedModel, base_name: str) -> None:
    """A folder keeps its name when it is trained again. The run that made an adapter knows the hash too."""
    run = read_json(Path(adapter).resolve().parent / RUN_RECORD).get("identity", {})
    of_its_run = run if run.get("--lora") and Path(adapter).resolve().name == "adapter" else {}
    recorded = (read_json(Path(adapter, BASE_RECORD)) or of_its_run).get(WEIGHTS_HASH)
    if recorded and recorded != weights_fingerprint(base):
        raise UserError(
            "{adapter} was trained on other weights than {base_name} now holds. Put that base model back, or use the "
            "whole model that was saved with the adapter.",
            adapter=adapter,
            base_name=base_name,
        )


def merge_adapter(base: PreTrainedModel, adapter: str, new_weights: set[str]) -> PreTrainedModel:
    """Add the adapter's change into the base model's own weights, so that it runs as quickly as before.

    `new_weights` are those of `base` that are still random, and that the adapter must bring.
    """
    from peft import PeftModel, load_peft_weights  # importing it takes a while

    saved = load_peft_weights(adapter, device="cpu")
    _make_room_for_its_tokens(base, saved)
    adapted = PeftModel.from_pretrained(base, adapter, torch_device="cpu")
    _refuse_soft_prompts(adapted)
    _refuse_stray_weights(adapted, saved, adapter)

    tied = _untie(adapted)
    merged = adapted.merge_and_unload().requires_grad_()
    _tie_again(merged, tied)
    declare_untied(merged)
    if lacking := new_weights - {name.removeprefix("base_model.model.") for name in saved}:
        _take_from_the_whole_model(merged, lacking, adapter)
    return merged


def _make_room_for_its_tokens(base: PreTrainedModel, saved: dict[str, Tensor]) -> None:
    """An adapter that was trained with added tokens holds its whole table of embeddings."""
    table = base.get_input_embeddings()
    names = [name for name, module in base.named_modules() if module in (table, base.get_output_embeddings())]
    for name in names:
        for ending in ("weight", "base_layer.weight"):
            rows = len(saved.get(f"base_model.model.{name}.{ending}", ()))
            if rows and rows != len(base.get_input_embeddings().weight):
                base.resize_token_embeddings(rows, mean_resizing=False)


def _refuse_stray_weights(adapted: "PeftModel", saved: dict[str, Tensor], adapter: str) -> None:
    """PEFT passes over a weight that finds no layer, and leaves a layer that gets no weight as it began."""
    from peft import get_peft_model_state_dict

    needed = get_peft_model_state_dict(adapted, save_embedding_layers=False)
    stray = saved.keys() - needed.keys() - adapted.state_dict().keys()
    if unmatched := stray | (needed.keys() - saved.keys()):
        raise UserError(
            "{adapter} does not fit its base model: only one of them has a place for {unmatched}.",
            adapter=adapter,
            unmatched=min(unmatched),
        )


def _untie(model: nn.Module) -> bool:
    """Give each module a weight of its own, so that a change to the head does not reach the embeddings."""
    seen: set[Tensor] = set()
    was_tied = False
    for module in model.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            if weight in seen:
                setattr(module, name, nn.Parameter(weight.detach().clone()))
                was_tied = True
            seen.add(weight)
    return was_tied


def _tie_again(model: PreTrainedModel, was_tied: bool) -> None:
    head = model.get_output_embeddings()
    if was_tied and head is not None and torch.equal(head.weight, model.get_input_embeddings().weight):
        model.tie_weights()


def _take_from_the_whole_model(model: PreTrainedModel, names: set[str], adapter: str) -> None:
    """Some adapters hold only a change to a new layer, such as BERT's pooler. Their run saved the layer itself."""
    from safetensors.torch import load_file

    run = Path(adapter).resolve().parent
    whole = load_file(run / "model.safetensors") if (run / RUN_RECORD).exists() else {}
    if missing := names - whole.keys():
        raise UserError(
            "{adapter} lacks {missing}, and so does its base. Use the whole model that came with it.",
            adapter=adapter,
            missing=min(missing),
        )
    model.load_state_dict({name: whole[name] for name in names}, strict=False)


def without_wrapper(model: nn.Module) -> nn.Module:
    """A PeftModel only wraps the real model, whose layers hold the adapter."""
    if not hasattr(type(model), "get_base_model"):
        return model
    _refuse_soft_prompts(model)
    return model.get_base_model()  # type: ignore[operator]


def _refuse_soft_prompts(adapted: PreTrainedModel) -> None:
    if adapted.active_peft_config.is_prompt_learning:
        raise UserError("This adapter is a learnt prompt, which hf_lm_course does not run. It runs those such as LoRA.")
