"""The texts to score, from a file or from Python. A header is never one of them."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ..common.errors import UserError
from ..common.notes import warn
from ..language import Message
from ..reading.text import read_lines
from .files import table_in
from .objects import is_table, rows_of
from .roles import ColumnChooser, Role, text_role
from .rows import LONE_SURROGATE, Row, column_key

LINES_THAT_TELL = 1000  # whether a file is a table


class Stimulus(NamedTuple):
    text: str
    context: str | None = None  # if a column gives it
    row: Row | None = None  # if it comes from a table


def _stimulus_columns(column: str, context_column: str | None) -> ColumnChooser:
    roles = [text_role(column)]
    if context_column:
        roles.append(Role("context", flag="--context-column", chosen=context_column))
    return ColumnChooser(roles)


def read_stimuli(
    path: Path, column: str = "text", context_column: str | None = None, encoding: str | None = None
) -> list[Stimulus]:
    return _trimmed(list(stream_stimuli(path, column, context_column, encoding)), path)


def stream_stimuli(
    path: Path, column: str = "text", context_column: str | None = None, encoding: str | None = None
) -> Iterator[Stimulus]:
    """A table's rows, or the lines of any other file."""
    columns = _stimulus_columns(column, context_column)
    if table := table_in(path, columns.is_header, encoding, is_asked_for=columns.has_flags):
        return _stimuli_in_rows(table.rows(), columns, path)
    lines = (line.removesuffix("\n") for line in read_lines(path, encoding) if line.strip())
    opening = list(islice(lines, LINES_THAT_TELL))
    if columns.has_flags or (opening and column_key(opening[0][:20]) == column):
        raise UserError(
            "{path} is read as one text on each line, with no header. If it is a table with a column {column!r}, "
            "rename it to .csv or .tsv.",
            path=path,
            column=column,
        )
    if len(opening) > 1 and all("\t" in line.strip() for line in opening):
        raise UserError(
            "{path} seems to be a table, with a tab on every line. Name its column of texts with --column.", path=path
        )
    return map(Stimulus, chain(opening, lines))


def _stimuli_in_rows(rows: Iterable[Row], columns: ColumnChooser, table: object) -> Iterator[Stimulus]:
    """One for each row, blank ones included, so that results line up with the table."""
    for row in columns.assign(rows, table, with_blank_rows=True):
        yield Stimulus(row.text("text"), row.text("context") if "context" in row else None, row)


def _trimmed(stimuli: list[Stimulus], place: object) -> list[Stimulus]:
    """A space at either end is a token that nobody sees. One at the start may be meant, after a context."""
    indented = [stimulus.text for stimulus in stimuli if stimulus.text.rstrip()[:1].isspace()]
    if indented:
        warn(
            "{place}: {count} {count:text|texts}, such as {indented!r}, {count:starts|start} with a space, which is "
            "scored.",
            place=place,
            count=len(indented),
            indented=indented[0][:40],
        )
    return [stimulus._replace(text=stimulus.text.rstrip()) for stimulus in stimuli]


def checked_text(item: object, number: int) -> str:
    if not isinstance(item, str):
        raise UserError("Texts are strings, and item {number} is a {kind}.", number=number, kind=type(item).__name__)
    if not item.isascii() and LONE_SURROGATE.search(item):
        raise UserError(
            "Text {number} holds half of a character (a lone surrogate). Was it read with the wrong encoding?",
            number=number,
        )
    return item


def stimuli_of(source: object, column: str = "text", context_column: str | None = None) -> list[Stimulus]:
    """One text, several, or a table of them."""
    if is_table(source):
        name = Message("the {kind}", kind=type(source).__name__)
        stimuli = _stimuli_in_rows(rows_of(source, name), _stimulus_columns(column, context_column), name)
        return _trimmed(list(stimuli), name)
    if context_column:
        raise UserError("--context-column names a column of a table. For one context, use --context.")
    if isinstance(source, str):
        source = [source]
    if isinstance(source, bytes) or not isinstance(source, Iterable):
        raise UserError("Pass a text, a list of texts or a table, not a {kind}.", kind=type(source).__name__)
    return [Stimulus(checked_text(item, number)) for number, item in enumerate(source, 1)]


def texts_of(source: object, column: str = "text") -> list[str]:
    return [stimulus.text for stimulus in stimuli_of(source, column)]
