"""From one file, or from the rows of a table, to documents."""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path

from ..common.errors import UserError
from ..common.notes import warn
from ..language import Message, joined
from ..options import CorpusOptions
from ..options.corpus import Unit
from ..reading.text import extension, read_lines
from ..tables import ColumnChooser, Row, table_in, text_role
from .converting import PANDOC_FORMATS, converted_lines
from .gutenberg import has_gutenberg_header, without_gutenbergs_text
from .layout import find_layout

SAMPLE_LINES = 5000  # the start of a file, which shows its layout


class DocumentReader:
    """Reads the files of one corpus, so that a folder of like files gets each note once."""

    def __init__(self, options: CorpusOptions) -> None:
        self.options = options
        self.columns = ColumnChooser([text_role(options.column)])
        self.file: Path | None = None  # the one that is being read
        self.last_changes: list[str] = []

    def from_rows(self, rows: Iterable[Row], table: object) -> Iterator[str]:
        empty_rows = 0
        for row in self.columns.assign(rows, table):
            text = row.text("text")
            if text.strip():
                yield text
            else:
                empty_rows += 1
        if empty_rows:
            warn(
                "Skipped {empty_rows} {empty_rows:row|rows} of {table} with no text.",
                empty_rows=empty_rows,
                table=table,
            )

    def from_file(self, path: Path, usual_unit: Unit | None = None) -> Iterator[str]:
        """`usual_unit` is what one document of this file is known to be."""
        self.file = path
        if extension(path) == ".conllu":
            raise UserError("{path} is a CoNLL-U treebank, not plain text. It serves `finetune --task tag`.", path=path)
        is_converted = extension(path) in PANDOC_FORMATS
        encoding = self.options.encoding
        if not is_converted and (table := table_in(path, self.columns.is_header, encoding, self.columns.has_flags)):
            return self.from_rows(table.rows(), path)

        lines = converted_lines(path, encoding) if is_converted else read_lines(path, encoding)
        unit = self.options.sample_by or usual_unit
        if unit:
            return DOCUMENTS_BY[unit](lines)
        return self.from_book(lines, path, is_converted)

    def from_book(self, lines: Iterator[str], path: Path, is_converted: bool) -> Iterator[str]:
        changes: list[str] = []
        start = list(islice(lines, SAMPLE_LINES))
        lines = chain(start, lines)
        if has_gutenberg_header(start):
            changes.append(Message("Project Gutenberg's header and licence are left out."))
            lines = without_gutenbergs_text(lines)
            start = list(islice(lines, SAMPLE_LINES))
            lines = chain(start, lines)

        layout = None if is_converted else find_layout(start)
        if layout and layout.margin:
            changes.append(Message("Its wrapped lines are joined into paragraphs."))
        if layout and layout.has_verse:
            changes.append(Message("Its verse keeps its line breaks, with a stanza for a document."))
        if changes and changes != self.last_changes:
            warn("{path} is read as a book. {changes}", path=path, changes=joined(changes))
            self.last_changes = changes

        if layout:
            return layout.documents(lines)
        return _paragraphs(lines) if is_converted else _lines(lines)


def _lines(lines: Iterable[str]) -> Iterator[str]:
    return (line.removesuffix("\n") for line in lines if line.strip())


def _whole(lines: Iterable[str]) -> Iterator[str]:
    text = "".join(lines)
    if text.strip():
        yield text


def _paragraphs(lines: Iterable[str]) -> Iterator[str]:
    for is_blank, group in groupby(lines, str.isspace):
        if not is_blank:
            yield "".join(group).removesuffix("\n")


DOCUMENTS_BY = {"line": _lines, "paragraph": _paragraphs, "document": _whole}
