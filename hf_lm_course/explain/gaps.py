"""An encoder-decoder's guesses for a gap in a text, which a sentinel marks."""

import copy
import math
from collections import defaultdict

import torch
from transformers import GenerationConfig

from ..common.errors import UserError
from ..inference.language_model import LanguageModel, evaluating, require_known, require_room
from ..inference.pair_ids import decoder_opening, source_ids, target_texts
from ..tokenization.ids import boundaries
from ..tokenization.sentinels import sentinel_ids
from ..tokenization.words import special_ids

LONGEST_SPAN = 8
MOST_GUESSES = 100


def fill_gap(loaded: LanguageModel, before: list[int], after: list[int], count: int) -> list[tuple[str, float]]:
    """The likeliest spans between these ids, by a beam search. A span ends at the next sentinel, or at EOS."""
    sentinels = sentinel_ids(loaded.tokenizer)
    if len(sentinels) < 2:
        raise UserError(
            "{model} cannot fill a gap, as it has no sentinels. Train one with --set objective=span_corruption.",
            model=loaded.name,
        )
    if count > MOST_GUESSES:
        raise UserError(
            "--count is {most_guesses} at most for an encoder-decoder, which searches for each span.",
            most_guesses=MOST_GUESSES,
        )
    [frame] = source_ids(loaded, [""])  # BOS, if this model reads one, and EOS
    source = [*frame[:-1], *before, sentinels[0], *after, frame[-1]]
    require_room(loaded, source)
    require_known(loaded, max(source))
    opening = [*decoder_opening(loaded), sentinels[0]]
    endings = [sentinels[1], boundaries(loaded.tokenizer)[1]]

    beams = 2 * count + 2  # a span may be found with each of the two endings
    model = copy.copy(loaded.model)  # shares the weights, and leaves the caller's model as it is
    model.generation_config = GenerationConfig(
        eos_token_id=endings, pad_token_id=endings[0], decoder_start_token_id=opening[0]
    )
    with evaluating(model):
        found = model.generate(
            input_ids=torch.tensor([source], device=model.device),
            attention_mask=torch.ones(1, len(source), dtype=torch.long, device=model.device),
            decoder_input_ids=torch.tensor([opening], device=model.device),
            num_beams=beams,
            num_return_sequences=beams,
            length_penalty=0.0,
            min_new_tokens=1,
            max_new_tokens=LONGEST_SPAN + 1,
            suppress_tokens=sorted(special_ids(loaded.tokenizer) - set(endings)),
            output_scores=True,
            return_dict_in_generate=True,
        )
    probabilities: defaultdict[str, float] = defaultdict(float)
    rows = found.sequences[:, len(opening) :].tolist()
    for ids, span, log_prob in zip(rows, target_texts(loaded, rows), found.sequences_scores.tolist(), strict=True):
        has_ended = any(token in endings for token in ids)
        probabilities[span.strip() if has_ended else f"{span.strip()}…"] += math.exp(log_prob)
    return sorted(probabilities.items(), key=lambda guess: guess[1], reverse=True)[:count]
