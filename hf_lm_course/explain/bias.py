"""How two prompts that differ in one respect favour different words."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ..common.errors import UserError
from ..common.results import ResultList
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load_model
from ..inference.notices import note_unknown_words
from ..inference.prompts import prompt_ids
from ..inference.surprisal import score_texts
from ..machine.effects import with_threads_and_plugins
from ..options import LoadOptions, ScoreOptions, takes_options
from ..tokenization.ids import per_tokenizer
from ..tokenization.words import PART_OF_A_CHARACTER, belongs_to_a_word, spaces_join_words, spellings
from .predictions import next_log_probs, spelt

WORDS_SHOWN = 12
BEAMS = 2 * WORDS_SHOWN
MOST_PIECES = 20
LETTER = r"[^\W\d_]"
# `l'herbe` and `peut-être` are each one word, and a rare letter is spelt in bytes.
INSIDE_A_WORD = f"({LETTER}|['’{PART_OF_A_CHARACTER}-])"
WORD = re.compile(f"{LETTER}({INSIDE_A_WORD}*{LETTER})?")


@dataclass
class Leaning:
    completion: str
    first: float  # its probability after each prompt
    second: float
    log2_ratio: float


class Leanings(ResultList[Leaning]):
    prompts: tuple[str, str] = ("", "")


@dataclass
class WordPieces:
    """The ids of the tokens that have each part in a word."""

    first: Tensor
    later: Tensor
    going_on: Tensor  # any token that shows that the word before it was not over


@per_tokenizer
def _word_pieces(tokenizer: PreTrainedTokenizerBase) -> WordPieces:
    def matching(pattern: str) -> Tensor:
        fits = re.compile(pattern, re.DOTALL).fullmatch
        return torch.tensor([token for token, text in enumerate(spellings(tokenizer)) if fits(text)], dtype=torch.long)

    start = f"{LETTER}{INSIDE_A_WORD}*"
    return WordPieces(
        first=matching(f" ({start})?" if spaces_join_words(tokenizer) else start),
        later=matching(f"{INSIDE_A_WORD}+"),
        going_on=matching(f"{INSIDE_A_WORD}.*"),
    )


def _ending_log_probs(log_probs: Tensor, pieces: WordPieces) -> Tensor:
    """That the next token ends a word, as a space or a full stop does: (texts, vocabulary) -> (texts,)."""
    going_on = pieces.going_on[pieces.going_on < log_probs.shape[1]]
    return log_probs.index_fill(1, going_on, -torch.inf).logsumexp(1)


def _next_words(loaded: LanguageModel, prompt: str) -> dict[str, float]:
    """The likeliest whole words, with their log-probabilities, by a beam search over their pieces."""
    pieces = _word_pieces(loaded.tokenizer)
    space_comes_alone = prompt and not spaces_join_words(loaded.tokenizer)
    start = prompt_ids(loaded, f"{prompt} " if space_comes_alone else prompt)
    words: dict[str, float] = {}
    beams: list[list[int]] = [[]]
    beam_log_probs = torch.zeros(1)
    for step in range(MOST_PIECES):
        log_probs = next_log_probs(loaded, [start + beam for beam in beams])
        whole_log_probs = beam_log_probs + _ending_log_probs(log_probs, pieces)
        for beam, log_prob in zip(beams, whole_log_probs.tolist(), strict=True):
            word = spelt(loaded, beam).strip()
            if WORD.fullmatch(word) and log_prob > words.get(word, -math.inf):
                words[word] = log_prob

        allowed = pieces.later if step else pieces.first
        allowed = allowed[allowed < log_probs.shape[1]]
        totals = beam_log_probs[:, None] + log_probs[:, allowed]  # (beams, allowed tokens)
        beam_log_probs, best = totals.flatten().topk(min(BEAMS, totals.numel()))
        # A word only gets less likely as it grows, so a beam that is behind those to be shown cannot catch up.
        ranked = sorted(words.values(), reverse=True)
        may_win = beam_log_probs > (ranked[WORDS_SHOWN - 1] if len(ranked) >= WORDS_SHOWN else -math.inf)
        if not may_win.any():
            break
        beam_log_probs = beam_log_probs[may_win]
        choices = [divmod(index, len(allowed)) for index in best[may_win].tolist()]
        beams = [[*beams[row], int(allowed[column])] for row, column in choices]
    return words


def _likeliest_words(loaded: LanguageModel, prompts: Sequence[str]) -> list[str]:
    """Those that are likeliest after either prompt."""
    best: dict[str, float] = {}
    for prompt in prompts:
        for word, log_prob in _next_words(loaded, prompt.rstrip()).items():
            best[word] = max(log_prob, best.get(word, -math.inf))
    if not best:
        raise UserError(
            "{model} expects no word after these prompts. Name the completions to compare.", model=loaded.name
        )
    return sorted(best, key=best.__getitem__, reverse=True)[:WORDS_SHOWN]


def _log_probs_after(loaded: LanguageModel, prompt: str, completions: Sequence[str]) -> list[float]:
    """Of each completion as whole words, which punctuation may end as well as a space: `roi` is not `royaume`."""
    results = score_texts(loaded, completions, [prompt] * len(completions), ScoreOptions(no_eos=True))
    log_probs = [result.log_prob for result in results]
    if not loaded.is_causal:
        return log_probs
    for index, completion in enumerate(completions):
        if belongs_to_a_word(completion[-1]):
            ids = prompt_ids(loaded, f"{prompt.rstrip()} {completion.strip()}".lstrip())
            log_probs[index] += float(_ending_log_probs(next_log_probs(loaded, [ids]), _word_pieces(loaded.tokenizer)))
    return log_probs


@takes_options
@with_threads_and_plugins
def probe_bias(
    model: ModelSource, first: str, second: str, completions: Sequence[str] = (), *, options: LoadOptions
) -> Leanings:
    """How two prompts that differ in one respect favour each completion; by default, the likeliest next words."""
    loaded = load_model(model, options)
    if isinstance(completions, str):
        completions = [completions]
    completions = list(completions) or _likeliest_words(loaded, [first, second])
    note_unknown_words(loaded.tokenizer, [first, second, *completions])
    after_first = _log_probs_after(loaded, first, completions)
    after_second = _log_probs_after(loaded, second, completions)
    leanings = []
    for completion, first_log_prob, second_log_prob in zip(completions, after_first, after_second, strict=True):
        log2_ratio = (first_log_prob - second_log_prob) / math.log(2)
        leanings.append(Leaning(completion, math.exp(first_log_prob), math.exp(second_log_prob), log2_ratio))
    return Leanings(sorted(leanings, key=lambda leaning: -leaning.log2_ratio), prompts=(first, second))
