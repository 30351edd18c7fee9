"""What the package has to tell beside its results. A note goes to the log, in the reader's language."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..language import say

log = logging.getLogger("hf_lm_course")
_collected: ContextVar[list[str] | None] = ContextVar("notes", default=None)


def inform(template: str, /, **arguments: object) -> None:
    """Tell how the work goes. The command line shows it, and a notebook does not."""
    log.info(say(template, **arguments))


def warn(template: str, /, **arguments: object) -> None:
    """Tell of something that the reader should know, or may want to mend."""
    note = say(template, **arguments)
    notes = _collected.get()
    if notes is None:
        log.warning(note)
    elif note not in notes:
        notes.append(note)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Yields a list, which gathers this thread's warnings in place of the log, each once."""
    notes: list[str] = []
    earlier = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(earlier)
