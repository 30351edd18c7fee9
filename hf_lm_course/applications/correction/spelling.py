"""What a word is, and the forms in which words are compared."""

import re
import unicodedata

from ...tokenization.words import belongs_to_a_word, key

APOSTROPHES = "'’ʼ"
HYPHENS = "\\-\u2010\u2011\u00ad"  # the plain one, the typographer's, the non-breaking and the soft
# The marks and the joiners, which `\w` leaves out.
ACCENTS = "".join(mark for mark in map(chr, range(0x300, 0x20000)) if belongs_to_a_word(mark) and not mark.isalnum())
JOINT = re.compile(f"[{APOSTROPHES}{HYPHENS}]")
_LETTERS = rf"(?>(?:[^\W\d_ʼ][{ACCENTS}]*)+)"  # not `++`, which Debian's Python 3.11.2 gets wrong
# `couldn't` and `well-known` are one word each, so that their pieces are never corrected apart.
WORD = re.compile(
    rf"""
    (?<![\w@/\\{ACCENTS}]) (?<!\w\.) (?<!\w[{HYPHENS}]) (?<!\d[{APOSTROPHES}])  # not in an address, nor after a digit
    (?<!\w-\n) (?<!\w-\r\n)                                     # nor the end of a word that a line break cut
    (?:
        (?i:[cdjlmnst]|\w{{0,4}}qu)[{APOSTROPHES}]              # a French elision, which is a word: l', jusqu'
    |
        {_LETTERS} (?>(?:{JOINT.pattern}{_LETTERS})*)
        (?![\w@/\\]|\.\w|-\r?\n)
    )
    """,
    re.VERBOSE,
)
LIGATURES = str.maketrans({"œ": "oe", "æ": "ae", "ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


def listed_form(text: str) -> str:
    """As the list holds its words: in lower case, with straight apostrophes and plain hyphens."""
    text = key(text).replace("\u00ad", "")
    return re.sub("[\u2010\u2011]", "-", re.sub("[’ʼ]", "'", text))


def without_ligatures(word: str) -> str:
    return word.translate(LIGATURES)


def unaccented(word: str) -> str:
    decomposed = unicodedata.normalize("NFD", without_ligatures(word))
    return "".join(letter for letter in decomposed if not unicodedata.combining(letter))
