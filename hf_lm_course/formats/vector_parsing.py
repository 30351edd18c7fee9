"""The entries of a file of word vectors, in text or in binary.

A first line gives the number of vectors and their width; GloVe leaves it out. Then comes each word, a space, and
its numbers: as text up to the end of the line, or as 32-bit floats.
"""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..common.errors import UserError
from ..common.notes import warn
from ..language import Message
from ..reading.text import open_bytes
from .escaping import numbered_fields

HEADER = re.compile(r"\s*(?P<count>\d{1,18})\s+(?P<width>\d{1,18})\s*", re.ASCII)
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
NUMBERS_AS_TEXT = re.compile(rb"[-+.0-9eE \t\r\n]{8,}")
MOST_DIMENSIONS = 100_000
LONGEST_WORD = 2**12  # in bytes
READ_SIZE = 2**20


class Entry(NamedTuple):
    place: str
    word: str
    vector: Floats


def _text_entry(place: str, parts: list[str], width: int) -> Entry:
    # Some of GloVe's words hold spaces, so the word is all that comes before the last `width` fields.
    word_parts = parts[:-width]
    if not word_parts:
        raise UserError(
            "{place}: expected a word and {width} numbers, and found {count} fields. The file may be cut.",
            place=place,
            width=width or Message("its"),
            count=len(parts),
        )
    if len(word_parts) > 1 and NUMBER.fullmatch(word_parts[-1]):
        raise UserError(
            "{place}: expected a word and {width} numbers, and found {count} fields. If {word_parts} is part of the "
            "word, join it with an underscore.",
            place=place,
            width=width,
            count=len(parts),
            word_parts=word_parts[-1],
        )
    try:
        vector = np.array(parts[-width:], np.float32)
    except ValueError as error:
        raise UserError(
            "{place}: {error}. A vector file has a word and its numbers on each line.", place=place, error=error
        ) from None
    return Entry(place, " ".join(word_parts), vector)


def text_entries(path: Path, encoding: str | None) -> Iterator[Entry]:
    lines = numbered_fields(path, encoding)
    first = next(lines, None)
    if first is None:
        return
    first_number, first_parts = first
    header = HEADER.fullmatch(" ".join(first_parts))
    if header:
        width = int(header["width"])
    else:
        width = len(first_parts) - 1
        lines = chain([first], lines)
    found = 0
    for number, parts in lines:
        yield _text_entry(Message("{path}, line {number}", path=path, number=number), parts, width)
        found += 1
    if header and found != int(header["count"]):
        raise UserError(
            "{path}, line {first_number}: the header promises {count} vectors, and there are {found}. The file may be "
            "cut.",
            path=path,
            first_number=first_number,
            count=header["count"],
            found=found,
        )


def _binary_records(path: Path) -> Iterator[tuple[str, bytes, bytes]]:
    """The place, word and vector of each entry. A word ends at a space; a vector has a length, and holds any byte."""
    with open_bytes(path) as file:
        header = HEADER.fullmatch(file.readline(100).decode("ascii", "replace"))
        if not header or not 0 < int(header["width"]) <= MOST_DIMENSIONS:
            raise UserError(
                "{path}, line 1: expected the number of vectors and their size, at most {most_dimensions:,}.",
                path=path,
                most_dimensions=MOST_DIMENSIONS,
            )
        count = int(header["count"])
        vector_bytes = 4 * int(header["width"])
        buffer = b""
        start = 0
        for number in range(1, count + 1):
            place = Message("{path}, vector {number}", path=path, number=number)
            if len(buffer) - start < LONGEST_WORD + vector_bytes:
                buffer = buffer[start:] + file.read(READ_SIZE)
                start = 0
            space = buffer.find(b" ", start)
            end = space + 1 + vector_bytes
            if space < 0 or end > len(buffer):
                raise UserError(
                    "{place}: the file is cut short; its header promises {count} vectors.", place=place, count=count
                )
            word = buffer[start:space].lstrip(b"\r\n")  # some tools end each vector with a newline
            vector = buffer[space + 1 : end]
            if number == 1 and NUMBERS_AS_TEXT.fullmatch(vector):
                raise UserError("{path} holds its numbers as text. Add --format word2vec.", path=path)
            yield place, word, vector
            start = end
        rest = buffer[start:] + file.read(LONGEST_WORD)
        if rest.strip():
            raise UserError(
                "{path} goes on after the {count} vectors that its header promises.", path=path, count=count
            )


def binary_entries(path: Path, encoding: str) -> Iterator[Entry]:
    """The original C tool shortens a long word to so many bytes, even inside a character.

    Such a word ends in U+FFFD here. Dropping the stump could spell another word, and take its place.
    """
    cut_words = []
    for place, spelling, vector in _binary_records(path):
        try:
            word = spelling.decode(encoding)
        except (UnicodeError, LookupError) as error:
            if getattr(error, "reason", "") != Message("unexpected end of data"):
                raise UserError(
                    "{place}: the word is not {encoding} text. Name its encoding with --encoding.",
                    place=place,
                    encoding=encoding,
                ) from None
            word = spelling.decode(encoding, errors="replace")
            cut_words.append(word)
        yield Entry(place, word, np.frombuffer(vector, "<f4"))
    if cut_words:
        warn(
            "{count} {count:word|words} of {path} {count:is|are} cut inside a character, such as {cut_words!r}, and no "
            "query will find them. If they are whole words in another encoding, name it with --encoding.",
            count=len(cut_words),
            path=path,
            cut_words=cut_words[0],
        )
