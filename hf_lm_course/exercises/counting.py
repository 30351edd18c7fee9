"""N-grams and their smoothing."""

import random
from itertools import pairwise

from .exercise import Arguments, exercise, random_words


def _tokens_and_bigram(rng: random.Random, size: int) -> Arguments:
    tokens = random_words(rng, 2 * size)
    return tokens, rng.choice(tokens[:-1]), rng.choice(tokens)


@exercise(_tokens_and_bigram)
def bigram_probability(tokens: list[str], previous: str, word: str) -> float:
    followers = [tokens[place + 1] for place in range(len(tokens) - 1) if tokens[place] == previous]
    return followers.count(word) / len(followers)


@bigram_probability.mistake("You divided by the number of all the bigrams. Divide by those that start with `previous`.")
def _(tokens: list[str], previous: str, word: str) -> float:
    return list(pairwise(tokens)).count((previous, word)) / (len(tokens) - 1)


@bigram_probability.mistake("Nothing follows the last token, so it must not be counted as a context.")
def _(tokens: list[str], previous: str, word: str) -> float:
    return list(pairwise(tokens)).count((previous, word)) / tokens.count(previous)


@bigram_probability.mistake("Your loop looks one place past the end of the list. Stop it a token sooner.")
def _(tokens: list[str], previous: str, word: str) -> float:
    followers = [tokens[place + 1] for place in range(len(tokens)) if tokens[place] == previous]
    return followers.count(word) / len(followers)


def _counts(rng: random.Random, size: int) -> Arguments:
    count = rng.randint(0, size)
    return count, count + rng.randint(1, size), rng.randint(2, 5 * size), rng.choice([1, 1, 0.5, 0.1])


@exercise(_counts)
def add_k_probability(count: int, context_count: int, vocab_size: int, k: float) -> float:
    return (count + k) / (context_count + k * vocab_size)


@add_k_probability.mistake("Every word of the vocabulary gains k, so the total grows by k * vocab_size.")
def _(count: int, context_count: int, vocab_size: int, k: float) -> float:
    return (count + k) / (context_count + k)


@add_k_probability.mistake("Your denominator is right only for k = 1. The probabilities no longer add up to 1.")
def _(count: int, context_count: int, vocab_size: int, k: float) -> float:
    return (count + k) / (context_count + vocab_size)


@add_k_probability.mistake("Parentheses are missing around the numerator and the denominator.")
def _(count: int, context_count: int, vocab_size: int, k: float) -> float:
    return count + k / context_count + k * vocab_size


def _tokens_and_word(rng: random.Random, size: int) -> Arguments:
    tokens = random_words(rng, 2 * size + 1)
    return tokens, rng.choice(tokens)


@exercise(_tokens_and_word)
def continuation_count(tokens: list[str], word: str) -> int:
    before = {tokens[place - 1] for place in range(1, len(tokens)) if tokens[place] == word}
    return len(before)


@continuation_count.mistake(
    "You counted occurrences. Count the different words that come before: a set keeps one of each."
)
def _(tokens: list[str], word: str) -> int:
    return tokens[1:].count(word)


@continuation_count.mistake("You counted the words that come after it. Kneser-Ney counts those that come before.")
def _(tokens: list[str], word: str) -> int:
    return continuation_count.solution(tokens[::-1], word)


@continuation_count.mistake("Nothing comes before the first token, but tokens[-1] gives you the last one.")
def _(tokens: list[str], word: str) -> int:
    return continuation_count.solution([tokens[-1], *tokens], word)


@continuation_count.mistake("Those are the right words. Return how many there are.")
def _(tokens: list[str], word: str) -> set[str]:
    return {before for before, token in pairwise(tokens) if token == word}
