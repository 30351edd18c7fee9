"""The chain rule: log P(token | the tokens before it), for every token of every document but its first."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from ..common.arrays import Flags, Indices, Scores
from ..common.errors import UserError
from ..language import Message
from ..machine.memory import require_memory
from ..models.heads import NextTokenHead
from ..models.versions import cache_argument, cache_of
from ..tokenization.conversations import bos_opens_turns
from ..tokenization.ids import TokenStream, boundaries
from .capabilities import capabilities_of
from .language_model import LanguageModel, evaluating, require_known
from .measures import Measure, columns_of, log_prob_only
from .ngram_scores import streamed_log_probs

MOST_LOGITS = 2**23  # in one batch: more is no quicker on a CPU
CARRIED_WINDOW = 256  # how many tokens an RNN or an n-gram reads at a time, which changes nothing
OPEN_WINDOW = 2048  # the window of a stock model that states no limit on its context, such as BLOOM


class Window(NamedTuple):
    """The model reads ids[start:end], and its predictions of ids[first : end + 1] count."""

    start: int
    end: int
    first: int


def sliding_windows(start: int, stop: int, size: int, stride: int) -> Iterator[Window]:
    """Cover the document ids[start:stop], so that each token after the first is scored once."""
    done = start
    while done < stop - 1:
        step = size if done == start else stride
        end = min(done + step, stop - 1)
        yield Window(max(start, end - size), end, done + 1)
        done = end


def most_logits(model: PreTrainedModel) -> int:
    return MOST_LOGITS if model.device.type == "cpu" else 32 * MOST_LOGITS


def batches_by_length(lengths: Indices, batch_size: int, tokens: int) -> Iterator[Indices]:
    """Indices in batches of like length, longest first, so that little is padding."""
    order = np.argsort(-lengths, kind="stable")
    done = 0
    while done < len(order):
        longest = max(1, int(lengths[order[done]]))
        rows = max(1, min(batch_size, tokens // longest))
        yield order[done : done + rows]
        done += rows


def padded_places(starts: Indices, ends: Indices) -> tuple[Indices, Flags]:
    """Each range(start, end) as a row, padded on the right by repeating its last place; and which cells are real."""
    places = starts[:, None] + np.arange((ends - starts).max())
    is_real = places < ends[:, None]
    return np.minimum(places, ends[:, None] - 1), is_real


def log_distribution(model: PreTrainedModel, logits: Tensor) -> Tensor:
    if capabilities_of(model.config).gives_log_probs:
        return logits
    return logits.float().log_softmax(-1)


def causal_log_probs(
    loaded: LanguageModel,
    stream: TokenStream,
    batch_size: int = 32,
    window: int | None = None,
    stride: int | None = None,
    measure: Measure | None = None,
) -> Scores:
    """One figure for each id of the stream, in nats; 0 at the start of each document.

    With a `measure`, each id has a row of figures instead.
    """
    model = loaded.model
    if window and loaded.context and window > loaded.context:
        raise UserError(
            "--window cannot exceed the {context} tokens of {model}'s context.",
            context=loaded.context,
            model=loaded.name,
        )
    require_known(loaded, int(stream.ids.max(initial=0)))
    has_quick_route = loaded.capabilities.is_counted and model.is_as_built()
    if has_quick_route and window is None and measure is None:
        return streamed_log_probs(model, stream)
    size = window or loaded.context or (CARRIED_WINDOW if loaded.is_ours else OPEN_WINDOW)
    stride = stride or max(1, size // 2)
    if stride > size:
        raise UserError("--stride cannot exceed the window of {size} tokens: tokens would be skipped.", size=size)

    documents = list(pairwise(stream.offsets.tolist()))
    if bos_opens_turns(loaded.tokenizer):
        stream, documents = _without_bos(stream, eos=boundaries(loaded.tokenizer)[1])
    carries_state = loaded.capabilities.carries_state and window is None
    if carries_state:  # its window is a whole document
        windows = [Window(start, stop - 1, start + 1) for start, stop in documents if stop - start > 1]
    else:
        windows = [found for start, stop in documents for found in sliding_windows(start, stop, size, stride)]

    table = np.array(windows, np.int64).reshape(-1, 3)
    lengths = np.minimum(table[:, 1] - table[:, 0], size)
    vocab_size = model.config.get_text_config().vocab_size
    _require_memory_for_logits(model, int(lengths.max(initial=0)), vocab_size)
    most_tokens = most_logits(model) // vocab_size
    scores = np.zeros((len(stream), columns_of(measure)))
    with evaluating(model), torch.inference_mode():
        for rows in batches_by_length(lengths, batch_size, most_tokens):
            for places, log_probs in _predictions(model, stream, table[rows], size, carries_state):
                targets = torch.from_numpy(stream.ids[places]).long().to(model.device)
                scores[places] = (measure or log_prob_only)(log_probs, targets).cpu().numpy()
    return scores[:, 0] if measure is None else scores


def _require_memory_for_logits(model: PreTrainedModel, tokens: int, vocab_size: int) -> None:
    """A published model may have both a context and a vocabulary of a hundred thousand tokens."""
    if tokens * vocab_size > most_logits(model):
        needed = 3 * 4 * tokens * vocab_size  # three copies, in floats of 4 bytes
        remedy = Message("Score shorter texts, or give eval a smaller --window.")
        require_memory(needed, Message("Scoring {tokens:,} tokens at once", tokens=tokens), remedy, str(model.device))


def _without_bos(stream: TokenStream, eos: int) -> tuple[TokenStream, list[tuple[int, int]]]:
    """For a model that reads a text with nothing before it: the stream, and the spans to score in it.

    The first token must still be predicted from something, so it alone is scored after EOS.
    """
    ids = stream.ids.copy()
    ids[stream.offsets[:-1]] = eos
    spans = []
    for start, stop in pairwise(stream.offsets.tolist()):
        spans.append((start, min(start + 2, stop)))
        spans.append((start + 1, stop))
    return TokenStream(ids, stream.offsets), spans


def _predictions(
    model: PreTrainedModel, stream: TokenStream, windows: Indices, size: int, carries_state: bool
) -> Iterator[tuple[Indices, Tensor]]:
    """For a batch of windows, the places that they score and the log-distribution at each: (places, vocabulary).

    A window that is longer than `size` is read a stretch at a time, with the model's state carried through.
    """
    starts, ends, firsts = windows.T
    state: dict[str, object] = {}
    for done in range(0, int((ends - starts).max()), size):
        is_unfinished = starts + done < ends
        stretch_starts = np.minimum(starts + done, ends - 1)
        places, is_real = padded_places(stretch_starts, np.minimum(stretch_starts + size, ends))
        inputs = torch.from_numpy(stream.ids[places]).long().to(model.device)
        predicted = places + 1
        counts = is_real & is_unfinished[:, None] & (predicted >= firsts[:, None])
        kept = torch.from_numpy(counts).to(model.device)
        # No mask is needed: padding on the right cannot reach a causal model's real tokens.
        if isinstance(model, NextTokenHead):  # its head can pass over the places that do not count
            output = model(input_ids=inputs, use_cache=carries_state, logits_to_keep=kept, **state)
            logits = output.logits
        else:
            output = model(input_ids=inputs, use_cache=carries_state, **state)
            logits = output.logits[kept]
        if carries_state:
            state = cache_argument(cache_of(output))
        yield predicted[counts], log_distribution(model, logits)
