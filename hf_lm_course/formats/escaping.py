"""Formats whose fields are parted by white space: how to split their lines, and how to write any token in them."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import quote, unquote

from ..common.notes import warn
from ..reading.text import read_lines

# Some tool or other ends a word at each of these, so none is written inside one.
SEPARATORS = re.compile(r"[ \t\n\v\f\r\0]")


def fields(line: str) -> list[str]:
    """Split at spaces and tabs, as KenLM does.

    `str.split()` would also cut at a no-break space, U+001C, U+0085 and others, which may be part of a word.
    """
    parts = line.rstrip("\n").replace("\t", " ").split(" ")
    if "" in parts:
        return [part for part in parts if part]
    return parts


def numbered_fields(path: Path, encoding: str | None) -> Iterator[tuple[int, list[str]]]:
    """The number and the fields of each line that is not blank."""
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            yield number, fields(line)


def escaped(tokens: list[str], reserved: Collection[str] = ()) -> list[str]:
    """If any token holds white space or is spelt like a reserved word, percent-encode so that `unquote` undoes it."""
    if not any(token in reserved or SEPARATORS.search(token) for token in tokens):
        return tokens
    warn("Some tokens hold white space or reserved words, so they are written as in URLs: a space is %20.")
    return [_escape(token, reserved) for token in tokens]


def _escape(token: str, reserved: Collection[str]) -> str:
    if token in reserved:
        return quote(token, safe="")
    if unquote(token) != token:  # it only looks escaped, as `%20` does
        token = token.replace("%", "%25")
    return SEPARATORS.sub(lambda match: quote(match[0]), token)
