"""The pretrained model that a fine-tuning starts from, and the new model that is made of it."""

import copy
import json

import torch
import transformers
from transformers import PreTrainedModel

from ...common.devices import seeded
from ...common.errors import UserError
from ...common.files import Json, public_name
from ...common.ownership import read_json
from ...common.terminal import log
from ...inference.loading import LanguageModel, ModelSource, inherit_weights, load
from ...inference.pair_ids import reads_sources
from ...tokenization.ids import boundaries, copy_backend
from ...training.identity import model_identity
from ...training.run import Run
from .task import Record, Task

NEEDED_MODELS = {
    "tag": "a masked Transformer",
    "classify": "a Transformer",
    "complete": "a causal model or an encoder-decoder",
    "chat": "a causal Transformer or an RNN",
}


def load_base(model: ModelSource, task: str, trust_remote_code: bool) -> LanguageModel:
    """The model with a copy of its tokenizer, which the task may change."""
    base = load(model, device="cpu", trust_remote_code=trust_remote_code)
    if any(hasattr(base.model, mark) for mark in ("stream_log_probs", "token_counts", "is_mixture")):
        raise UserError(f"{base.name} cannot be fine-tuned: that takes a Transformer or an RNN.")
    if task in ("tag", "classify") and base.is_encoder_decoder:
        raise UserError(f"{base.name} is an encoder-decoder, which learns only --task complete.")
    if task == "chat" or (task == "complete" and not base.is_encoder_decoder):
        base.require("causal", to=f"learn --task {task}")
    if task == "chat" and reads_sources(base):
        raise UserError(f"{base.name} reads one source at a time. To chat, start from the model that it came from.")
    tokenizer = copy.deepcopy(base.tokenizer)
    if tokenizer.pad_token is None:
        _, eos = boundaries(tokenizer)
        tokenizer.pad_token = tokenizer.convert_ids_to_tokens(eos)
    return LanguageModel(base.model, tokenizer, base.name)


def base_identity(base: LanguageModel, run: Run) -> Json:
    """What must be the same in the base model for `run` to resume."""
    identity = model_identity(base)
    saved = run.record.get("identity", {})
    if "model" not in saved:
        return identity

    # Release 1 noted only the base model's name. If that run saved a model, its vocabulary can be checked too.
    identity["model"] = public_name(base.name)
    saved_tokenizer = read_json(run.folder / "tokenizer.json")
    if not saved_tokenizer:
        log.warning("This run knows its base model by name only. Be sure that %s has not changed since.", base.name)
    elif saved_tokenizer["model"]["vocab"] != json.loads(copy_backend(base.tokenizer).to_str())["model"]["vocab"]:
        raise UserError(f"Cannot resume {run.out}: {base.name} has another tokenizer than it had. Use another --out.")
    return identity


def with_head(
    base: LanguageModel, task: Task[Record], name: str, dropout: float | None
) -> tuple[PreTrainedModel, set[str]]:
    """A new model with the base's weights and the head that the task needs; and the names of its new weights."""
    config = copy.deepcopy(base.model.config)
    config.finetuned_for = name
    config.pad_token_id = task.tokenizer.pad_token_id
    if dropout is not None:
        config.dropout = dropout
    task.configure(config)

    auto_class = getattr(transformers, task.head)
    trust = task.options.trust_remote_code and not base.is_ours
    try:
        with seeded(task.options.seed):
            model = auto_class.from_config(config, dtype=torch.float32, trust_remote_code=trust)
    except ValueError:
        raise UserError(f"{base.name} cannot learn --task {name}: that takes {NEEDED_MODELS[name]}.") from None
    task.inherit(model, base.model)
    return model, inherit_weights(model, base.model)
