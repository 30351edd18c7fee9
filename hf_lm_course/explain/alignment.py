"""Which tokens of the source an encoder-decoder looks at, as it writes each token of a translation."""

from dataclasses import dataclass

import numpy as np
import torch

from ..common.errors import UserError
from ..inference.language_model import LanguageModel, require_known, require_room
from ..inference.pair_ids import decoder_opening, source_ids, target_ids, target_texts
from ..inference.translation import translate_ids
from ..options import TranslationOptions
from .attention_weights import Attention, attention_weights, require_few_weights
from .spelling import labels


@dataclass
class Alignment(Attention):
    """`tokens` are the target's. Row i of the weights is where the model looks in the source to write token i."""

    source_tokens: list[str]
    target: str

    @property
    def looked_at(self) -> list[str]:
        return self.source_tokens

    def select(self, layer: int | None = None, head: int | None = None) -> list[list[float]]:
        """By default, the mean over the heads of the last layer."""
        layer = len(self.weights) if layer is None else layer
        heads = range(1, len(self.weights[0]) + 1) if head is None else [head]
        return np.mean([Attention.select(self, layer, each) for each in heads], axis=0).tolist()


def has_alignment(loaded: LanguageModel) -> bool:
    return loaded.is_encoder_decoder and loaded.capabilities.aligns


def align(loaded: LanguageModel, source_text: str, target_text: str | None) -> Alignment:
    """With no target, it is the model's own greedy translation."""
    if not has_alignment(loaded):
        raise UserError("{model} has attention=none: it never looks back at the source.", model=loaded.name)
    if not source_text.strip():
        raise UserError("Give a source to align: the text is empty.")
    [source] = source_ids(loaded, [source_text])
    require_room(loaded, source)
    require_few_weights(loaded, len(source), 2 * len(source))
    opening = decoder_opening(loaded)
    if target_text is None:
        [written] = translate_ids(loaded, [source], TranslationOptions())
        target = written[len(opening) - 1 :]
    else:
        [target] = target_ids(loaded, [target_text])
    read = opening + target[:-1]
    require_room(loaded, read)
    require_known(loaded, max(source + target))
    require_few_weights(loaded, len(read), max(len(read), len(source)))

    inputs = {"input_ids": torch.tensor([source]), "decoder_input_ids": torch.tensor([read])}
    layers = attention_weights(loaded, inputs, "cross_attentions")
    return Alignment(
        tokens=labels(loaded.tokenizer, target),
        weights=[weights[:, -len(target) :].tolist() for weights in layers],
        source_tokens=labels(loaded.tokenizer, source),
        target=target_texts(loaded, [target])[0].strip(),
    )
