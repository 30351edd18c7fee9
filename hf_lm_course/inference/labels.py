"""What a classifier says of a text, and a tagger of each word. Training cuts its examples with these same functions."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedTokenizerBase

from ..common.notes import warn
from ..tokenization.ids import plain_backend
from ..tokenization.reading_words import Span, Words
from .causal_scores import batches_by_length
from .language_model import LanguageModel, evaluating

DEFAULT_CONTEXT = 256  # for a model that has no limit of its own
TOKENS_AT_ONCE = 2048


class Guess(NamedTuple):
    label: str
    probability: float


def padded_batches(
    loaded: LanguageModel, rows: Sequence[list[int]], batch_size: int
) -> Iterator[tuple[list[int], dict[str, Tensor]]]:
    """The indices of some rows of like length, and those rows as a model's inputs."""
    pad = getattr(loaded.model.config, "pad_token_id", None)
    if pad is None:  # GPT-2's classifier then takes one text at a time
        batch_size = 1
    for batch in batches_by_length(np.array([len(ids) for ids in rows]), batch_size, TOKENS_AT_ONCE):
        ids = [torch.tensor(rows[row], device=loaded.model.device) for row in batch]
        yield (
            batch.tolist(),
            {
                "input_ids": pad_sequence(ids, batch_first=True, padding_value=pad or 0),
                "attention_mask": pad_sequence([torch.ones_like(row) for row in ids], batch_first=True),
            },
        )


def _logits(loaded: LanguageModel, rows: Sequence[list[int]], batch_size: int) -> list[Tensor]:
    """For each row, with any padding still on."""
    found: dict[int, Tensor] = {}
    with evaluating(loaded.model), torch.inference_mode():
        for batch, inputs in padded_batches(loaded, rows, batch_size):
            found.update(zip(batch, loaded.model(**inputs).logits.float().cpu(), strict=True))
    return [found[row] for row in range(len(rows))]


def _best(loaded: LanguageModel, logits: Tensor) -> Guess:
    """Labels that do not exclude each other have a sigmoid each, as in a `pipeline`."""
    config = loaded.model.config
    are_independent = config.problem_type == "multi_label_classification" or config.num_labels == 1
    probability, index = (logits.sigmoid() if are_independent else logits.softmax(-1)).max(-1)
    return Guess(config.id2label[int(index)], float(probability))


def context_of(loaded: LanguageModel) -> int:
    return loaded.context or DEFAULT_CONTEXT


def cut_to(context: int, ids: list[int]) -> list[int]:
    """The last token stays, as it may be the one that closes a text."""
    return ids if len(ids) <= context else ids[: context - 1] + ids[-1:]


def classify(loaded: LanguageModel, texts: Sequence[str], batch_size: int = 32) -> tuple[list[Guess], int]:
    """The best label of each text, and how many of them were too long to be read to their end."""
    context = context_of(loaded)
    rows = [encoding.ids for encoding in plain_backend(loaded.tokenizer).encode_batch(list(texts))]
    logits = _logits(loaded, [cut_to(context, ids) for ids in rows], batch_size)
    return [_best(loaded, each) for each in logits], sum(len(ids) > context for ids in rows)


def note_cut_texts(count: int, context: int) -> None:
    if count:
        warn(
            "{count} {count:text|texts} had more than the model's {context} tokens. Only the start was read.",
            count=count,
            context=context,
        )


class Aligned(NamedTuple):
    ids: list[int]
    pieces: list[list[int]]  # for each word, the positions of the pieces that it is cut into


def _pieces(tokenizer: PreTrainedTokenizerBase, words: Words) -> tuple[list[int], list[Span]]:
    """Their ids and their places. A piece has one tag, so the text is cut wherever one would join two words."""
    backend = plain_backend(tokenizer)
    encoding = backend.encode(words.text)
    unspaced = {start for (_, end), (start, _) in pairwise(words.spans) if start == end}
    if not any(border in unspaced for left, right in encoding.offsets for border in range(left + 1, right)):
        return encoding.ids, encoding.offsets
    starts = [0, *sorted(unspaced)]
    parts = [words.text[start:end] for start, end in pairwise([*starts, len(words.text)])]
    encoding = backend.encode(parts, is_pretokenized=True)
    shifts = [0 if part is None else starts[part] for part in encoding.word_ids]
    places = zip(shifts, encoding.offsets, strict=True)
    return encoding.ids, [(shift + left, shift + right) for shift, (left, right) in places]


def align(tokenizer: PreTrainedTokenizerBase, words: Words, context: int) -> Iterator[Aligned]:
    """A sentence that is too long goes in halves."""
    ids, offsets = _pieces(tokenizer, words)
    count = len(words.spans)
    if len(ids) > context and count > 1:
        yield from align(tokenizer, words.part(0, count // 2), context)
        yield from align(tokenizer, words.part(count // 2, count), context)
        return
    places = list(enumerate(offsets[:context]))
    pieces = [[index for index, (left, right) in places if left < end and right > start] for start, end in words.spans]
    yield Aligned(ids[:context], pieces)


def tag(loaded: LanguageModel, sentences: Sequence[Words], batch_size: int = 32) -> list[list[Guess]]:
    """A word has the tag of its first piece, as BERT's taggers learn it. From left to right, the last knows more."""
    telling = 0 if type(loaded.model.config) in transformers.MODEL_FOR_MASKED_LM_MAPPING else -1
    parts = [
        (number, aligned)
        for number, words in enumerate(sentences)
        for aligned in align(loaded.tokenizer, words, context_of(loaded))
    ]
    all_logits = _logits(loaded, [aligned.ids for _, aligned in parts], batch_size)
    tags: list[list[Guess]] = [[] for _ in sentences]
    for (number, aligned), logits in zip(parts, all_logits, strict=True):
        tags[number] += [_best(loaded, logits[pieces[telling] if pieces else 0]) for pieces in aligned.pieces]
    return tags
