"""CoNLL-U, the format of Universal Dependencies, read and written for its parts of speech.

A line is a word, in ten cells parted by tabs. A token that is written as one and holds several words has a line
of its own before theirs, whose id is a range:

    1-2  du    _     _
    1    de    de    ADP
    2    le    le    DET
    3    pain  pain  NOUN
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..common.errors import UserError
from ..language import Message
from ..reading.text import read_lines
from ..tables.lookalikes import note_lookalikes

COLUMNS = ["ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC"]
ID = re.compile(r"(?P<first>[0-9]{1,9})(?:-(?P<last>[0-9]{1,9})|(?P<unwritten>\.[1-9][0-9]*))?")


class Tagged(NamedTuple):
    """A token as it is written. French `du` is two words, so its tag is `ADP+DET`."""

    form: str
    tag: str
    space_after: bool


class Line(NamedTuple):
    place: str
    id: int
    range_end: int | None  # for a token of several words, the id of the last
    token: Tagged


def _declared_columns(comment: str, place: str) -> list[str]:
    """CoNLL-U Plus names its columns in a comment. It may add some after the usual ten."""
    columns = comment.partition("=")[2].split()
    if columns[: len(COLUMNS)] != COLUMNS:
        raise UserError(
            "{place}: the columns must start with those of CoNLL-U: {columns}.", place=place, columns=" ".join(COLUMNS)
        )
    return columns


def _lines(path: Path, encoding: str | None, needs_tags: bool) -> Iterator[Line]:
    columns = COLUMNS
    tags = set()
    for number, text in enumerate(read_lines(path, encoding), 1):
        place = Message("{path}, line {number}", path=path, number=number)
        if re.match(r"#\s*global\.columns\s*=", text):
            columns = _declared_columns(text, place)
        if text.startswith("#") or not text.strip():
            continue
        # Only plain spaces are padding: what else Python calls white space may be part of a word.
        cells = [cell.strip(" \n") for cell in text.split("\t")]
        match = ID.fullmatch(cells[0])
        if len(cells) < len(COLUMNS) or not match:
            raise UserError(
                "{place}: a CoNLL-U line has an id and nine more cells, parted by tabs. The file may be cut.",
                place=place,
            )
        if any(cells[len(columns) :]):
            raise UserError(
                "{place}: this line has more than {count} cells. One of them may hold a tab.",
                place=place,
                count=len(columns),
            )
        if match["unwritten"]:  # a word that is only understood, such as 2.1
            continue
        row = dict(zip(COLUMNS, cells, strict=False))
        tag = row["UPOS"].strip()
        range_end = int(match["last"]) if match["last"] else None
        if not row["FORM"] or (needs_tags and range_end is None and tag in ("", "_")):
            raise UserError("{place}: this word has no form, or no part of speech in its fourth cell.", place=place)
        # A whole attribute must match: CorrectSpaceAfter=No says what the writer should have done.
        attributes = [attribute.strip() for attribute in row["MISC"].split("|")]
        token = Tagged(row["FORM"], tag, space_after="SpaceAfter=No" not in attributes)
        tags.add(tag)
        yield Line(place, int(match["first"]), range_end, token)
    note_lookalikes(tags, Message("tags"), path)


def _multiword_token(opening: Line, range_end: int, lines: Iterator[Line]) -> Tagged:
    """Read on through the words of a range, and join their tags."""
    if range_end < opening.id:
        raise UserError(
            "{place}: the range {id}-{range_end} ends before it starts.",
            place=opening.place,
            id=opening.id,
            range_end=range_end,
        )
    tags = []
    for expected in range(opening.id, range_end + 1):
        word = next(lines, None)
        if word is None:
            raise UserError(
                "{place}: the file stops inside a multiword token, so it is cut short.", place=opening.place
            )
        if word.id != expected or word.range_end is not None:
            raise UserError(
                "{place}: expected word {expected} of the token {form!r}.",
                place=word.place,
                expected=expected,
                form=opening.token.form,
            )
        tags.append(word.token.tag)
    return opening.token._replace(tag="+".join(tags))


def read_conllu(path: Path, encoding: str | None = None, needs_tags: bool = True) -> Iterator[list[Tagged]]:
    """A sentence starts where the ids go back to 1, so stray blank lines do no harm."""
    sentence: list[Tagged] = []
    expected = 1
    lines = _lines(path, encoding, needs_tags)
    for line in lines:
        if line.id == 1 and sentence:
            yield sentence
            sentence = []
        elif line.id != expected:
            raise UserError(
                "{place}: expected word {expected}, and found {id}.", place=line.place, expected=expected, id=line.id
            )
        if line.range_end is None:
            sentence.append(line.token)
            expected = line.id + 1
        else:
            sentence.append(_multiword_token(line, line.range_end, lines))
            expected = line.range_end + 1
    if sentence:
        yield sentence


def as_conllu(sentence: list[Tagged]) -> str:
    """The words within a token such as `du` have their tags, and no forms."""
    text = "".join(token.form + " " * token.space_after for token in sentence)
    lines = [f"# text = {text.rstrip()}"]
    number = 1
    for token in sentence:
        tags = token.tag.split("+")
        spacing = "_" if token.space_after else "SpaceAfter=No"
        if len(tags) == 1:
            lines.append(_line(str(number), token.form, token.tag, spacing))
        else:
            lines.append(_line(f"{number}-{number + len(tags) - 1}", token.form, "_", spacing))
            lines += [_line(str(place), "_", tag, "_") for place, tag in enumerate(tags, number)]
        number += len(tags)
    return "\n".join(lines) + "\n\n"


def _line(number: str, form: str, tag: str, misc: str) -> str:
    cells = dict.fromkeys(COLUMNS, "_") | {"ID": number, "FORM": form, "UPOS": tag, "MISC": misc}
    return "\t".join(cells.values())
