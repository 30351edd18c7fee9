"""Pseudo-likelihood: the sum of log P(token | the others), each token masked in turn (Salazar et al. 2020).

The later pieces of a word are masked along with it (Kauf and Ivanova 2023). Otherwise `nard` gives `re` away,
and rare words look likely.
"""

import numpy as np
import torch
from torch import Tensor

from ..common.arrays import Flags, Scores
from ..common.errors import UserError
from ..tokenization.ids import TokenStream
from ..tokenization.words import continues_word
from .causal_scores import batches_by_length, most_logits, padded_places
from .language_model import LanguageModel, evaluating, require_known
from .measures import Measure, columns_of, log_prob_only

# In one text. Each token takes a pass over a whole context, which is hundreds of times the work of a causal model.
MOST_TOKENS = 20_000
HEADS = {"bert": "cls", "roberta": "lm_head", "xlm-roberta": "lm_head", "camembert": "lm_head"}  # by model_type


def masked_logits(loaded: LanguageModel, inputs: Tensor, is_real: Tensor, columns: Tensor) -> Tensor:
    """The logits at one position of each row: (rows, vocabulary)."""
    model = loaded.model
    with evaluating(model), torch.inference_mode():
        if loaded.is_ours:  # they compute only the logits that are asked for
            return model(input_ids=inputs, attention_mask=is_real, logits_to_keep=columns[:, None]).logits[:, 0]
        rows = torch.arange(len(inputs), device=inputs.device)
        if head := HEADS.get(model.config.model_type):  # at every position, it would cost more than all the blocks
            states = model.base_model(input_ids=inputs, attention_mask=is_real.long()).last_hidden_state
            return model.get_submodule(head)(states[rows, columns])
        return model(input_ids=inputs, attention_mask=is_real.long()).logits[rows, columns]


def require_short_texts(loaded: LanguageModel, stream: TokenStream) -> None:
    """Word2Vec has no context, but a window of a few words, so it needs no limit."""
    longest = int(np.diff(stream.offsets).max(initial=0)) - 2  # less BOS and EOS
    if loaded.context and longest > MOST_TOKENS:
        raise UserError(
            "A masked model runs once for each token, so it scores texts of {most_tokens:,} tokens at most, and one "
            "here has {longest:,}. Cut it into sentences or paragraphs, one to a line.",
            most_tokens=MOST_TOKENS,
            longest=longest,
        )


def _window_size(loaded: LanguageModel, window: int | None) -> int:
    if window and not 3 <= window <= (loaded.context or window):
        raise UserError(
            "--window must hold BOS, a token and EOS, and cannot exceed {model}'s context.", model=loaded.name
        )
    neighbours = loaded.capabilities.reach or 256  # on each side
    return window or loaded.context or 2 * neighbours + 3


def pseudo_log_probs(
    loaded: LanguageModel,
    stream: TokenStream,
    batch_size: int = 32,
    window: int | None = None,
    measure: Measure | None = None,
    wanted: Flags | None = None,
) -> Scores:
    """One figure for each id of the stream, in nats; 0 for the two tokens that frame each document.

    With a `measure`, each id has a row of figures instead. An id that is not `wanted` gets 0, and takes no time.
    """
    model = loaded.model
    ids = stream.ids
    size = _window_size(loaded, window)
    require_short_texts(loaded, stream)
    require_known(loaded, int(ids.max(initial=0)))
    word_number = np.cumsum(~continues_word(loaded.tokenizer, ids))

    is_target = np.ones(len(ids), bool) if wanted is None else wanted.copy()
    is_target[stream.offsets[:-1]] = False
    is_target[stream.offsets[1:] - 1] = False
    targets = np.flatnonzero(is_target)

    # Each target has a row of its own. In a long document, that is a window with the target in its middle.
    document = np.searchsorted(stream.offsets, targets, "right") - 1
    document_starts = stream.offsets[document]
    document_ends = stream.offsets[document + 1]
    latest_starts = np.maximum(document_starts, document_ends - size)
    starts = np.clip(targets - size // 2, document_starts, latest_starts)
    ends = np.minimum(starts + size, document_ends)

    if loaded.is_ours:
        batches = batches_by_length(ends - starts, 8 * batch_size, tokens=4096)
    else:
        batches = batches_by_length(ends - starts, batch_size, 4 * most_logits(model) // model.config.vocab_size)
    scores = np.zeros((len(ids), columns_of(measure)))
    for batch in batches:
        rows = np.arange(len(batch))
        target = targets[batch]
        places, is_real = padded_places(starts[batch], ends[batch])
        # A window is framed as a document is, by BOS and EOS.
        places[:, 0] = document_starts[batch]
        places[rows, is_real.sum(1) - 1] = document_ends[batch] - 1

        in_same_word = word_number[places] == word_number[target, None]
        is_hidden = in_same_word & (places >= target[:, None])
        inputs = np.where(is_hidden, loaded.tokenizer.mask_token_id, ids[places])
        logits = masked_logits(
            loaded,
            inputs=torch.from_numpy(inputs).long().to(model.device),
            is_real=torch.from_numpy(is_real).to(model.device),
            columns=torch.from_numpy(target - starts[batch]).to(model.device),
        )
        tokens = torch.from_numpy(ids[target]).long().to(model.device)
        scores[target] = (measure or log_prob_only)(logits.float().log_softmax(-1), tokens).cpu().numpy()
    return scores[:, 0] if measure is None else scores
