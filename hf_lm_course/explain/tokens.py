"""A text in tokens, and BPE merge by merge."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise

from transformers import PreTrainedTokenizerBase

from ..common.errors import UserError
from ..common.results import ResultList
from ..corpus import Corpus
from ..tokenization.ids import Token, copy_backend, tokens_of, unknown_id
from ..tokenization.learn import cut_long_words, merges_of, pieces, split_words
from .spelling import is_partial, labels

Pair = tuple[str, str]
RIVALS_SHOWN = 3


@dataclass
class CoveringToken(Token):
    """`token` is its name in the vocabulary, and `text` what it covers. Part of a character reads `é(1/2)`."""

    text: str
    unknown: bool


class Tokens(ResultList[CoveringToken]):
    text: str = ""


def covering_tokens(tokenizer: PreTrainedTokenizerBase, text: str) -> Tokens:
    tokens = tokens_of(tokenizer, text)
    unknown = unknown_id(tokenizer)
    found = Tokens(text=text)
    for token, label in zip(tokens, labels(tokenizer, [token.id for token in tokens]), strict=True):
        # Offsets count whole characters, and SentencePiece's first space is placed on the text's first character.
        has_true_offsets = not is_partial(tokenizer, token.id) and not label.isspace()
        covered = text[token.start : token.end] if has_true_offsets else label
        found.append(CoveringToken(**vars(token), text=covered, unknown=token.id == unknown))
    return found


@dataclass
class Merge:
    left: str
    right: str
    count: int
    rivals: list[tuple[str, str, int]]  # the next most frequent pairs
    words: list[tuple[list[str], int]]  # the most frequent words, as this merge leaves them


class Merges(ResultList[Merge]):
    """In the order in which they were learnt."""


def apply_merge(word: list[str], left: str, right: str) -> list[str]:
    merged: list[str] = []
    for token in word:
        if merged and merged[-1] == left and token == right:
            merged[-1] += token
        else:
            merged.append(token)
    return merged


class PairCounts:
    """Words in tokens, the most frequent first, and how often each pair of neighbours occurs in them."""

    def __init__(self, word_counts: Counter[str]) -> None:
        ranked = word_counts.most_common()
        self.words = [list(word) for word, _ in ranked]
        self.word_counts = [count for _, count in ranked]
        self.pairs: Counter[Pair] = Counter()
        self.words_with: defaultdict[Pair, set[int]] = defaultdict(set)  # so that a merge visits only those
        for index in range(len(self.words)):
            self._add(index)

    def _add(self, index: int) -> None:
        for pair in pairwise(self.words[index]):
            self.pairs[pair] += self.word_counts[index]
            self.words_with[pair].add(index)

    def _remove(self, index: int) -> None:
        for pair in pairwise(self.words[index]):
            self.pairs[pair] -= self.word_counts[index]

    def merge(self, pair: Pair) -> None:
        for index in self.words_with.pop(pair, set()):
            self._remove(index)
            self.words[index] = apply_merge(self.words[index], *pair)
            self._add(index)

    def rivals(self, chosen: Pair) -> list[tuple[str, str, int]]:
        frequent = self.pairs.most_common(RIVALS_SHOWN + 1)
        return [(*pair, count) for pair, count in frequent if pair != chosen and count][:RIVALS_SHOWN]


def replay(tokenizer: PreTrainedTokenizerBase, corpus: Corpus, merges: int, shown: int = 5) -> Merges:
    """Apply the tokenizer's first merges to the corpus, counting the pairs before each as the lecture does."""
    splitter = copy_backend(tokenizer)
    learnt = merges_of(splitter)
    if not learnt:
        raise UserError("Only a bpe tokenizer has merges to replay.")
    cut_long_words(splitter)
    counts = PairCounts(Counter(word for text in pieces(corpus) for word in split_words(splitter, text)))
    examples = [index for index, word in enumerate(counts.words) if len(word) > 1][:shown]
    steps = Merges()
    for pair in learnt[:merges]:
        count = counts.pairs[pair]
        rivals = counts.rivals(pair)
        counts.merge(pair)
        words = [(counts.words[index], counts.word_counts[index]) for index in examples]
        steps.append(Merge(*pair, count, rivals, words))
    return steps
