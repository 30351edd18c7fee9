"""What the views of a causal model share: its next-token distribution, and tokens as they are shown."""

import inspect
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from transformers import PreTrainedModel

from ..inference.language_model import LanguageModel, evaluating, require_known
from ..language import Message
from .spelling import text_of

TEXTS_AT_ONCE = 64


def reach(loaded: LanguageModel) -> int | None:
    """How many of the latest tokens can bear on a prediction: an n-gram's order, or a context. None means all."""
    return loaded.capabilities.reach or loaded.context


def last_logits_only(model: PreTrainedModel, count: int = 1) -> dict[str, int]:
    """The keyword that spares a model the logits of the earlier tokens, if it takes one."""
    return {"logits_to_keep": count} if "logits_to_keep" in inspect.signature(model.forward).parameters else {}


def next_log_probs(loaded: LanguageModel, texts: Sequence[Sequence[int]]) -> Tensor:
    """For texts of one length, log P(next token): (texts, vocabulary), on the CPU."""
    model = loaded.require("causal", to=Message("predict the next token")).model
    ids = torch.tensor(texts)
    require_known(loaded, int(ids.max()))
    latest = reach(loaded)
    if latest:
        ids = ids[:, -latest:]
    last_only = last_logits_only(model)
    log_probs = []
    with evaluating(model), torch.inference_mode():
        for batch in ids.split(TEXTS_AT_ONCE):
            logits = model(input_ids=batch.to(model.device), use_cache=False, **last_only).logits[:, -1]
            log_probs.append(logits.float().log_softmax(-1).cpu())
    return torch.cat(log_probs)


def token_log_probs(loaded: LanguageModel, texts: Sequence[Sequence[int]], last: int) -> Tensor:
    """For texts of one length, log P of each of the `last` tokens, given those before it: (texts, last)."""
    model = loaded.model
    ids = torch.tensor(texts)
    require_known(loaded, int(ids.max()))
    log_probs = []
    with evaluating(model), torch.inference_mode():
        for batch in ids.to(model.device).split(max(1, TEXTS_AT_ONCE // last)):
            logits = model(input_ids=batch[:, :-1], use_cache=False, **last_logits_only(model, last)).logits[:, -last:]
            log_probs.append(logits.float().log_softmax(-1).gather(2, batch[:, -last:, None])[..., 0].cpu())
    return torch.cat(log_probs)


def spelt(loaded: LanguageModel, ids: Iterable[int]) -> str:
    return text_of(loaded.tokenizer, ids)
