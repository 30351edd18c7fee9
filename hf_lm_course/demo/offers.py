"""A model as the page offers it: with a title, a line on its limits, and a check that a text is within them."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import hf_lm_course

from ..common.notes import collecting_notes
from ..inference.language_model import LanguageModel
from ..inference.vectors import WordVectors
from ..language import Message
from .needs import CHATTER, FILLER, TRANSLATOR, Need


class Standing(IntEnum):
    """A picker opens on a model of the highest standing, so a visitor's own comes up only where a panel follows her."""

    VISITORS = 0
    TOY = 1
    LIMITED = 2  # it has read little French
    REAL = 3
    OWNERS = 4


@dataclass(frozen=True)
class Listing:
    """What the page says of a model, even before it is there."""

    title: str
    limits: str
    standing: Standing
    awaited_for: Need | None = None  # the panels that say that it is on its way


@dataclass
class Verdict:
    is_familiar: bool  # whether a text is like those that the model has read
    notes: list[str]  # on what is not


@dataclass
class Offer:
    loaded: LanguageModel
    listing: Listing

    @cached_property
    def vectors(self) -> WordVectors:
        return hf_lm_course.word_vectors(self.loaded)

    def verdict(self, text: str) -> Verdict:
        with collecting_notes() as notes:
            found = hf_lm_course.familiarity(self.loaded, text)
        return Verdict(not found.is_foreign, notes)


FRENCH_MODEL = "model:french"
FRENCH_LISTING = Listing(
    Message("French Transformer"),
    Message(
        "It has 5 million parameters, and has read only French novels of 1840 to 1920. It knows grammar "
        "better than facts, and no modern word."
    ),
    Standing.REAL,
)
PRETRAINED = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": Listing(
        Message("SmolLM2, in English"),
        Message("It has read web pages, code and dialogues, nearly all in English. It often makes facts up."),
        Standing.LIMITED,
        CHATTER,
    ),
    "google-t5/t5-small": Listing(
        Message("T5, from English to French"),
        Message("It has read English web pages, then translations. It goes in this direction only."),
        Standing.LIMITED,
        TRANSLATOR,
    ),
    "google-bert/bert-base-multilingual-cased": Listing(
        Message("Multilingual BERT"),
        Message("It has read Wikipedia in 104 languages, and knows little of everyday French."),
        Standing.REAL,
        FILLER,
    ),
}
