"""The channel: what a writer may have meant by the words that she typed, and by which kind of slip."""

import re
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import product
from typing import NamedTuple

from .language import Groups, Language
from .lexicon import Lexicon
from .spelling import JOINT, unaccented

LONGEST_PHRASE = 3  # in words
LONGEST_PARTICLE = 2  # in letters. Such a word is confused only with those that the rules list
LONGEST_ABBREVIATION = 3
LONGEST_SHORT_WORD = 4
SHORTEST_FOR_TWO_EDITS = 6
MOST_NEIGHBOURS = 8


class Slip(Enum):
    # The typed word exists.
    HOMOPHONE = "homophone"
    ACCENT = "accent"
    INFLECTION = "inflection"  # of one word, or of several together
    SPACE = "space"
    WRONG_KEY = "wrong key"
    # It does not.
    APOSTROPHE = "apostrophe"
    MISSING_ACCENT = "missing accent"
    MISSING_CAPITAL = "missing capital"
    SOUND = "sound"
    TYPO = "typo"
    TWO_TYPOS = "two typos"


class Reading(NamedTuple):
    words: int  # how many of the typed words it replaces
    text: str
    slip: Slip


def readings(words: Sequence[str], gaps: Sequence[str], lexicon: Lexicon) -> Iterator[Reading]:
    """Those that start at the first of `words`, which are in their listed form. gaps[i] follows words[i]."""
    of_one_word = _of_a_word if lexicon.knows(words[0]) else _of_a_non_word
    yield from of_one_word(words[0], lexicon)
    phrase = words[0]
    for count in range(2, len(words) + 1):
        if gaps[count - 2] not in ("", " "):
            return
        phrase += gaps[count - 2] + words[count - 1]
        for other in _confused_with(phrase, lexicon.language.homophones):
            yield Reading(count, other, Slip.HOMOPHONE)
        if phrase.count(" ") == count - 1:
            yield from _agreeing(words[:count], lexicon)
        if count == 2 and gaps[0]:
            yield from _joined(words[0], words[1], lexicon)


def is_a_stranger(word: str, lexicon: Lexicon) -> bool:
    """Whether it is unknown, and no small slip explains it. Any short word is one key away from some other."""
    if lexicon.knows(word):
        return False
    unlikely = (Slip.TYPO, Slip.TWO_TYPOS) if len(word) <= LONGEST_SHORT_WORD else (Slip.TWO_TYPOS,)
    return all(reading.slip in unlikely for reading in _of_a_non_word(word, lexicon))


def _confused_with(text: str, groups: Groups) -> list[str]:
    return [other for group in groups if text in group for other in group if other != text]


def _of_a_word(word: str, lexicon: Lexicon) -> Iterator[Reading]:
    language = lexicon.language
    for other in _confused_with(word, language.homophones):
        yield Reading(1, other, Slip.HOMOPHONE)
    for other in _confused_with(word, language.irregular_forms):
        yield Reading(1, other, Slip.INFLECTION)
    if len(word) <= LONGEST_PARTICLE:
        return
    for other in lexicon.inflect(word, language.to_alike_endings) + lexicon.other_genders_and_numbers(word):
        yield Reading(1, other, Slip.INFLECTION)
    if word in lexicon:
        yield from (Reading(1, other, Slip.ACCENT) for other in lexicon.with_other_accents(word))
    if not language.code:  # with no rules to say what is confused, any near word might be
        yield from (Reading(1, other, Slip.WRONG_KEY) for other, _ in _neighbours(word, 1, lexicon))


def _of_a_non_word(word: str, lexicon: Lexicon) -> Iterator[Reading]:
    for other in lexicon.with_other_accents(word):
        yield Reading(1, other, Slip.MISSING_ACCENT)
    for elided in dict.fromkeys(lexicon.language.elisions.values()):
        rest = word.removeprefix(elided[:-1])
        if rest != word and len(rest) > 1 and rest in lexicon and rest[0] in lexicon.language.vowels:
            yield Reading(1, elided + rest, Slip.TYPO)
    if len(word) <= LONGEST_ABBREVIATION:
        return
    if word in lexicon.names:
        yield Reading(1, lexicon.names[word], Slip.MISSING_CAPITAL)
    for cut in range(2, len(word) - 1):
        if word[:cut] in lexicon and word[cut:] in lexicon:
            yield Reading(1, f"{word[:cut]} {word[cut:]}", Slip.TYPO)
    for other, edits in _neighbours(word, 1 if len(word) < SHORTEST_FOR_TWO_EDITS else 2, lexicon):
        if sound_of(other, lexicon.language) == sound_of(word, lexicon.language):
            yield Reading(1, other, Slip.SOUND)
        else:
            yield Reading(1, other, Slip.TYPO if edits == 1 else Slip.TWO_TYPOS)


def _neighbours(word: str, edits: int, lexicon: Lexicon) -> list[tuple[str, int]]:
    """The nearest, with those that sound alike first."""
    sound = sound_of(word, lexicon.language)
    near = [(other, distance) for other, distance in lexicon.near(word, edits) if _is_built_alike(word, other)]
    return sorted(near, key=lambda found: sound_of(found[0], lexicon.language) != sound)[:MOST_NEIGHBOURS]


def _is_built_alike(word: str, other: str) -> bool:
    """A correction keeps a word's hyphens and apostrophes, and the `'t` or `'s` at its end."""
    same_joints = JOINT.findall(word) == JOINT.findall(other)
    return same_joints and word.partition("'")[2] == other.partition("'")[2]


def sound_of(word: str, language: Language) -> str:
    """A rough one, with no accents and no double letters."""
    for spelling, sound in language.alike_spellings:
        word = word.replace(spelling, sound)
    return re.sub(r"(.)\1", r"\1", unaccented(word))


def _agreeing(words: Sequence[str], lexicon: Lexicon) -> Iterator[Reading]:
    """All the words take the same change of number or of gender."""
    if any(len(word) <= LONGEST_PARTICLE for word in words):
        return
    language = lexicon.language
    for rewritings in (language.to_plural, language.to_singular, language.to_feminine):
        forms = [lexicon.inflect(word, rewritings) for word in words]
        for changed in product(*forms):
            yield Reading(len(words), " ".join(changed), Slip.INFLECTION)


def _joined(first: str, second: str, lexicon: Lexicon) -> Iterator[Reading]:
    language = lexicon.language
    if second[0] in language.vowels:
        if f"{first}'" in language.elisions.values():
            spellings = [second] if lexicon.knows(second) else [second, *lexicon.with_other_accents(second)]
            yield from (Reading(2, f"{first}'{spelling}", Slip.APOSTROPHE) for spelling in spellings)
        elif first in language.elisions:
            yield Reading(2, language.elisions[first] + second, Slip.SPACE)
    for joint in ("", "-", "'"):
        if first + joint + second in lexicon:
            both_exist = lexicon.knows(first) and lexicon.knows(second)
            yield Reading(2, first + joint + second, Slip.SPACE if both_exist else Slip.SOUND)
