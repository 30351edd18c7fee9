"""The log-probability of a text, of each of its tokens and of each of its words."""

import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise

import numpy as np
import torch

from ..common.arrays import Flags, Scores
from ..common.errors import UserError
from ..common.json_values import Json
from ..common.results import Result
from ..language import Message
from ..options import ScoreOptions
from ..tokenization.continuations import split_continuation
from ..tokenization.ids import Token, TokenStream, boundaries, encode, is_word_level, stream_of, tokens_of, unknown_id
from ..tokenization.words import starts_with_space
from .causal_scores import causal_log_probs
from .language_model import LanguageModel, require_room
from .masked_scores import pseudo_log_probs
from .measures import ENTROPY, LOG_PROB, OPENER_LOG_PROB, RANK, Details, Measure
from .pair_ids import reads_sources, require_task, source_ids
from .pair_scores import stream_log_probs


@dataclass
class Scored:
    """A token or a word. `start` and `end` place it in the text. A word has its first token's entropy and rank."""

    text: str
    start: int
    end: int
    log_prob: float  # nats
    surprisal: float = field(init=False)  # bits
    entropy: float | None = None  # bits: how unsure the model was, before it saw what came
    rank: int | None = None  # 1 if no token was likelier

    def __post_init__(self) -> None:
        self.surprisal = -self.log_prob / math.log(2)


@dataclass
class TextScore(Result):
    """`log_prob` is the sum over `tokens`, EOS included, and also the sum over `words` plus `end_log_prob`."""

    text: str
    log_prob: float
    tokens: list[Scored]
    words: list[Scored]
    end_log_prob: float  # that the text stops, given that its last word does
    pseudo: bool  # a masked model's pseudo-likelihood
    unknown_tokens: int
    model: str = ""
    word_count: int = 0  # a very long text has these two counts, and no lists
    token_count: int = 0

    def records(self) -> list[Json]:
        return [asdict(word) for word in self.words]


@dataclass
class _Continuation:
    """A text in tokens, with the ids that the model reads before it."""

    given: list[int]
    follows_a_word: bool
    gap: str  # what stands between the context and the text. It is scored with the text
    text: str
    tokens: list[Token]  # placed in gap + text


def _log_probs(loaded: LanguageModel, stream: TokenStream, batch_size: int, measure: Measure | None = None) -> Scores:
    loaded.require("causal", "masked", to=Message("score text"))
    if loaded.is_masked:
        return pseudo_log_probs(loaded, stream, batch_size, measure=measure)
    return causal_log_probs(loaded, stream, batch_size, measure=measure)


def text_log_probs(
    loaded: LanguageModel, texts: Sequence[str], batch_size: int = 32, eos: bool = True, unknown_cost: float = 0.0
) -> Scores:
    """Only each text's total. `unknown_cost`, in nats, stands for the spelling of each unknown word."""
    bos_id, eos_id = boundaries(loaded.tokenizer)
    documents = [(bos_id, *ids, eos_id) for ids in encode(loaded.tokenizer, texts)]
    # Texts with the same ids are scored once, so that they tie exactly.
    row_of = {document: row for row, document in enumerate(dict.fromkeys(documents))}
    stream = TokenStream.of(list(row_of))
    scores = _log_probs(loaded, stream, batch_size)
    scores[stream.ids == unknown_id(loaded.tokenizer)] -= unknown_cost
    if not eos:
        scores[stream.offsets[1:] - 1] = 0
    totals = np.add.reduceat(scores, stream.offsets[:-1])
    return totals[[row_of[document] for document in documents]]


def _context_and_gap(context: str, text: str, separator: str) -> tuple[str, str]:
    """Spaces that end the context belong to the word after them, as BPE has it."""
    trimmed = context.rstrip(" ")
    if trimmed != context:
        return trimmed, context[len(trimmed) :]
    if not context or context[-1].isspace() or text[:1].isspace():
        return context, ""
    return context, separator


def _continuation(loaded: LanguageModel, text: str, context: str, separator: str) -> _Continuation:
    """If a token would span the end of the context, the context and the text are tokenized apart."""
    context, gap = _context_and_gap(context, text, separator)
    if loaded.is_encoder_decoder and not context.strip():
        raise UserError(
            "{model} scores a text as the translation of a source. Give that with --context.", model=loaded.name
        )
    if reads_sources(loaded):  # the text is the source's target, which starts afresh
        require_task(loaded, "", [context])
        [source] = source_ids(loaded, [context])
        tokens = tokens_of(loaded.tokenizer, text)
        if not loaded.is_encoder_decoder:  # past its context, it would no longer see the source
            require_room(loaded, [*source, *(token.id for token in tokens)])
        return _Continuation(source, False, "", text, tokens)
    context_tokens, tokens = split_continuation(loaded.tokenizer, context, gap + text)
    bos, _ = boundaries(loaded.tokenizer)
    return _Continuation([bos, *(token.id for token in context_tokens)], bool(context or gap), gap, text, tokens)


def _word_openers(loaded: LanguageModel) -> Flags:
    """For each token of the vocabulary, whether it shows that the word before it is over."""
    opens_word = starts_with_space(loaded.tokenizer).copy()
    for token in (boundaries(loaded.tokenizer)[1], unknown_id(loaded.tokenizer)):
        if token is not None:
            opens_word[token] = True
    return opens_word


def _word_starts(continuation: _Continuation) -> list[int]:
    """The first token of each word. Words are what the text's own spaces set apart, whatever the tokenizer."""
    text = continuation.gap + continuation.text
    starts = [0] if continuation.tokens else []
    word_has_begun = False  # a run of spaces joins the word after it
    for index, (previous, token) in enumerate(pairwise(continuation.tokens), 1):
        word_has_begun = word_has_begun or bool(text[previous.start : previous.end].strip())
        shares_a_character = token.start < previous.end
        junction = text[max(0, previous.end - 1) : token.start + 1]
        if word_has_begun and not shares_a_character and any(character.isspace() for character in junction):
            starts.append(index)
            word_has_begun = False
    return starts


def _words(text: str, tokens: list[Scored], starts: list[int], boundary_log_probs: Scores) -> list[Scored]:
    """P(word) = P(its tokens) x P(a word starts after it) / P(a word starts before it). Pimentel and Meister 2024.

    Without the second factor, `chat` would also count the chance of `chaton`. The third was the previous word's second.
    """
    words = []
    for first, after in pairwise([*starts, len(tokens)]):
        span = text[tokens[first].start : tokens[after - 1].end]
        word = span.strip()
        if not word:
            continue
        log_prob = sum(token.log_prob for token in tokens[first:after])
        log_prob += float(boundary_log_probs[after]) - float(boundary_log_probs[first])
        start = tokens[first].start + span.index(word)
        words.append(Scored(word, start, start + len(word), log_prob, tokens[first].entropy, tokens[first].rank))
    return words


def _scored(text: str, start: int, end: int, figures: Scores, options: ScoreOptions) -> Scored:
    scored = Scored(text, start, end, float(figures[LOG_PROB]))
    if not options.no_entropy:
        scored.entropy = float(figures[ENTROPY]) / math.log(2)
        scored.rank = int(figures[RANK])
    return scored


def _scored_tokens(continuation: _Continuation, scores: Scores, options: ScoreOptions) -> list[Scored]:
    gap = len(continuation.gap)
    text = continuation.gap + continuation.text
    return [
        _scored(text[token.start : token.end], max(0, token.start - gap), max(0, token.end - gap), figures, options)
        for token, figures in zip(continuation.tokens, scores, strict=True)
    ]


def _text_score(
    loaded: LanguageModel, continuation: _Continuation, scores: Scores, opens_word: Flags, options: ScoreOptions
) -> TextScore:
    """`scores` has a row for each token and one for EOS, with the columns of `Details`."""
    text = continuation.text
    _, eos = boundaries(loaded.tokenizer)
    ids = [token.id for token in continuation.tokens]
    tokens = _scored_tokens(continuation, scores[:-1], options)

    # Only a token that opens a word has a share in the chance that one opens: not a word after a line end, say.
    boundary_log_probs = np.where(opens_word[[*ids, eos]], scores[:, OPENER_LOG_PROB], 0.0)
    if not continuation.follows_a_word:
        boundary_log_probs[0] = 0
    words = _words(text, tokens, _word_starts(continuation), boundary_log_probs)

    if not loaded.is_masked and not options.no_eos:
        tokens.append(_scored(loaded.tokenizer.convert_ids_to_tokens(eos), len(text), len(text), scores[-1], options))
    total = sum(token.log_prob for token in tokens)
    unknown = unknown_id(loaded.tokenizer)
    return TextScore(
        text=text,
        log_prob=total,
        tokens=tokens,
        words=words,
        end_log_prob=total - sum(word.log_prob for word in words),
        pseudo=loaded.is_masked,
        unknown_tokens=0 if unknown is None else ids.count(unknown),
        word_count=len(words),
        token_count=len(tokens),
    )


def _figures(
    loaded: LanguageModel, stream: TokenStream, given_lengths: list[int], opens_word: Flags, options: ScoreOptions
) -> Scores:
    """A row for each id of the stream, with the columns of `Details`."""
    openers = None  # for a masked or a word-level model, a word's tokens are all that there is to its score
    if not loaded.is_masked and not is_word_level(loaded.tokenizer):
        ids = np.flatnonzero(opens_word[: loaded.model.config.get_text_config().vocab_size])
        openers = torch.from_numpy(ids).to(loaded.model.device)
    if loaded.is_encoder_decoder:
        return stream_log_probs(loaded, stream, given_lengths, options.batch_size, Details(openers))
    if openers is None and options.no_entropy:  # an n-gram then needs no whole distribution
        log_probs = _log_probs(loaded, stream, options.batch_size)
        return np.column_stack([log_probs, np.zeros_like(log_probs)])
    return _log_probs(loaded, stream, options.batch_size, Details(openers))


def require_texts(texts: Sequence[str]) -> None:
    if not texts or not all(text.strip() for text in texts):
        raise UserError("There is nothing to score: a text is empty.")


def score_texts(
    loaded: LanguageModel, texts: Sequence[str], contexts: Sequence[str], options: ScoreOptions
) -> list[TextScore]:
    """Each text after its own context, which may be empty."""
    require_texts(texts)
    continuations = [
        _continuation(loaded, text, context, options.separator) for text, context in zip(texts, contexts, strict=True)
    ]
    for continuation in continuations:
        if not continuation.tokens:
            raise UserError("There is nothing to score: the tokenizer drops all of {text!a}.", text=continuation.text)
    _, eos = boundaries(loaded.tokenizer)
    stream = TokenStream.of([[*each.given, *(token.id for token in each.tokens), eos] for each in continuations])

    opens_word = _word_openers(loaded)
    scores = _figures(loaded, stream, [len(each.given) for each in continuations], opens_word, options)
    results = []
    for continuation, end in zip(continuations, stream.offsets[1:], strict=True):
        own_scores = scores[end - len(continuation.tokens) - 1 : end]
        results.append(_text_score(loaded, continuation, own_scores, opens_word, options))
    return results


def score_whole(loaded: LanguageModel, text: str, context: str, options: ScoreOptions) -> TextScore:
    """Only its total, for a text that is too long for an object to be made of each token."""
    if context or reads_sources(loaded):
        raise UserError("A text of this length is scored alone, with no context or source.")
    stream = stream_of(loaded.tokenizer, [text])
    scores = _log_probs(loaded, stream, options.batch_size)[1 : -1 if options.no_eos else None]
    return TextScore(
        text=text,
        log_prob=float(scores.sum()),
        tokens=[],
        words=[],
        end_log_prob=math.nan,
        pseudo=loaded.is_masked,
        unknown_tokens=int(np.count_nonzero(stream.ids == unknown_id(loaded.tokenizer))),
        word_count=sum(1 for _ in re.finditer(r"\S+", text)),
        token_count=len(scores),
    )
