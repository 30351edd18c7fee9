"""The five rules. Each takes a model in eval mode."""

import inspect
import tempfile
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import PreTrainedModel

from ..common.terminal import without_weight_bars
from ..inference.capabilities import history_of
from ..language import Message
from ..models.base import CourseModel
from ..models.parts import forgetting
from ..models.versions import cache_argument, cache_of
from .probes import (
    BrokenRule,
    NotApplicable,
    agree,
    describe,
    first_to_differ,
    gap,
    inputs_for,
    predictions,
    random_texts,
)

Rule = Callable[[PreTrainedModel], str]
SIDES = {"left": Message("left"), "right": Message("right")}
USUAL_LEAKS = {
    "norm": Message(
        "A norm that averages over time (dim 1) mixes later tokens into earlier ones. Average over the channels of "
        "each token (dim=-1)."
    ),
    "attention": Message("Add the mask to the scores before the softmax: it is what hides the later tokens."),
    "mlp": Message("An MLP should work on each token alone, and never average, flip or convolve over time (dim 1)."),
    "activation": Message("An activation should work on each number alone."),
    "positions": Message("A position encoding should depend on the positions only, and not mix the tokens."),
}


def no_look_at_the_future(model: PreTrainedModel) -> str:
    """Change the end of each text, and see that the predictions before it stay as they were."""
    texts = random_texts(model)
    outputs = predictions(model, **inputs_for(model, texts))
    if not outputs.nan_to_num(neginf=0, nan=torch.inf, posinf=torch.inf).isfinite().all():
        raise BrokenRule("The model's outputs hold NaN or an infinity. Look for a division by 0, or a negative root.")
    if not model.can_generate():
        raise NotApplicable("this model does not predict the next token, so it may read the whole text.")
    for training in (False, True):
        model.train(training)
        for kept in range(1, texts.shape[1]):
            changed = torch.cat([texts[:, :kept], random_texts(model)[:, kept:]], dim=1)
            _require_the_same_start(model, texts, changed, kept)
    return Message("Changing the later tokens changes no earlier prediction, in training mode too.")


def _require_the_same_start(model: PreTrainedModel, texts: Tensor, changed: Tensor, kept: int) -> None:
    def start(x: Tensor) -> Tensor:
        return x[:, :kept]

    before = start(predictions(model, **inputs_for(model, texts)))
    after = start(predictions(model, **inputs_for(model, changed)))
    if agree(before, after):
        return
    culprit, kind = describe(
        model, first_to_differ(model, (inputs_for(model, texts), start), (inputs_for(model, changed), start))
    )
    mode = Message(" in training mode") if model.training else ""
    raise BrokenRule(
        Message(
            "The model looks at the future{mode}: changing the later tokens of a text moved an earlier prediction by "
            "{gap:.2g}. So it can read the token that it should predict, and its loss would mean nothing. The leak "
            "starts in {culprit}. {advice}",
            mode=mode,
            gap=gap(before, after),
            culprit=culprit,
            advice=USUAL_LEAKS.get(kind or "", ""),
        )
    )


def padding_changes_nothing(model: PreTrainedModel) -> str:
    """Score a short text alone, then padded in a batch with longer ones."""
    # Of the stock models, all but the causal ones count their positions from the left edge, padding included.
    is_causal = model.can_generate() and not model.config.is_encoder_decoder
    sides = ["right", "left"] if isinstance(model, CourseModel) or is_causal else ["right"]
    for side in sides:
        _require_the_same_when_padded(model, side)
        if model.config.is_encoder_decoder:
            _require_the_same_when_the_source_is_padded(model, side)
    return Message(
        "A text gets the same predictions alone as in a batch, padded on the {sides}.",
        sides=Message("right or the left") if len(sides) > 1 else SIDES["right"],
    )


def _padding_id(model: PreTrainedModel) -> int:
    return getattr(model.config, "pad_token_id", None) or 0


def _require_the_same_when_padded(model: PreTrainedModel, side: str) -> None:
    texts = random_texts(model)
    real = torch.ones_like(texts)
    length = texts.shape[1]
    short = slice(0, (length + 1) // 2) if side == "right" else slice(length // 2, length)
    real[0] = F.pad(real[0, short], (short.start, length - short.stop))
    alone = inputs_for(model, texts[:1, short])
    padded = inputs_for(model, texts.masked_fill(real == 0, _padding_id(model)), real)
    takes_positions = "position_ids" in inspect.signature(model.forward).parameters
    if side == "left" and takes_positions and not isinstance(model, CourseModel):  # as `generate` would
        padded["position_ids"] = (real.cumsum(1) - 1).clamp(min=0)

    def short_text(x: Tensor) -> Tensor:
        is_one_class_a_text = x.ndim == 2
        return x[:1] if is_one_class_a_text else x[:1, short]

    expected = predictions(model, **alone)
    found = short_text(predictions(model, **padded))
    if not agree(expected, found):
        culprit, _ = describe(model, first_to_differ(model, (alone, torch.clone), (padded, short_text)))
        raise BrokenRule(
            "A text's predictions moved by {gap:.2g} once it was padded on the {side}, beside other texts. So its "
            "score would depend on its batch. It starts in {culprit}, which may average over time (dim 1) or over the "
            "batch (dim 0), or read other tokens without heeding attention_mask, and so take in the padding or the "
            "other texts.",
            gap=gap(expected, found),
            side=SIDES[side],
            culprit=culprit,
        )


def _require_the_same_when_the_source_is_padded(model: PreTrainedModel, side: str) -> None:
    inputs = inputs_for(model, random_texts(model))
    source = inputs["input_ids"]
    padding = (0, 2) if side == "right" else (2, 0)
    padded = {
        "input_ids": F.pad(source, padding, value=_padding_id(model)),
        "attention_mask": F.pad(torch.ones_like(source), padding),
    }
    expected = predictions(model, **inputs)
    found = predictions(model, **inputs | padded)
    if not agree(expected, found):
        raise BrokenRule(
            "A target's predictions moved by {gap:.2g} once its source was padded on the {side}. So a translation "
            "would depend on its batch. Some part of the encoder may average over time (dim 1), or attention may "
            "ignore its mask, and so take in the padding.",
            gap=gap(expected, found),
            side=SIDES[side],
        )


def cache_changes_nothing(model: PreTrainedModel) -> str:
    """Feed the texts one token at a time, as generation does, and compare with one pass over the whole."""
    if not model.can_generate():
        raise NotApplicable("this model does not generate.")
    texts = random_texts(model)
    whole = predictions(model, **inputs_for(model, texts))
    cache = None
    for position in range(texts.shape[1]):
        start = 0 if cache is None else position
        with torch.no_grad():
            output = model(**inputs_for(model, texts[:, start : position + 1]), use_cache=True, **cache_argument(cache))
        cache = cache_of(output)
        if not agree(whole[:, position], output.logits[:, -1]):
            raise BrokenRule(
                "Fed one token at a time, the model's prediction at position {position} is off by {gap:.2g}. So it "
                "would generate from other probabilities than those that it learnt. Some part reads other positions "
                "than its own: later ones, which do not exist yet, or earlier ones, which the cache does not keep. If "
                "an earlier rule failed, mend that first. If not, the part must not be marked `cacheable`.",
                position=position,
                gap=gap(whole[:, position], output.logits[:, -1]),
            )
    return Message("One token at a time gives the same predictions as the whole text at once.")


def gradients_reach_every_weight(model: PreTrainedModel) -> str:
    weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    if not weights:
        raise NotApplicable("this model has no weight to learn.")
    with torch.enable_grad():
        output = model.train()(**inputs_for(model, random_texts(model)))
        if "logits" not in output:
            raise NotApplicable("this model has no head, and so no loss.")
        loss = (output.logits * torch.randn_like(output.logits)).sum() + output.get("aux_loss", 0)
        gradients = torch.autograd.grad(loss, list(weights.values()), allow_unused=True)

    for name, gradient in zip(weights, gradients, strict=True):
        # No token of these few may have chosen an expert, and a softmax ignores a bias that all its scores share.
        may_be_zero = ".experts." in name or name.endswith(".bias")
        if gradient is None or not (gradient.any() or may_be_zero):
            raise BrokenRule(
                "No gradient reaches {name}, so training would never change it. Either `forward` does not use it, or "
                "something on its way to the loss stops the gradient: detach(), .data, no_grad(), round() or argmax().",
                name=name,
            )
        if not gradient.isfinite().all():
            raise BrokenRule(
                "The gradient of {name} holds NaN or an infinity, so training would fail at its first step. A root or "
                "a logarithm of 0 has no slope: add a small epsilon inside it.",
                name=name,
            )
    return Message("All {count} tensors of weights get a gradient.", count=len(weights))


def save_loads_back(model: PreTrainedModel) -> str:
    texts = random_texts(model)
    expected = predictions(model, **inputs_for(model, texts))
    user_parts = history_of(model.config).user_parts
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, without_weight_bars():
        model.save_pretrained(folder)
        with forgetting(user_parts.values()):  # so that it is their saved source that runs
            again = type(model).from_pretrained(folder, trust_remote_code=bool(user_parts))
        found = predictions(again.to(model.device).eval(), **inputs_for(model, texts))
    if not agree(expected, found):
        raise BrokenRule(
            "Saved and loaded again, the model's predictions moved by {gap:.2g}. So it depends on something that is "
            "not saved. Keep each tensor that is random or that changes in an nn.Parameter, or in an nn.Buffer if it "
            "is not learnt.",
            gap=gap(expected, found),
        )
    return Message("Saved and loaded again, it gives the same predictions.")


RULES: dict[str, Rule] = {
    Message("no look at the future"): no_look_at_the_future,
    Message("padding changes nothing"): padding_changes_nothing,
    Message("the cache changes nothing"): cache_changes_nothing,
    Message("gradients reach every weight"): gradients_reach_every_weight,
    Message("a save loads back"): save_loads_back,
}
