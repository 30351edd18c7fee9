"""How well a few words fit between what comes before them and what comes after."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..common.arrays import Scores
from ..tokenization.ids import TokenStream, boundaries, tokens_of, unknown_id
from .language_model import LanguageModel
from .masked_scores import pseudo_log_probs
from .surprisal import text_log_probs


class Span(NamedTuple):
    before: str
    text: str
    after: str


def span_log_probs(loaded: LanguageModel, spans: Sequence[Span], batch_size: int, unknown_cost: float) -> Scores:
    """The figures of two spans can be compared if they have the same setting.

    A causal model learns of what comes after only by scoring it too. A masked one sees it, and scores only the span.
    """
    if not spans:
        return np.zeros(0)
    if not loaded.is_masked:
        return text_log_probs(
            loaded, ["".join(span) for span in spans], batch_size, eos=False, unknown_cost=unknown_cost
        )

    bos, eos = boundaries(loaded.tokenizer)
    documents = []
    is_inside = []
    for span in spans:
        tokens = tokens_of(loaded.tokenizer, "".join(span))
        start = len(span.before)
        end = start + len(span.text)
        documents.append([bos, *(token.id for token in tokens), eos])
        is_inside += [False, *(token.start < end and token.end > start for token in tokens), False]
    stream = TokenStream.of(documents)
    wanted = np.array(is_inside)
    scores = pseudo_log_probs(loaded, stream, batch_size, wanted=wanted)
    scores[wanted & (stream.ids == unknown_id(loaded.tokenizer))] -= unknown_cost
    return np.add.reduceat(scores, stream.offsets[:-1])
