"""From a backbone's vectors to predictions: the next token, the class of a whole text, and that of each token."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import Cache, GenerationConfig, GenerationMixin, PreTrainedConfig
from transformers.utils import can_return_tuple

from .base import CourseModel, Keywords
from .edits import is_plain_linear
from .losses import SoftmaxSample, sampled_loss, summed_loss
from .outputs import NextTokenOutput, SequenceClassOutput, TokenClassOutput, passed_on, with_aux_loss
from .versions import cache_argument, cache_of


def keep_positions(x: Tensor, kept: int | Tensor) -> Tensor:
    """The positions of x, (batch, time, width), that `logits_to_keep` asks for.

    That is a number of last positions, with 0 for all; some positions, for all rows or for each; or a mask.
    """
    if isinstance(kept, int):
        return x[:, -kept:]
    if kept.ndim == 1:
        return x[:, kept]
    if kept.dtype == torch.bool:
        return x[kept]
    return x.take_along_dim(kept[..., None], dim=1)


def latest_tokens(
    context: int | None, input_ids: Tensor, attention_mask: Tensor | None, logits_to_keep: int | None
) -> dict[str, object]:
    """The inputs of a generation step that starts afresh, with no cache, from the last `context` tokens."""
    window = slice(-context if context else None, None)
    inputs: dict[str, object] = {"input_ids": input_ids[:, window], "use_cache": False}
    if attention_mask is not None:
        inputs["attention_mask"] = attention_mask[:, window]
    if logits_to_keep is not None:
        inputs["logits_to_keep"] = logits_to_keep
    return inputs


def textbook_generation(config: PreTrainedConfig) -> GenerationConfig:
    """Sampling from the model's own distribution; by default `generate` hides a top-k of 50."""
    tokens = {name: getattr(config, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")}
    return GenerationConfig(do_sample=True, top_k=0, temperature=1.0, **tokens)


class NextTokenHead(CourseModel, GenerationMixin):
    """The causal contract, over a backbone: logits[:, t] score the token that follows token t."""

    _auto_class = "AutoModelForCausalLM"
    _tied_weights_keys = {"lm_head.weight": "model.embed_tokens.weight"}
    takes_targets = True

    model: CourseModel
    lm_head: nn.Linear

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        position_ids: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        cache: Cache | None = None,
        use_cache: bool | None = None,
        labels: Tensor | None = None,
        targets: Tensor | None = None,
        logits_to_keep: int | Tensor = 0,
        past_key_values: Cache | None = None,
        smoothing: float = 0.0,
        softmax_sample: SoftmaxSample | None = None,
        **kwargs: Keywords,
    ) -> NextTokenOutput:
        """`labels` follow Hugging Face: shifted here, with a mean loss and the logits in return.

        `targets` are the quick way to train: already shifted, with a summed loss and no logits. `smoothing` is their
        label smoothing: Trainer would take any argument with "label" in its name for labels. With a `softmax_sample`,
        they are set against its tokens, and not against the whole vocabulary.
        `past_key_values` is the older name of `cache`.
        """
        backbone = self.model(
            input_ids=input_ids,
            attention_mask=attention_mask,
            position_ids=position_ids,
            inputs_embeds=inputs_embeds,
            cache=cache if past_key_values is None else past_key_values,
            use_cache=use_cache,
            **kwargs | {"return_dict": True},
        )
        x = backbone.last_hidden_state
        others = passed_on(backbone) | cache_argument(cache_of(backbone))
        if targets is not None and softmax_sample is not None and is_plain_linear(self.lm_head):
            return NextTokenOutput(loss=sampled_loss(x, self.lm_head, targets, softmax_sample), **others)
        if targets is not None:
            return NextTokenOutput(loss=summed_loss(x, self.lm_head, targets, smoothing), **others)
        logits = self.lm_head(keep_positions(x, logits_to_keep))
        loss = None
        if labels is not None:
            loss = with_aux_loss(self.loss_function(logits, labels, logits.shape[-1], **kwargs), backbone)
        return NextTokenOutput(loss=loss, logits=logits, **others)


class SequenceClassHead(CourseModel):
    """One class for a whole text, from the vector that `pool` draws out of its tokens."""

    _auto_class = "AutoModelForSequenceClassification"

    model: CourseModel
    classifier: nn.Linear

    def pool(self, x: Tensor, real: Tensor) -> Tensor:
        """(batch, time, width) -> (batch, width). `real` is (batch, time): 1 on the tokens, and 0 on padding.

        By default it is the last real token's vector: from left to right, no other has seen the whole text.
        """
        batch, length = real.shape
        last = (real.float() * torch.arange(length, device=x.device)).argmax(1)
        return x[torch.arange(batch, device=x.device), last]

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **kwargs: Keywords,
    ) -> SequenceClassOutput:
        kwargs["return_dict"] = True
        backbone = self.model(input_ids, attention_mask, token_type_ids=token_type_ids, **kwargs)
        x = backbone.last_hidden_state
        real = torch.ones_like(x[..., 0]) if attention_mask is None else attention_mask.to(x.dtype)
        logits = self.classifier(self.pool(x, real))
        loss = None
        if labels is not None:
            loss = with_aux_loss(self.loss_function(labels, logits, self.config, **kwargs), backbone)
        return SequenceClassOutput(loss=loss, logits=logits, **passed_on(backbone))


class TokenClassHead(CourseModel):
    """One class for each token, such as its part of speech."""

    _auto_class = "AutoModelForTokenClassification"

    model: CourseModel
    classifier: nn.Linear

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **kwargs: Keywords,
    ) -> TokenClassOutput:
        kwargs["return_dict"] = True
        backbone = self.model(input_ids, attention_mask, token_type_ids=token_type_ids, **kwargs)
        logits = self.classifier(F.dropout(backbone.last_hidden_state, self.config.dropout, self.training))
        loss = None
        if labels is not None:
            loss = with_aux_loss(self.loss_function(logits, labels, self.config, **kwargs), backbone)
        return TokenClassOutput(loss=loss, logits=logits, **passed_on(backbone))
