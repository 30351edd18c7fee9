"""Words as a French reader cuts them, and as French treebanks do: `l'`, `aujourd'hui`, `3,50`, `dit` `-il`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

Span = tuple[int, int]
LETTER = r"[\w\u0300-\u036f\u00ad]"
PRONOUN = (
    rf"-(?:t-)?(?:je|tu|ils?|elles?|on|nous|vous|ce|moi|toi|les?|la|lui|leur|y|en)(?!{LETTER}|-(?!(?:moi|nous|en|y)\b))"
)
WORD = re.compile(
    rf"""
    (?:https?://|www\.) \S*[\w/] | [\w.+-]{{1,64}} @ [\w-]+ (?:\.[\w-]+)+       # an address
    | c['’]est-à-dire | rendez-vous
    | (?:[cdjlmnst]|(?:jus|lors|puis|quoi)?qu) ['’]                         # an elision
    | (?-i: MM?\. | etc\. | cf\. )
    | \d{{1,3}} (?:[ \u00a0\u202f]\d{{3}})+ (?:,\d+)? (?!\d) | \d+ (?:[.,:/]\d+)+  # a number
    | (?<=\w) {PRONOUN}
    | {LETTER}+ (?: (?!{PRONOUN}) [-'’] {LETTER}+ )*
    | \.{{3}} | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)


class Words(NamedTuple):
    """A text, and where each of its words lies."""

    text: str
    spans: Sequence[Span]

    def forms(self) -> list[str]:
        return [self.text[start:end] for start, end in self.spans]

    def part(self, first: int, stop: int) -> "Words":
        """These words alone, as a text of their own."""
        spans = self.spans[first:stop]
        origin = spans[0][0]
        return Words(self.text[origin : spans[-1][1]], [(start - origin, end - origin) for start, end in spans])


def words_of(text: str) -> Words:
    return Words(text, [word.span() for word in WORD.finditer(text) if word[0] != "\ufeff"])
