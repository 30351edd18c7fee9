"""log P(token | the source, and the target's tokens before it), for every token of every target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..common.arrays import Scores
from ..tokenization.ids import TokenStream
from .causal_scores import batches_by_length, causal_log_probs, most_logits, sliding_windows
from .language_model import LanguageModel, evaluating, require_known, require_room
from .measures import Measure, columns_of, log_prob_only
from .pair_ids import OPEN_CONTEXT, decoder_opening, padded

Rows = Sequence[Sequence[int]]


class _Stretch(NamedTuple):
    """As much of one target as the decoder reads at once."""

    pair: int
    source: Sequence[int]
    read: Sequence[int]
    scored: Sequence[int]  # the tokens that the last places of `read` predict


def target_log_probs(
    loaded: LanguageModel, sources: Rows, targets: Rows, batch_size: int = 32, measure: Measure | None = None
) -> list[Scores]:
    """For each pair, a figure in nats for each id of its target. `measure` is as in `causal_log_probs`.

    Every token is scored, so that models stay comparable, even where a pair is too long for one of them: a window
    then slides over the target, and an encoder reads only the start of the source.
    """
    if loaded.is_encoder_decoder:
        return _decoder_log_probs(loaded, sources, targets, batch_size, measure)
    stream = TokenStream.of([[*source, *target] for source, target in zip(sources, targets, strict=True)])
    scores = causal_log_probs(loaded, stream, batch_size, measure=measure)
    return [scores[end - len(target) : end] for target, end in zip(targets, stream.offsets[1:], strict=True)]


def fits(loaded: LanguageModel, source: Sequence[int], target: Sequence[int]) -> bool:
    """Whether the model sees the whole source, and all the target so far, at each token."""
    if not loaded.is_encoder_decoder:
        return not loaded.context or len(source) + len(target) - 1 <= loaded.context
    read = len(decoder_opening(loaded)) + len(target) - 1
    return max(len(source), read) <= (loaded.context or OPEN_CONTEXT)


def stream_log_probs(
    loaded: LanguageModel, stream: TokenStream, source_lengths: Sequence[int], batch_size: int, measure: Measure | None
) -> Scores:
    """For `score`, whose documents are each a source and then its target: a figure for each id, 0 in the sources."""
    documents = np.split(stream.ids, stream.offsets[1:-1])
    sources = [ids[:length].tolist() for ids, length in zip(documents, source_lengths, strict=True)]
    targets = [ids[length:].tolist() for ids, length in zip(documents, source_lengths, strict=True)]
    for side in (*sources, *targets):
        require_room(loaded, side)
    scores = np.zeros(len(stream) if measure is None else (len(stream), columns_of(measure)))
    found = target_log_probs(loaded, sources, targets, batch_size, measure)
    for own_scores, end in zip(found, stream.offsets[1:], strict=True):
        scores[end - len(own_scores) : end] = own_scores
    return scores


def _stretches(loaded: LanguageModel, sources: Rows, targets: Rows) -> list[_Stretch]:
    size = loaded.context or OPEN_CONTEXT
    opening = decoder_opening(loaded)
    stretches = []
    for pair, (source, target) in enumerate(zip(sources, targets, strict=True)):
        if len(source) > size:
            source = [*source[: size - 1], source[-1]]
        ids = [*opening, *target]
        for window in sliding_windows(0, len(ids), size, max(1, size // 2)):
            scored = ids[max(window.first, len(opening)) : window.end + 1]
            stretches.append(_Stretch(pair, source, ids[window.start : window.end], scored))
    return stretches


def _decoder_log_probs(
    loaded: LanguageModel, sources: Rows, targets: Rows, batch_size: int, measure: Measure | None
) -> list[Scores]:
    model = loaded.model
    require_known(loaded, max(max(ids) for ids in (*sources, *targets)))
    stretches = _stretches(loaded, sources, targets)
    lengths = np.array([max(len(stretch.source), len(stretch.read)) for stretch in stretches])
    found: dict[int, Scores] = {}
    with evaluating(model), torch.inference_mode():
        for rows in batches_by_length(lengths, batch_size, most_logits(model) // model.config.vocab_size):
            batch = [stretches[row] for row in rows]
            input_ids, attention_mask = padded(loaded, [stretch.source for stretch in batch])
            # The decoder needs no mask: padding on the right cannot reach its real tokens.
            decoder_input_ids, _ = padded(loaded, [stretch.read for stretch in batch])
            logits = model(
                input_ids=input_ids, attention_mask=attention_mask, decoder_input_ids=decoder_input_ids, use_cache=False
            ).logits
            for row, stretch, own_logits in zip(rows, batch, logits, strict=True):
                end = len(stretch.read)
                found[row] = _picked(own_logits[end - len(stretch.scored) : end], stretch.scored, measure)

    parts: list[list[Scores]] = [[] for _ in targets]
    for row, stretch in enumerate(stretches):
        parts[stretch.pair].append(found[row])
    return [np.concatenate(own_parts) for own_parts in parts]


def _picked(logits: Tensor, tokens: Sequence[int], measure: Measure | None) -> Scores:
    """The log-probability of each token, from `logits` of shape (tokens, vocabulary)."""
    ids = torch.tensor(tokens, dtype=torch.long, device=logits.device)
    scores = (measure or log_prob_only)(logits.float().log_softmax(-1), ids).cpu().double().numpy()
    return scores[:, 0] if measure is None else scores
