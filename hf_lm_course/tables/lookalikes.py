"""Labels that may be one label, typed in two ways."""

import unicodedata
from collections.abc import Iterable

from ..common.notes import warn
from ..language import Message


def note_lookalikes(labels: Iterable[str], noun: Message, place: object) -> None:
    """Any set of labels is allowed, but `noun` or `NOUN.` beside `NOUN` is probably a slip."""
    spellings: dict[str, str] = {}
    for label in sorted(labels):
        plain = unicodedata.normalize("NFKC", label).casefold().rstrip(".")
        other = spellings.setdefault(plain, label)
        if other != label:
            warn(
                "{place} has both the {noun} {other!r} and {label!r}, which count as different {noun}.",
                place=place,
                noun=noun,
                other=other,
                label=label,
            )
