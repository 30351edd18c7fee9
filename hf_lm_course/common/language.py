"""The language of pictures, tables, notes and errors: English or French.

A notebook sets it once, with `set_language`. A server has many readers at once, and gives each her own with `speaking`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

from .french import french_digits, french_or_same

Language = Literal["en", "fr"]
_everyones: Language = "en"
_this_readers: ContextVar[Language | None] = ContextVar("language", default=None)


def set_default(language: Language) -> None:
    global _everyones
    _everyones = language


def current_language() -> Language:
    return _this_readers.get() or _everyones


@contextmanager
def speaking(language: Language) -> Iterator[None]:
    """Use this language for a while, in this thread alone."""
    earlier = _this_readers.set(language)
    try:
        yield
    finally:
        _this_readers.reset(earlier)


def say(english: str, french: str) -> str:
    return french if current_language() == "fr" else english


def number(value: float, number_format: str = ",") -> str:
    """As `format` writes it, and then as the reader does: 1,234.5 and 47% in English, 1 234,5 and 47 % in French."""
    english = format(value, number_format)
    return say(english, french_digits(english))


def translated(message: str) -> str:
    """An error or a note, which the code words in English, in the reader's language."""
    if current_language() == "en":
        return message
    return french_or_same(message)
