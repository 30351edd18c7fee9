"""From a text to numbers: cut it into tokens, choose a vocabulary, and write each token as its place in that list.

>>> vocabulary = build_vocabulary(words("la poule voit la vache"), size=3)
>>> vocabulary
['[UNK]', 'la', 'poule']
>>> encode(words("la vache"), vocabulary)
[1, 0]
"""

import re
from collections import Counter

UNKNOWN = "[UNK]"  # stands for every token that the vocabulary lacks


def characters(text: str) -> list[str]:
    return list(text)


def words(text: str) -> list[str]:
    """Each run of letters and digits is a token, and so is each punctuation mark. The spaces are lost."""
    return re.findall(r"\w+|[^\w\s]", text)


def build_vocabulary(tokens: list[str], size: int) -> list[str]:
    """The unknown token, and then the most frequent ones: `size` in all."""
    most_frequent = Counter(tokens).most_common(size - 1)
    return [UNKNOWN] + [token for token, _ in most_frequent]


def encode(tokens: list[str], vocabulary: list[str]) -> list[int]:
    ids = {token: index for index, token in enumerate(vocabulary)}
    return [ids.get(token, ids[UNKNOWN]) for token in tokens]


def decode(ids: list[int], vocabulary: list[str]) -> list[str]:
    return [vocabulary[index] for index in ids]
