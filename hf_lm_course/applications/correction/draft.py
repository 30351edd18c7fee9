"""A text that is being corrected."""

from itertools import takewhile

from ...inference.spans import Span
from ...tokenization.words import with_a_capital
from .spelling import APOSTROPHES, JOINT, WORD

# What the model reads around a word.
WORDS_BEFORE = 10
WORDS_AFTER = 5
CHARACTERS_BEFORE = 200
CHARACTERS_AFTER = 100


class Draft:
    """A text as its words and what lies between them, so that nothing else can change."""

    def __init__(self, text: str) -> None:
        self.spans = [match.span() for match in WORD.finditer(text)]
        self.words = []
        self.gaps = []  # gaps[i] comes before words[i], and the last gap ends the text
        position = 0
        for start, end in self.spans:
            self.gaps.append(text[position:start])
            self.words.append(text[start:end])
            position = end
        self.gaps.append(text[position:])
        self.apostrophe = max(APOSTROPHES, key=text.count)  # the kind that the writer uses most

    def _stretch(self, first: int, stop: int) -> str:
        return "".join(self.gaps[place] + self.words[place] for place in range(first, stop))

    def phrase(self, places: range) -> str:
        return self.words[places.start] + self._stretch(places.start + 1, places.stop)

    def around(self, places: range, phrase: str) -> Span:
        """A phrase in the setting of these words, within its line."""
        before = self._stretch(max(0, places.start - WORDS_BEFORE), places.start) + self.gaps[places.start]
        stop = min(len(self.words), places.stop + WORDS_AFTER)
        after = self._stretch(places.stop, stop)
        if stop == len(self.words):
            after += self.gaps[-1]
        before = before.rpartition("\n")[2][-CHARACTERS_BEFORE:]
        after = after.partition("\n")[0][:CHARACTERS_AFTER]
        return Span(before.lstrip("\ufeff").lstrip(), phrase, after.rstrip())

    def opens_a_sentence(self, place: int) -> bool:
        return place == 0 or any(mark in self.gaps[place] for mark in ".!?\n")

    def neighbours(self, place: int, reach: int) -> list[int]:
        """The places of the words this near, within its sentence."""
        before = takewhile(lambda other: not self.opens_a_sentence(other + 1), range(place - 1, place - reach - 1, -1))
        last = min(place + reach, len(self.words) - 1)
        after = takewhile(lambda other: not self.opens_a_sentence(other), range(place + 1, last + 1))
        return [*before, *after]

    def is_name(self, place: int) -> bool:
        """A capital in mid-sentence, or several in a word."""
        word = self.words[place]
        has_inner_capital = word[1:] != word[1:].lower()
        return has_inner_capital or (word[0].isupper() and not self.opens_a_sentence(place))

    def written_like(self, places: range, candidate: str) -> str:
        """The candidate with the writer's capital, and her own kinds of apostrophe and hyphen."""
        typed = self.phrase(places)
        hyphen = next((joint for joint in JOINT.findall(typed) if joint in "\u2010\u2011"), "-")
        apostrophe = next((joint for joint in typed if joint in APOSTROPHES), self.apostrophe)
        phrase = candidate.replace("'", apostrophe).replace("-", hyphen)
        if not typed[0].isupper():
            return phrase
        small = typed[0].lower()  # `İ` gives two characters, from which no rule of case comes back to it
        return typed[0] + phrase.removeprefix(small) if phrase.startswith(small) else with_a_capital(phrase)

    def replace(self, places: range, phrase: str) -> None:
        self.words[places.start] = phrase
        for place in places[1:]:
            self.gaps[place] = ""
            self.words[place] = ""

    def text(self) -> str:
        return self._stretch(0, len(self.words)) + self.gaps[-1]
