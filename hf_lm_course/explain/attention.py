"""What each token of a text looks at."""

import torch

from ..common.errors import UserError
from ..inference.language_model import ModelSource, require_known, require_room
from ..inference.loading import load_model
from ..inference.notices import note_prompt
from ..inference.prompts import prompt_ids
from ..machine.effects import with_threads_and_plugins
from ..options import LoadOptions, takes_options
from ..tokenization.ids import boundaries
from .alignment import align
from .attention_weights import Attention, attention_weights, require_few_weights
from .spelling import labels


@takes_options
@with_threads_and_plugins
def attention(model: ModelSource, text: str, *, target: str | None = None, options: LoadOptions) -> Attention:
    """The attention weights of every head of every layer, for one text.

    For an encoder-decoder they are an alignment: from `target`, by default its translation, to the text.
    """
    loaded = load_model(model, options)
    note_prompt(loaded.tokenizer, text)
    if loaded.is_encoder_decoder:
        return align(loaded, text, target)
    if target is not None:
        raise UserError("--target is for an encoder-decoder, and {model} is not one.", model=loaded.name)
    if not loaded.is_transformer:
        raise UserError("{model} has no attention: that takes a Transformer.", model=loaded.name)
    ids = prompt_ids(loaded, text)
    if not loaded.is_causal:
        ids.append(boundaries(loaded.tokenizer)[1])
    require_room(loaded, ids)
    require_known(loaded, max(ids))
    require_few_weights(loaded, len(ids), len(ids))
    layers = attention_weights(loaded, {"input_ids": torch.tensor([ids])}, "attentions")
    return Attention(labels(loaded.tokenizer, ids), [weights.tolist() for weights in layers])
