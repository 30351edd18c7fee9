"""The errors that a user can mend. The command line prints their message and no traceback."""

import difflib
import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from ..language import Message, either, say

WRITE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.ENOTDIR}
FAILED_WRITE = re.compile(r"\d+ requested and \d+ written|No space left|File too large|quota exceeded")
HOW_TO_RESUME = Message("To go on, run the same command with --resume, and without --overwrite.")
MAKE_ROOM = Message("Make room, or choose another place.")
SYSTEM_REASONS = {
    errno.ENOENT: Message("No such file or directory"),
    errno.EACCES: Message("Permission denied"),
    errno.EISDIR: Message("Is a directory"),
    errno.ENOSPC: Message("No space left on device"),
}


class UserError(ValueError):
    """A mistake in a file, an option or a request. The message names the cause and the remedy.

    Its text is in the language of whoever was reading when it arose. `message` can give any other.
    """

    def __init__(self, template: str = "", /, **arguments: object) -> None:
        self.message = Message(template, **arguments)
        super().__init__(say(self.message))


class Diverged(UserError):
    """The loss stopped being a usable number."""


class Interrupted(KeyboardInterrupt):
    """Training was stopped from outside, and saved. The message says how to resume."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the close spellings, or nothing."""
    close = difflib.get_close_matches(word, choices, n=3)
    return Message(" Did you mean {close}?", close=either(map(repr, close))) if close else ""


def require_unicode(text: str) -> None:
    """Python keeps a byte that is not UTF-8, or half of an emoji, as a lone surrogate. No tokenizer reads those."""
    try:
        text.encode()
    except UnicodeEncodeError as error:
        passage = text[max(0, error.start - 20) : error.end + 20]
        raise UserError(
            "This text is not valid Unicode: {passage!a}. Write it again as UTF-8.", passage=passage
        ) from None


def first_line(error: BaseException) -> str:
    """The gist of a library's error."""
    if isinstance(error, UserError):
        return error.message
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def system_reason(number: int | None) -> str:
    """What the `errno` of an OSError means."""
    return SYSTEM_REASONS.get(number or 0) or os.strerror(number or errno.EIO)


class WriteFailed(UserError, OSError):
    """The disk is full, or closed to us."""


@contextmanager
def naming_failed_writes(place: object, remedy: Message = MAKE_ROOM) -> Iterator[None]:
    """A library that fails to write names a scratch file, or none."""
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # NumPy, safetensors and tokenizers keep only the words of the system's error
        number = getattr(error, "errno", None)
        if number not in WRITE_ERRORS and not FAILED_WRITE.search(str(error)):
            raise
        reason = system_reason(number) if number else first_line(error)
        raise WriteFailed(
            "Cannot write to {place}: {reason}. {remedy}", place=place, reason=reason, remedy=remedy
        ) from None
