"""The reader's language, and how she writes a number.

A notebook sets it once, with `set_language`. A server has many readers at once, and gives each her own with `speaking`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Language = Literal["en", "fr"]
THIN_SPACE = "\N{NARROW NO-BREAK SPACE}"
FRENCH_PUNCTUATION = str.maketrans({",": THIN_SPACE, ".": ",", "%": f"{THIN_SPACE}%"})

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


def number(value: float, number_format: str = ",", language: Language | None = None) -> str:
    """As `format` writes it, and then as the reader does: 1,234.5 and 47% in English, 1 234,5 and 47 % in French."""
    english = format(value, number_format)
    if (language or current_language()) == "fr":
        return english.translate(FRENCH_PUNCTUATION)
    return english
