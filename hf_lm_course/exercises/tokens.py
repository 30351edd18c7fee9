"""Words, vocabularies and byte-pair encoding."""

import random
from collections import Counter
from itertools import pairwise

from .exercise import Arguments, exercise, random_words

Word = tuple[str, ...]


def _text(rng: random.Random, size: int) -> Arguments:
    pieces = [
        word + rng.choice(["", "", ",", ".", " !", "?", " "]) for word in rng.choices(["Le", "été", "rat"], k=size)
    ]
    return (" ".join(pieces),)


@exercise(_text)
def split_words(text: str) -> list[str]:
    for mark in ".,!?":
        text = text.replace(mark, f" {mark} ")
    return text.split()


@split_words.mistake("The punctuation is still stuck to its word. Put a space on each side of a mark before you split.")
def _(text: str) -> list[str]:
    return text.split()


@split_words.mistake("You dropped the punctuation. Each mark is a token too.")
def _(text: str) -> list[str]:
    return [token for token in split_words.solution(text) if token not in ".,!?"]


@split_words.mistake('split(" ") leaves an empty token between two spaces. split(), with no argument, does not.')
def _(text: str) -> list[str]:
    for mark in ".,!?":
        text = text.replace(mark, f" {mark} ")
    return text.split(" ")


split_words.edge_case(
    "Several marks may follow one another, or stand between two words with no space.", "Quoi?! Oui,non..."
)


def _tokens_and_size(rng: random.Random, size: int) -> Arguments:
    """No two words are equally frequent, so there is one right order."""
    words = rng.sample(["le", "chat", "voit", "rat"], k=min(size + 1, 4))
    tokens = [word for count, word in enumerate(words, 1) for _ in range(count)]
    rng.shuffle(tokens)
    return tokens, rng.randint(2, len(words) + 1)


@exercise(_tokens_and_size)
def build_vocabulary(tokens: list[str], size: int) -> list[str]:
    most_frequent = Counter(tokens).most_common(size - 1)
    return ["[UNK]"] + [token for token, count in most_frequent]


@build_vocabulary.mistake("[UNK] takes one of the places, which leaves size - 1 for the words.")
def _(tokens: list[str], size: int) -> list[str]:
    return build_vocabulary.solution(tokens, size + 1)


@build_vocabulary.mistake("The list must start with [UNK].")
def _(tokens: list[str], size: int) -> list[str]:
    return [token for token, _ in Counter(tokens).most_common(size)]


@build_vocabulary.mistake("most_common gives (token, count) pairs. Keep only the tokens.")
def _(tokens: list[str], size: int) -> list[object]:
    return ["[UNK]", *Counter(tokens).most_common(size - 1)]


def _tokens_and_vocabulary(rng: random.Random, size: int) -> Arguments:
    return random_words(rng, size), ["[UNK]", *rng.sample(["le", "chat", "voit", "rat"], k=2)]


@exercise(_tokens_and_vocabulary)
def encode(tokens: list[str], vocabulary: list[str]) -> list[int]:
    ids = {token: index for index, token in enumerate(vocabulary)}
    return [ids.get(token, 0) for token in tokens]


@encode.mistake("You skipped the unknown words. Each one becomes 0, the id of [UNK].")
def _(tokens: list[str], vocabulary: list[str]) -> list[int]:
    return [vocabulary.index(token) for token in tokens if token in vocabulary]


@encode.mistake("A word may be missing from the vocabulary. It then gets the id 0.")
def _(tokens: list[str], vocabulary: list[str]) -> list[int]:
    return [vocabulary.index(token) for token in tokens]


def _spelt_word(rng: random.Random, length: int) -> Word:
    return tuple(rng.choices(["a", "a", "b", "ab"], k=length))


def _counted_words(rng: random.Random, size: int) -> Arguments:
    return ({_spelt_word(rng, rng.randint(2, size + 1)): rng.randint(1, 5) for _ in range(1 + size // 2)},)


@exercise(_counted_words)
def count_pairs(words: dict[tuple[str, ...], int]) -> dict[tuple[str, str], int]:
    pairs: dict[tuple[str, str], int] = {}
    for word, count in words.items():
        for position in range(len(word) - 1):
            pair = (word[position], word[position + 1])
            pairs[pair] = pairs.get(pair, 0) + count
    return pairs


@count_pairs.mistake("You counted each word once. A word that occurs 5 times adds 5 to each of its pairs.")
def _(words: dict[Word, int]) -> object:
    return count_pairs.solution(dict.fromkeys(words, 1))


@count_pairs.mistake("A pair's count is overwritten when the pair comes again. Add to it instead.")
def _(words: dict[Word, int]) -> object:
    return {pair: count for word, count in words.items() for pair in pairwise(word)}


def _word_and_pair(rng: random.Random, size: int) -> Arguments:
    return _spelt_word(rng, size + 1), rng.choice([("a", "a"), ("a", "b")])


@exercise(_word_and_pair)
def merge_pair(word: tuple[str, ...], pair: tuple[str, str]) -> tuple[str, ...]:
    merged = []
    position = 0
    while position < len(word):
        if word[position : position + 2] == pair:
            merged.append(pair[0] + pair[1])
            position += 2
        else:
            merged.append(word[position])
            position += 1
    return tuple(merged)


@merge_pair.mistake("You stopped at the first occurrence of the pair. Merge them all.")
def _(word: Word, pair: Word) -> Word:
    for position in range(len(word)):
        if word[position : position + 2] == pair:
            return (*word[:position], "".join(pair), *word[position + 2 :])
    return word


@merge_pair.mistake("The pair's second token is used twice. After a merge, move on by two tokens.")
def _(word: Word, pair: Word) -> Word:
    return tuple("".join(pair) if word[place : place + 2] == pair else token for place, token in enumerate(word))


@merge_pair.mistake("The last token is lost when it is in no merge. Your loop stops one token too soon.")
def _(word: Word, pair: Word) -> Word:
    merged = merge_pair.solution(word, pair)
    return merged[:-1] if merged[-1] == word[-1] else merged
