"""A masked model's guesses, and its try at writing."""

import torch
from torch import Tensor

from ..common.errors import UserError
from ..common.results import ResultList
from ..inference.language_model import LanguageModel, ModelSource, require_known, require_room
from ..inference.loading import load_model
from ..inference.masked_scores import masked_logits
from ..inference.notices import note_unknown_words
from ..inference.prompts import open_prompt
from ..inference.sampling import draw, seeded
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..options import Count, LoadOptions, Seed, coerce, takes_options
from ..tokenization.continuations import opening_ids, split_continuation
from ..tokenization.ids import boundaries, encode
from ..tokenization.words import belongs_to_a_word
from .gaps import fill_gap
from .predictions import next_log_probs, spelt, token_log_probs

MOST_MASKS = 1000
CANDIDATES = 64  # for a causal model to try
TOKENS_READ_AFTER = 6


class Guesses(ResultList[tuple[str, float]]):
    columns = ("token", "probability")
    text: str = ""
    is_by_trial: bool = False  # whether a causal model has read the text with each candidate in its place


class Drafts(ResultList[str]):
    columns = ("text",)


def _without_special_tokens(loaded: LanguageModel, logits: Tensor) -> Tensor:
    special = [token for token in loaded.tokenizer.all_special_ids if token < len(logits)]
    return logits.index_fill(0, torch.tensor(special), -torch.inf)


def _distribution_at(loaded: LanguageModel, ids: list[int], place: int) -> Tensor:
    """P(the token at this place | the others), among ordinary tokens: (vocabulary,)."""
    require_room(loaded, ids)
    require_known(loaded, max(ids))
    row = torch.tensor([ids], device=loaded.model.device)
    logits = masked_logits(loaded, row, torch.ones_like(row).bool(), row.new_tensor([place]))[0].cpu().float()
    return _without_special_tokens(loaded, logits).softmax(0)


def _ids_after_a_word(loaded: LanguageModel, text: str) -> list[int]:
    """The ids of what follows the mask. Tokenized alone, "." would gain a space under SentencePiece."""
    if belongs_to_a_word(text[:1]):  # it would join any word that stood for the mask
        return encode(loaded.tokenizer, [text])[0]
    _, tokens = split_continuation(loaded.tokenizer, "a", text)
    return [token.id for token in tokens]


def _tried_in_turn(loaded: LanguageModel, left: str, after: list[int], count: int) -> list[tuple[str, float]]:
    """By Bayes' rule, P(token | left, right) is in proportion to P(token | left) P(right | left, token)."""
    start = open_prompt(loaded, left)
    after = after[:TOKENS_READ_AFTER]
    require_room(loaded, [*start.ids, 0, *after])
    from_the_left = start.constrain(torch.tensor([start.ids]), next_log_probs(loaded, [start.ids]))[0]
    ordinary = _without_special_tokens(loaded, from_the_left)
    candidates = ordinary.topk(min(max(count, CANDIDATES), int(ordinary.isfinite().sum()))).indices.tolist()
    texts = [[*start.ids, token, *after] for token in candidates]
    probabilities = token_log_probs(loaded, texts, last=1 + len(after)).sum(1).softmax(0)
    best = probabilities.argsort(descending=True)[:count].tolist()
    return [(spelt(loaded, [candidates[place]]), float(probabilities[place])) for place in best]


@takes_options
@with_threads_and_plugins
def fill_mask(model: ModelSource, text: str, *, count: int = 5, options: LoadOptions) -> Guesses:
    """The likeliest tokens for the one [MASK] of a text, whatever the model's own spelling of it.

    An encoder-decoder that has learnt span corruption gives whole spans. A causal model tries candidates in turn.
    """
    if text.count("[MASK]") != 1:
        raise UserError("Write [MASK] once in the text, in place of a word.")
    count = coerce("count", count, Count)
    loaded = load_model(model, options)
    left, right = text.split("[MASK]")
    note_unknown_words(loaded.tokenizer, [left, right])
    before = opening_ids(loaded.tokenizer, left.rstrip(" "))
    after = _ids_after_a_word(loaded, right)
    if loaded.is_encoder_decoder:
        return Guesses(fill_gap(loaded, before, after, count), text=text)
    if loaded.is_causal:
        return Guesses(_tried_in_turn(loaded, left, after, count), text=text, is_by_trial=True)

    loaded.require("masked", to=Message("fill a mask"))
    bos, eos = boundaries(loaded.tokenizer)
    ids = [bos, *before, loaded.tokenizer.mask_token_id, *after, eos]
    probabilities = _distribution_at(loaded, ids, 1 + len(before))
    likeliest = probabilities.topk(min(count, len(probabilities))).indices.tolist()
    return Guesses([(spelt(loaded, [token]), float(probabilities[token])) for token in likeliest], text=text)


@takes_options
@with_threads_and_plugins
def sample_masked(
    model: ModelSource, prompt: str = "", *, length: int = 12, seed: int | None = None, options: LoadOptions
) -> Drafts:
    """The text after each of `length` masks is filled, left to right.

    It comes out poor: the length is fixed beforehand, and the model never learnt from a text that is mostly masks.
    """
    length = coerce("length", length, Count)
    if length > MOST_MASKS:
        raise UserError(
            "--length is {most_masks:,} at most, as the model reads the whole text again for each token.",
            most_masks=MOST_MASKS,
        )
    generator = seeded(coerce("seed", seed, Seed | None))
    loaded = load_model(model, options).require("masked", to=Message("fill a mask"))
    bos, eos = boundaries(loaded.tokenizer)
    prompt = prompt.rstrip(" ")  # the first word brings its own space
    note_unknown_words(loaded.tokenizer, [prompt])
    start = [bos, *opening_ids(loaded.tokenizer, prompt)]
    written = [loaded.tokenizer.mask_token_id] * length
    drafts = Drafts()
    for index in range(length):
        probabilities = _distribution_at(loaded, [*start, *written, eos], len(start) + index)
        written[index] = draw(probabilities, generator)
        drafts.append(prompt + spelt(loaded, written))
    return drafts
