"""Who reads the results."""

from ..language import Language, set_default
from .values import coerce


def set_language(language: Language) -> None:
    """Show pictures, tables, numbers, notes and errors in English ("en") or in French ("fr") from now on."""
    set_default(coerce("language", language, Language))
