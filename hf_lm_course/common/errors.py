"""The errors that a user can mend. The command line prints their message and no traceback."""

import difflib
import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from .language import translated

WRITE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.ENOTDIR}
FAILED_WRITE = re.compile(r"\d+ requested and \d+ written|No space left|File too large|quota exceeded")


class UserError(ValueError):
    """A mistake in a file, an option or a request. The message names the cause and the remedy."""

    def __str__(self) -> str:
        return translated(super().__str__())


class Diverged(UserError):
    """The loss stopped being a usable number."""


class Interrupted(KeyboardInterrupt):
    """Training was stopped from outside, and saved. The message says how to resume."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the close spellings, or nothing."""
    close = difflib.get_close_matches(word, choices, n=3)
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""


def require_unicode(text: str) -> None:
    """Python keeps a byte that is not UTF-8, or half of an emoji, as a lone surrogate. No tokenizer reads those."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        passage = text[max(0, error.start - 20) : error.end + 20]
        raise UserError(f"This text is not valid Unicode: {passage!a}. Write it again as UTF-8.") from None


def first_line(error: BaseException) -> str:
    """The gist of a library's error."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


class WriteFailed(UserError, OSError):
    """The disk is full, or closed to us."""


@contextmanager
def naming_failed_writes(place: object, remedy: str = "Make room, or choose another place.") -> Iterator[None]:
    """A library that fails to write names a scratch file, or none."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # NumPy, safetensors and tokenizers keep only the words of the system's error
        number = getattr(error, "errno", None)
        if number not in WRITE_ERRORS and not FAILED_WRITE.search(str(error)):
            raise
        reason = os.strerror(number) if number else first_line(error)
        raise WriteFailed(f"Cannot write to {place}: {reason}. {remedy}") from None
