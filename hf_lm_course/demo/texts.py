"""The texts that panels consult: the course or the visitor's own, and the corrector's words."""

from functools import cache

import gradio as gr

import hf_lm_course

from ..applications.correction.lexicon import lexicon_of
from ..applications.correction.word_list import WordList
from ..common.errors import UserError
from ..common.notes import collecting_notes
from ..corpus.samples import course_prose, generated_french
from ..language import Message
from .offers import FRENCH_MODEL
from .page import Page
from .shelf import Shelf
from .visit import Visit

CORPORA = {"course": Message("the course"), "own": Message("the text of my last race")}


def corpus_choice(page: Page) -> gr.Radio:
    return page.radio(Message("Look in"), CORPORA, "course")


@cache
def _course() -> list[str]:
    return list(course_prose())


def documents_of(visit: Visit, corpus: str) -> list[str]:
    """The owner's corpus is never among them, as it may be private."""
    if corpus == "course":
        return _course()
    visitor = visit.shelf.known_visitor(visit.token)
    if not (visitor and visitor.races):
        raise UserError("You have no text here yet. Start a race in the Train tab.")
    return visitor.races[-1].text.documents


@cache
def words_for_correction(shelf: Shelf) -> WordList | None:
    """The owner's, if any. Where the dictionary cannot be downloaded, the words that the package holds stand for it."""
    try:
        lexicon_of(shelf.words)
    except UserError:
        vocabulary = [word for word in hf_lm_course.word_vectors(FRENCH_MODEL).words if word.isalpha()]
        words = WordList([*_course(), *generated_french(), *vocabulary])
        with collecting_notes():  # unheard: the panel itself says that the dictionary is missing
            lexicon_of(words)
        return words
    return shelf.words
