"""The channel of the spelling corrector: which words a writer may have meant, and how unlikely each slip is."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from ..tokenization.words import belongs_to_a_word, key

APOSTROPHES = "'’ʼ"
HYPHENS = "\\-\u2010\u2011\u00ad"  # the plain one, the typographer's, the non-breaking and the soft
# The marks and the joiners, which `\w` leaves out.
ACCENTS = "".join(mark for mark in map(chr, range(0x300, 0x20000)) if belongs_to_a_word(mark) and not mark.isalnum())
JOINT = re.compile(f"[{APOSTROPHES}{HYPHENS}]")
_LETTERS = rf"(?:[^\W\d_ʼ][{ACCENTS}]*)++"
# `couldn't` and `well-known` are one word each, so that their pieces are never corrected apart.
WORD = re.compile(
    rf"""
    (?<![\w@/\\{ACCENTS}]) (?<!\w\.) (?<!\w[{HYPHENS}]) (?<!\d[{APOSTROPHES}])  # not in an address, nor after a digit
    (?<!\w-\n) (?<!\w-\r\n)                                     # nor the end of a word that a line break cut
    (?:
        (?i:[cdjlmnst]|\w{{0,4}}qu)[{APOSTROPHES}]              # a French elision, which is a word: l', jusqu'
    |
        {_LETTERS} (?:{JOINT.pattern}{_LETTERS})*+
        (?![\w@/\\]|\.\w|-\r?\n)
    )
    """,
    re.VERBOSE,
)
LIGATURES = str.maketrans({"œ": "oe", "æ": "ae", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})

# -log P(typed | meant), in nats. Writers miss accents and silent endings far more often than they mistype.
ACCENT_COST = 4.5
ENDING_COST = 5.0
EDIT_COST = 9.0
ENDINGS = [  # each group sounds alike
    ("", "s", "x", "e", "es"),
    ("e", "es", "ent"),
    ("é", "ée", "és", "ées", "er", "ez"),
    ("ais", "ait", "aient", "ai"),
    ("s", "t"),
    ("al", "ale", "ales", "aux"),
]
MOST_CANDIDATES = 5

# For a text unlike the corpus, where a word that is rare or missing is far more often right than wrong. These were
# chosen with a model of novels, on the validation sentences of corpus:sequoia.
CAUTION_COST = 2.0  # of any change
PLURAL_VERB_COST = 2.0  # `mange` for `mangent` is among the commonest slips in French
UNLISTED_ACCENT_CREDIT = 5.0  # a missing word that an accent would make known is most likely a slip
UNLISTED_CREDIT = 2.0
LONGEST_ABBREVIATION = 3
SMALLEST_USEFUL_LIST = 2000  # words: fewer cannot hold even everyday speech


def listed_form(text: str) -> str:
    """As the list holds its words: in lower case, with straight apostrophes and plain hyphens."""
    text = key(text).replace("\u00ad", "")
    return re.sub("[\u2010\u2011]", "-", re.sub("[’ʼ]", "'", text))


def without_ligatures(word: str) -> str:
    return word.translate(LIGATURES)


def unaccented(word: str) -> str:
    decomposed = unicodedata.normalize("NFD", without_ligatures(word))
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))


def other_endings(word: str) -> set[str]:
    found: set[str] = set()
    for group in ENDINGS:
        for ending in group:
            stem = word.removesuffix(ending)
            if word.endswith(ending) and len(stem) > 1:
                found.update(stem + other for other in group)
    return found - {word}


def _is_built_alike(word: str, other: str) -> bool:
    """A correction keeps a word's hyphens and apostrophes, and the `'t` or `'s` at its end."""
    same_joints = JOINT.findall(word) == JOINT.findall(other)
    return same_joints and word.partition("'")[2] == other.partition("'")[2]


def _count_words(documents: Iterable[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text in documents:
        counts.update(WORD.findall(listed_form(text)))
    return counts


class WordList:
    """The words of a corpus, in lower case, with their counts. It can be made again from those `counts`."""

    def __init__(self, documents: Iterable[str] | Counter[str]) -> None:
        self.counts = documents if isinstance(documents, Counter) else _count_words(documents)

        self.accentings = defaultdict(list)  # "ete" -> ["été"]
        self.spellings = defaultdict(list)  # "oeuf" -> ["œuf"]
        for word in self.counts:
            self.accentings[unaccented(word)].append(word)
            self.spellings[without_ligatures(word)].append(word)
        self.by_length = defaultdict(list)
        for spelling in self.spellings:
            self.by_length[len(spelling)].append(spelling)
        self.candidates = lru_cache(100_000)(self._candidates)

    def knows(self, word: str) -> bool:
        """Compounds and possessives are too many for any corpus, so one counts as known if its pieces are."""
        return word in self.counts or all(piece in self.counts for piece in word.removesuffix("'s").split("-"))

    def too_small_for(self, text: str) -> list[str]:
        """If the list is tiny, the words of a text that it lacks, even with other accents. They may well be right."""
        if len(self.counts) >= SMALLEST_USEFUL_LIST:
            return []
        return [word for word in WORD.findall(text) if unaccented(listed_form(word)) not in self.accentings]

    def cautious_cost(self, typed: str, candidate: str, cost: float) -> float:
        """What a candidate costs in a text unlike the corpus, if `cost` is what it costs in one like it."""
        word = listed_form(typed)
        if word.endswith("e") and candidate == f"{word}nt":
            cost = PLURAL_VERB_COST
        # A model prefers the commoner word, but what is common in the corpus says less about this text.
        times_commoner = (self.counts[candidate] + 1) / (self.counts[word] + 1)
        cost += CAUTION_COST + max(0, math.log(times_commoner)) / 2

        if self.knows(word):
            return cost
        if unaccented(word) == unaccented(candidate):
            return cost - UNLISTED_ACCENT_CREDIT
        could_be_a_name = typed[0].isupper() or len(word) <= LONGEST_ABBREVIATION
        return math.inf if could_be_a_name else cost - UNLISTED_CREDIT

    def _candidates(self, word: str) -> list[tuple[str, float]]:
        """The likeliest words meant, with the cost of the slip."""
        spelling = without_ligatures(word)
        if word not in self.counts and spelling in self.spellings:  # `oeuf` is how a keyboard spells `œuf`
            return [(other, ACCENT_COST) for other in self.spellings[spelling]]

        # From the dearest slip to the cheapest, which takes its place.
        costs = self._edit_costs(word)
        for other in other_endings(word):
            if other in self.counts:
                costs[other] = ENDING_COST
        for other in self.accentings.get(unaccented(word), ()):
            costs[other] = ACCENT_COST

        def rank(other: str) -> tuple[float, str]:
            return costs[other] - math.log(self.counts[other]) / 2, other

        others = [other for other in costs if other != word and _is_built_alike(word, other)]
        return [(other, costs[other]) for other in sorted(others, key=rank)[:MOST_CANDIDATES]]

    def _edit_costs(self, word: str) -> dict[str, float]:
        """The words one edit away, or two from a longer word that is unknown. A ligature counts as its letters."""
        spelling = without_ligatures(word)
        reach = 1 if self.knows(word) or len(word) < 5 else 2
        costs = {}
        for length in range(len(spelling) - reach, len(spelling) + reach + 1):
            near = process.extract(
                spelling, self.by_length.get(length, []), scorer=OSA.distance, score_cutoff=reach, limit=None
            )
            for other_spelling, distance, _ in near:
                for other in self.spellings[other_spelling]:
                    costs[other] = EDIT_COST * distance
        return costs
