"""The first assignment's solution: a tokenizer of bytes, and a Kneser-Ney model over its ids."""

import heapq
import math
import re
from collections import Counter, defaultdict
from itertools import pairwise

BOS = -1
EOS = -2


def pretokenize(text: str) -> list[str]:
    letters = r" ?[^\W\d_]+"
    digits = r" ?\d+"
    others = r" ?(?:[^\s\w]|_)+"
    return re.findall(rf"{letters}|{digits}|{others}|\s", text)


def count_words(texts: list[str]) -> dict[tuple, int]:
    words: Counter = Counter()
    for text in texts:
        words.update(pretokenize(text))
    return {tuple(word.encode("utf-8")): count for word, count in words.items()}


def replace_pair(word: tuple, pair: tuple, new_id: int) -> tuple:
    replaced = []
    position = 0
    while position < len(word):
        if word[position : position + 2] == pair:
            replaced.append(new_id)
            position += 2
        else:
            replaced.append(word[position])
            position += 1
    return tuple(replaced)


class PairIndex:
    def __init__(self, words: dict[tuple, int]) -> None:
        self.words = list(words)
        self.weights = list(words.values())
        self.counts: Counter = Counter()
        self.holders = defaultdict(set)  # pair -> places in self.words
        for place, word in enumerate(self.words):
            for pair in pairwise(word):
                self.counts[pair] += self.weights[place]
                self.holders[pair].add(place)
        self.heap = [(-count, pair) for pair, count in self.counts.items()]
        heapq.heapify(self.heap)

    def count(self, pair: tuple) -> int:
        return self.counts[pair]

    def best(self) -> tuple | None:
        while self.heap:
            negated, pair = self.heap[0]
            if -negated == self.counts[pair]:
                return pair
            heapq.heappop(self.heap)
        return None

    def merge(self, pair: tuple, new_id: int) -> None:
        changes: Counter = Counter()
        for place in self.holders.pop(pair, set()):
            before = self.words[place]
            after = replace_pair(before, pair, new_id)
            self.words[place] = after
            for old_pair in pairwise(before):
                changes[old_pair] -= self.weights[place]
            for new_pair in pairwise(after):
                changes[new_pair] += self.weights[place]
                self.holders[new_pair].add(place)
        for changed, difference in changes.items():
            self.counts[changed] += difference
            if difference and self.counts[changed]:
                heapq.heappush(self.heap, (-self.counts[changed], changed))


def learn_bpe(texts: list[str], vocab_size: int) -> list[tuple]:
    index = PairIndex(count_words(texts))
    merges = []
    for new_id in range(256, vocab_size):
        pair = index.best()
        if pair is None:
            break
        index.merge(pair, new_id)
        merges.append(pair)
    return merges


class ByteTokenizer:
    def __init__(self, merges: list[tuple]) -> None:
        self.merged_ids = {pair: 256 + rank for rank, pair in enumerate(merges)}
        self.spellings = [bytes([byte]) for byte in range(256)]
        for left, right in merges:
            self.spellings.append(self.spellings[left] + self.spellings[right])
        self.known_words: dict[str, tuple] = {}

    def encode(self, text: str) -> list[int]:
        ids: list[int] = []
        for word in pretokenize(text):
            if word not in self.known_words:
                self.known_words[word] = self._encode_word(word)
            ids += self.known_words[word]
        return ids

    def _encode_word(self, word: str) -> tuple:
        ids = tuple(word.encode("utf-8"))
        while candidates := [pair for pair in pairwise(ids) if pair in self.merged_ids]:
            earliest = min(candidates, key=lambda pair: self.merged_ids[pair])
            ids = replace_pair(ids, earliest, self.merged_ids[earliest])
        return ids

    def decode(self, ids: list[int]) -> str:
        spelt = b"".join(self.spellings[token] for token in ids)
        return spelt.decode("utf-8", errors="replace")


def ngram_counts(documents: list[list[int]], n: int) -> dict[tuple, int]:
    counts: Counter = Counter()
    for document in documents:
        tokens = (BOS, *document, EOS)
        counts.update(tokens[start : start + n] for start in range(len(tokens) - n + 1))
    del counts[(BOS,)]
    return counts


def adjust_counts(counts: dict[tuple, int], longer_counts: dict[tuple, int]) -> dict[tuple, int]:
    adjusted = Counter(longer[1:] for longer in longer_counts)
    for ngram, count in counts.items():
        if ngram[0] == BOS:
            adjusted[ngram] = count
    return adjusted


def find_discounts(counts: list[int]) -> list[float]:
    t = Counter(counts)
    if t[1] and t[2] and t[3]:
        y = t[1] / (t[1] + 2 * t[2])
        discounts = [c - (c + 1) * y * t[c + 1] / t[c] for c in (1, 2, 3)]
        if min(discounts) > 0:
            return discounts
    return [0.5, 1.0, 1.5]


def discount_counts(counts: dict[tuple, int], discounts: list[float]) -> tuple[dict, dict]:
    totals: Counter = Counter()
    for ngram, count in counts.items():
        totals[ngram[:-1]] += count
    shares = {}
    backoffs: dict[tuple, float] = defaultdict(float)
    for ngram, count in counts.items():
        context = ngram[:-1]
        discount = discounts[min(count, 3) - 1]
        shares[ngram] = (count - discount) / totals[context]
        backoffs[context] += discount / totals[context]
    return shares, dict(backoffs)


class KneserNeyModel:
    def __init__(self, documents: list[list[int]], order: int, vocab_size: int) -> None:
        self.order = order
        self.vocab_size = vocab_size
        self.shares: dict[tuple, float] = {}
        self.backoffs: dict[tuple, float] = {}
        tables = [ngram_counts(documents, n) for n in range(1, order + 1)]
        adjusted = [adjust_counts(counts, longer) for counts, longer in pairwise(tables)]
        for counts in [*adjusted, tables[-1]]:
            shares, backoffs = discount_counts(counts, find_discounts(list(counts.values())))
            self.shares |= shares
            self.backoffs |= backoffs

    def probability(self, token: int, history: list[int]) -> float:
        probability = 1 / (self.vocab_size + 1)
        for length in range(min(self.order - 1, len(history)) + 1):
            context = tuple(history[len(history) - length :])
            share = self.shares.get((*context, token), 0)
            probability = share + self.backoffs.get(context, 1) * probability
        return probability


def held_out_bits(model: KneserNeyModel, tokenizer: ByteTokenizer, texts: list[str]) -> float:
    bits = 0.0
    for text in texts:
        history = [BOS]
        for token in [*tokenizer.encode(text), EOS]:
            bits -= math.log2(model.probability(token, history))
            history.append(token)
    return bits / sum(len(text.encode("utf-8")) for text in texts)


def draw_tokens(model: KneserNeyModel, prompt: list[int], draws: list[float]) -> list[int]:
    history = [BOS, *prompt]
    for draw in draws:
        total = 0.0
        for token in range(model.vocab_size):
            total += model.probability(token, history)
            if draw < total:
                history.append(token)
                break
        else:
            break
    return history[1:]
