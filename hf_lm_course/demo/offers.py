"""A model as the page offers it: with one line on what it has read, and a check that a text is of that kind."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import hf_lm_course

from ..common.notes import collecting_notes
from ..inference.loading import LanguageModel
from ..inference.vectors import WordVectors
from ..language import Message, say
from .starters import FRENCH_CORPUS, TOY_CORPUS

COMMON_IN_FRENCH = re.compile(r"(?i)\b(le|la|les|une?|des?|du|et|est|je|tu|il|elle|nous|vous|où|que|qui|dans|ce)\b")
COMMON_IN_ENGLISH = re.compile(r"(?i)\b(the|an?|of|and|is|are|i|you|he|she|we|what|where|that|in|to|it)\b")


class Standing(IntEnum):
    """A picker opens on a model of the highest standing."""

    TOY = 0
    REAL = 1
    OWNERS = 2
    VISITORS = 3


@dataclass
class Verdict:
    is_familiar: bool  # whether a text is like those that the model has read
    notes: list[str]  # on what is not


@dataclass
class Offer:
    loaded: LanguageModel
    reading: Message  # what it has read
    standing: Standing
    witness: LanguageModel | None = None  # for a model that scores no text: one that does, and has read the same
    reads_french: bool = True

    @cached_property
    def vectors(self) -> WordVectors:
        return hf_lm_course.word_vectors(self.loaded)

    def verdict(self, text: str) -> Verdict:
        if looks_french(text) and not self.reads_french:
            name = self.loaded.name
            note = say("This looks like French, and {name} expects English, so its answer means little.", name=name)
            return Verdict(is_familiar=False, notes=[note])
        with collecting_notes() as notes:
            found = hf_lm_course.familiarity(self.witness or self.loaded, text)
        return Verdict(not found.is_foreign, notes)


def short_name(name: str) -> str:
    """A Hub model without its owner, for which a phone has no room."""
    return name.rpartition("/")[2]


def looks_french(text: str) -> bool:
    return len(COMMON_IN_FRENCH.findall(text)) > len(COMMON_IN_ENGLISH.findall(text))


@dataclass(frozen=True)
class Pretrained:
    reading: Message
    reads_french: bool


PRETRAINED = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": Pretrained(
        Message("has read 2 trillion tokens of web pages and code, then dialogues, nearly all in English."),
        reads_french=False,
    ),
    "google-t5/t5-small": Pretrained(
        Message("has read English web pages, then translations. It goes from English to French only."),
        reads_french=False,
    ),
    "google-bert/bert-base-multilingual-cased": Pretrained(
        Message("has read Wikipedia, in 104 languages."), reads_french=True
    ),
}
KNOWN_CORPORA = {
    TOY_CORPUS: Message("has read only a toy grammar: a hundred French words, about kings, foxes and cows."),
    "sample:python": Message("has read only a few pages of Python's manual, in English."),
    FRENCH_CORPUS: Message("is a small model that has learnt from French novels of 1840 to 1920."),
}


def reading_of(corpus_name: str) -> Message:
    return KNOWN_CORPORA.get(corpus_name, Message("has read only {corpus_name}.", corpus_name=corpus_name))
