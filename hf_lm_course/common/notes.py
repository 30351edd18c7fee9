"""What the package has to tell beside its results. A note goes to the log, in the reader's language."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .language import translated

log = logging.getLogger("hf_lm_course")
_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Yields a list, which gathers this thread's warnings in place of the log, each once."""
    notes: list[str] = []
    earlier = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(earlier)


def _translate_or_collect(record: logging.LogRecord) -> bool:
    """A filter of the log. It returns whether the note is still to be printed."""
    english = record.getMessage()
    note = translated(english)
    if note != english:
        record.msg = note
        record.args = ()
    notes = _collected.get()
    if notes is None or record.levelno < logging.WARNING:
        return True
    if note not in notes:
        notes.append(note)
    return False


log.addFilter(_translate_or_collect)
