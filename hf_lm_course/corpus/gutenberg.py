"""What Project Gutenberg puts around a book: a header, its volunteers' credits, and a long licence in English."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

HEADER_LINES = 700  # the oldest editions have the whole licence in their header
CREDIT_LINES = 40
START = re.compile(r"\W*(START OF (THE|THIS) PROJECT GUTENBERG|END\W+THE SMALL PRINT)", re.IGNORECASE)
END = re.compile(r"\W*(END OF|FIN DE) (THE |THIS )?PROJECT GUTENBERG|(?-i:End of)\s*$", re.IGNORECASE)
CREDIT = re.compile(
    r"\s*((this )?(e-?text|e-?book|file) (was |is )?)?(produced|prepared|transcribed|created) (by|from)\b"
    r"|.*(project gutenberg|distributed proofread|pgdp\.net)",
    re.IGNORECASE,
)


def has_gutenberg_header(first_lines: list[str]) -> bool:
    return any(map(START.match, first_lines[:HEADER_LINES]))


def without_gutenbergs_text(lines: Iterable[str]) -> Iterator[str]:
    """The lines between the marks of the start and the end. A file may hold several books, end to end."""
    lines = iter(lines)
    for line in lines:
        if START.match(line):
            is_closed = line.rstrip().endswith("*")  # a long title carries the mark on to the next line
            yield from _without_credits(takewhile(lambda line: not END.match(line), lines), skipping=not is_closed)
            yield "\n"


def _without_credits(book: Iterable[str], skipping: bool) -> Iterator[str]:
    """A credit goes on to the next blank line."""
    for number, line in enumerate(book):
        if number >= CREDIT_LINES or not line.strip():
            skipping = False
        elif CREDIT.match(line):
            skipping = True
        if not skipping:
            yield line
