"""The channel of the spelling corrector: which words a writer may have meant, and how unlikely each slip is."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from ..tokenization.words import key

# Letters with their accents, composed or not; one that touches a digit or belongs to an address is left alone.
WORD = re.compile(r"(?<![\w@/\\\u0300-\u036f])(?<!\w\.)(?:[^\W\d_][\u0300-\u036f]*)++(?![\w@/\\]|\.\w)")
# -log P(typed | meant), in nats. Writers miss accents and silent endings far more often than they mistype.
ACCENT_COST, ENDING_COST, EDIT_COST = 4.5, 5.0, 9.0
ENDINGS = [
    ("", "s", "x", "e", "es"),
    ("e", "es", "ent"),
    ("é", "ée", "és", "ées", "er", "ez"),
    ("ais", "ait", "aient", "ai"),
    ("s", "t"),
    ("al", "ale", "ales", "aux"),
]
MOST_CANDIDATES = 5


def unaccented(word: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFD", word) if not unicodedata.combining(letter))


def other_endings(word: str) -> set[str]:
    stems = [(word.removesuffix(ending), group) for group in ENDINGS for ending in group if word.endswith(ending)]
    return {stem + ending for stem, group in stems if len(stem) > 1 for ending in group} - {word}


class WordList:
    """The words of a corpus, in lower case, with their counts."""

    def __init__(self, documents: Iterable[str]) -> None:
        self.counts: Counter[str] = Counter()
        for text in documents:
            self.counts.update(WORD.findall(key(text)))
        self.accentings, self.by_length = defaultdict(list), defaultdict(list)
        for word in self.counts:
            self.accentings[unaccented(word)].append(word)
            self.by_length[len(word)].append(word)
        self.candidates = lru_cache(100_000)(self._candidates)

    def _candidates(self, word: str) -> list[tuple[str, float]]:
        """The likeliest words meant, with the cost of the slip. An unknown word may be two edits away."""
        reach = 1 if word in self.counts or len(word) < 5 else 2
        costs = {
            other: EDIT_COST * distance
            for length in range(len(word) - reach, len(word) + reach + 1)
            for other, distance, _ in process.extract(
                word, self.by_length[length], scorer=OSA.distance, score_cutoff=reach, limit=None
            )
        }
        costs |= {other: ENDING_COST for other in other_endings(word) if other in self.counts}
        costs |= dict.fromkeys(self.accentings.get(unaccented(word), ()), ACCENT_COST)
        costs.pop(word, None)
        return sorted(costs.items(), key=lambda item: (item[1] - math.log(self.counts[item[0]]) / 2, item[0]))[
            :MOST_CANDIDATES
        ]
