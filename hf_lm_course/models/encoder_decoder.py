"""What the two families of encoder-decoders share: P(target | source), one token of the target at a time.

An encoder reads the whole source. A decoder reads the target so far, looks at the encoder's states, and predicts the
next token. Both use one vocabulary and one table of embeddings.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers import GenerationConfig, GenerationMixin, PreTrainedConfig
from transformers.utils import can_return_tuple

from .base import CourseConfig, CourseModel, Keywords
from .beam_search import BeamSearch
from .capabilities import Capabilities
from .losses import IGNORE, summed_loss
from .outputs import BackboneOutput, EncoderDecoderOutput, TranslationOutput, Wanted, find_wanted, with_aux_loss
from .source import Source, TranslationCache
from .versions import cache_argument, cache_of

OBJECTIVES = ("translation", "span_corruption")


class EncoderDecoderConfig(CourseConfig):
    is_encoder_decoder: bool = True
    decoder_start_token_id: int | None = None  # BOS, unless it is given
    objective: str = "translation"

    def capabilities(self) -> Capabilities:
        return Capabilities(aligns=True, fills_gaps=self.objective == "span_corruption")

    def check(self) -> None:
        super().check()
        if self.decoder_start_token_id is None:
            self.decoder_start_token_id = self.bos_token_id
        self.require_choice("objective", OBJECTIVES)


class Side:
    """A config as the encoder or the decoder sees it, with a few fields changed."""

    def __init__(self, whole: PreTrainedConfig, **changes: object) -> None:
        vars(self).update(changes, whole=whole)

    def __getattr__(self, name: str) -> Keywords:
        if name == "whole":  # a copy is asked for its fields before it has any
            raise AttributeError(name)
        return getattr(self.whole, name)


class EncoderDecoder(CourseModel):
    """The ids of a source and of a target -> one vector for each token of the target.

    A subclass builds `embed_tokens`, `encoder` and `decoder`.
    """

    _auto_class = "AutoModel"
    _keys_to_ignore_on_load_unexpected = ["lm_head"]

    def embed(self, ids: Tensor | None) -> Tensor:
        return self.embed_tokens(ids)

    def encode(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
    ) -> BackboneOutput:
        x = self.embed(input_ids) if inputs_embeds is None else inputs_embeds
        return self.encoder(x, attention_mask, find_wanted(self.config, output_attentions, output_hidden_states))

    def get_encoder(self, modality: str | None = None) -> nn.Module:
        return SourceReader(self)

    def start_cache(self, states: Tensor, attention_mask: Tensor | None, rows: int) -> TranslationCache:
        """For a decoder of so many rows, which has read nothing yet."""
        source = Source(states, _real(attention_mask), keeps_projections=True)
        return TranslationCache(self.decoder.start(source, rows), source)

    def decode(self, x: Tensor, mask: Tensor | None, cache: TranslationCache, wanted: Wanted) -> BackboneOutput:
        """Read more of the target, and move the cache on."""
        output = self.decoder(x, mask, cache.source, cache.own, wanted)
        cache.own = cache_of(output)
        return output

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: BackboneOutput | tuple[Tensor, ...] | None = None,
        cache: TranslationCache | None = None,
        inputs_embeds: Tensor | None = None,
        decoder_inputs_embeds: Tensor | None = None,
        use_cache: bool | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Keywords,
    ) -> EncoderDecoderOutput:
        cache = kwargs.get("past_key_values", cache)  # its older name
        if cache is not None and not isinstance(cache, TranslationCache):
            raise ValueError("this model makes its own cache: pass none, or the one that it returned")
        if decoder_input_ids is None and decoder_inputs_embeds is None:
            raise ValueError("an encoder-decoder needs decoder_input_ids or labels. To translate, call generate")
        if encoder_outputs is None:
            encoder_outputs = self.encode(
                input_ids, attention_mask, inputs_embeds, output_attentions, output_hidden_states
            )
        states = encoder_outputs[0]

        x = self.embed(decoder_input_ids) if decoder_inputs_embeds is None else decoder_inputs_embeds
        wanted = find_wanted(self.config, output_attentions, output_hidden_states)
        if use_cache and cache is None:
            cache = self.start_cache(states, attention_mask, len(x))
        if cache is None:
            decoded = self.decoder(x, decoder_attention_mask, Source(states, _real(attention_mask)), None, wanted)
        else:
            decoded = self.decode(x, decoder_attention_mask, cache, wanted)

        aux_losses = [getattr(side, "aux_loss", None) for side in (encoder_outputs, decoded)]
        present = [loss for loss in aux_losses if loss is not None]
        return EncoderDecoderOutput(
            last_hidden_state=decoded.last_hidden_state,
            decoder_hidden_states=decoded.hidden_states,
            decoder_attentions=decoded.attentions,
            cross_attentions=decoded.cross_attentions,
            encoder_last_hidden_state=states,
            encoder_hidden_states=getattr(encoder_outputs, "hidden_states", None),
            encoder_attentions=getattr(encoder_outputs, "attentions", None),
            aux_loss=torch.stack(present).mean() if present else None,
            **cache_argument(cache),
        )


def _real(attention_mask: Tensor | None) -> Tensor | None:
    return None if attention_mask is None else attention_mask.bool()


class SourceReader(nn.Module):
    """The encoder with its embeddings, as the one module that `generate` asks for."""

    def __init__(self, model: EncoderDecoder) -> None:
        super().__init__()
        self.model = model

    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        inputs_embeds: Tensor | None = None,
        output_attentions: bool | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool = True,
    ) -> BackboneOutput:
        return self.model.encode(input_ids, attention_mask, inputs_embeds, output_attentions, output_hidden_states)


def translation_generation(config: PreTrainedConfig) -> GenerationConfig:
    """A translation is the likeliest text, not a sample."""
    names = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
    tokens = {name: getattr(config, name) for name in names}
    return GenerationConfig(max_length=config.max_position_embeddings, **tokens)


class TranslationHead(CourseModel, GenerationMixin):
    """logits[:, t] score the token of the target that follows the decoder's input t."""

    _auto_class = "AutoModelForSeq2SeqLM"
    _tied_weights_keys = {"lm_head.weight": "model.embed_tokens.weight"}
    takes_targets = True

    model: EncoderDecoder
    lm_head: nn.Linear

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False

    def get_encoder(self, modality: str | None = None) -> nn.Module:
        return self.model.get_encoder()

    def prepare_decoder_input_ids_from_labels(self, labels: Tensor) -> Tensor:
        """Teacher forcing: the decoder reads the right target, one token late."""
        shifted = F.pad(labels[:, :-1], (1, 0), value=self.config.decoder_start_token_id)
        return shifted.masked_fill(shifted == IGNORE, self.config.pad_token_id or 0)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        decoder_input_ids: Tensor | None = None,
        decoder_attention_mask: Tensor | None = None,
        encoder_outputs: BackboneOutput | tuple[Tensor, ...] | None = None,
        cache: TranslationCache | None = None,
        inputs_embeds: Tensor | None = None,
        decoder_inputs_embeds: Tensor | None = None,
        use_cache: bool | None = None,
        labels: Tensor | None = None,
        targets: Tensor | None = None,
        smoothing: float = 0.0,
        past_key_values: TranslationCache | None = None,
        num_items_in_batch: int | Tensor | None = None,
        **kwargs: Keywords,
    ) -> TranslationOutput:
        """`labels` follow Hugging Face: the target's tokens and EOS, with a mean loss and the logits in return.

        `targets` are the quick way to train: the same, with a summed loss and no logits. `smoothing` is their
        label smoothing: Trainer would take any argument with "label" in its name for labels.
        `past_key_values` is the older name of `cache`.
        """
        if labels is not None and decoder_input_ids is None and decoder_inputs_embeds is None:
            decoder_input_ids = self.prepare_decoder_input_ids_from_labels(labels)
        backbone = self.model(
            input_ids=input_ids,
            attention_mask=attention_mask,
            decoder_input_ids=decoder_input_ids,
            decoder_attention_mask=decoder_attention_mask,
            encoder_outputs=encoder_outputs,
            cache=cache if past_key_values is None else past_key_values,
            inputs_embeds=inputs_embeds,
            decoder_inputs_embeds=decoder_inputs_embeds,
            use_cache=use_cache,
            **kwargs | {"return_dict": True},
        )
        others = dict(backbone)
        x = others.pop("last_hidden_state")
        if targets is not None:
            return TranslationOutput(loss=summed_loss(x, self.lm_head, targets, smoothing), **others)
        logits = self.lm_head(x)
        loss = None
        if labels is not None:
            summed = F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten(), reduction="sum")
            count = (labels != IGNORE).sum() if num_items_in_batch is None else num_items_in_batch
            loss = with_aux_loss(summed / count, backbone)
        return TranslationOutput(loss=loss, logits=logits, **others)

    @torch.inference_mode()
    def quick_translate(
        self, input_ids: Tensor, attention_mask: Tensor, beams: int, length_penalty: float, max_new_tokens: int
    ) -> list[list[int]] | None:
        """The new tokens that `generate` would give for each text, EOS included. None if only `generate` will do."""
        if self.training or not self.is_as_built() or not isinstance(self.config.eos_token_id, int):
            return None
        states = self.model.encode(input_ids, attention_mask).last_hidden_state
        cache = self.model.start_cache(states, attention_mask, rows=len(input_ids))
        search = BeamSearch(len(input_ids), beams, length_penalty, self.config.eos_token_id, input_ids.device)

        tokens = torch.full_like(input_ids[:, 0], self.config.decoder_start_token_id)
        for length in range(1, max_new_tokens + 1):
            decoded = self.model.decode(self.model.embed(tokens[:, None]), None, cache, Wanted())
            logits = self.lm_head(decoded.last_hidden_state[:, 0])
            best = logits.float().log_softmax(-1).topk(min(search.tokens_weighed, logits.shape[1]))
            tokens, rows, texts = search.advance(best.values, best.indices, is_last=length == max_new_tokens)
            if len(texts) == 0:
                break
            cache.reorder_cache(rows)
            if len(texts) < len(cache.source.states):
                cache.source.keep(texts)
        return search.best
