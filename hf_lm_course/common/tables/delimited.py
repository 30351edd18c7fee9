"""Text whose cells are parted by commas, semicolons or tabs."""

import csv
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from ..errors import UserError
from ..reading import extension, read_lines
from ..terminal import log
from .rows import Line

SAMPLE_LINES = 50
ALL_CELLS_QUOTED = re.compile(r'"[^"]*"(\t"[^"]*")*\s*')
DOUBLES_ITS_QUOTES = re.compile(r'"[^"]*(""[^"]*)+"')
EXCEL_DELIMITER_LINE = re.compile(r"sep=([,;|\t])\s*")
csv.field_size_limit(2**31 - 1)

NumberedCells = Iterator[tuple[int, list[str]]]  # each record, with the number of its last line


def delimited_lines(path: Path, encoding: str | None, comment: str | None) -> Iterator[Line]:
    lines = read_lines(path, encoding)
    if comment:  # a blank line in its place keeps the numbering
        lines = ("\n" if line.startswith(comment) else line for line in lines)

    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    else:
        return
    first = head[-1]
    following = list(islice(lines, SAMPLE_LINES))

    declared = EXCEL_DELIMITER_LINE.fullmatch(first)
    if declared:
        head[-1] = "\n"
        delimiter = declared[1]
    else:
        delimiter = _delimiter(path, [first, *following])

    lines = chain(head, following, lines)
    if delimiter == "\t" and not ALL_CELLS_QUOTED.fullmatch(first):
        records = _tab_separated(lines, path)
    else:
        records = _quoted(lines, delimiter, path)
    for number, cells in records:
        if any(cell.strip() for cell in cells):
            yield Line(f"{path}, line {number}", list(cells), delimiter)


def _delimiter(path: Path, sample: list[str]) -> str:
    """Tabs go before semicolons, and those before commas: the commoner a mark is in prose, the less it shows."""
    unquoted = re.sub(r'"[^"]*"', "_", "".join(sample))
    lines = [line for line in unquoted.split("\n") if line.strip()]
    first = lines[0]
    if "\t" in first or extension(path) == ".tsv":
        return "\t"
    if all(";" in line for line in lines):
        return ";"
    return max(",;", key=first.count)


def _quoted(lines: Iterator[str], delimiter: str, path: Path) -> NumberedCells:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}. A quote is open, or the file is cut.") from None


def _tab_separated(lines: Iterator[str], path: Path) -> NumberedCells:
    """Two customs share this format. Corpora treat a quote as plain text, and spreadsheets put quotes around a cell
    that holds a line break, a tab or a quote. So quotes wrap a cell only where there is such a reason for them.
    """
    source = _Lookahead(lines)
    width = None
    number = 0
    warned = False
    while (line := next(source.upcoming(), None)) is not None:
        cells = _split_at_tabs(line)
        length = 1
        if any(cell.startswith('"') for cell in cells):
            wrapped = _wrapped_record(source, width)
            if wrapped:
                cells, length = wrapped
            else:
                kept = any(cell.startswith('"') and not DOUBLES_ITS_QUOTES.fullmatch(cell) for cell in cells)
                if kept and not warned:
                    log.warning("%s, line %d: quotes that open a cell are kept as part of its text.", path, number + 1)
                    warned = True
                cells = [_unquote(cell) for cell in cells]
        if width is None and line.strip():
            width = len(cells)
        source.advance(length)
        number += length
        yield number, cells


def _wrapped_record(source: "_Lookahead", width: int | None) -> tuple[list[str], int] | None:
    """The next record's cells and its number of lines, if it has a quoted cell that holds a line break or a tab."""
    reader = csv.reader(source.upcoming(), delimiter="\t", strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    width = width or len(cells)
    if len(cells) != width:
        return None
    lines = [line for line in islice(source.upcoming(), reader.line_num) if line.strip()]
    each_line_is_a_row = all(len(_split_at_tabs(line)) == width for line in lines)
    tabs_prove_nothing = width == 1 and reader.line_num > 1
    if each_line_is_a_row and not tabs_prove_nothing:
        return None
    return cells, reader.line_num


def _split_at_tabs(line: str) -> list[str]:
    return line.removesuffix("\n").split("\t")


def _unquote(cell: str) -> str:
    if DOUBLES_ITS_QUOTES.fullmatch(cell):
        return cell[1:-1].replace('""', '"')
    return cell


class _Lookahead:
    """Lines that can be looked at before they are taken."""

    def __init__(self, lines: Iterator[str]) -> None:
        self.lines = lines
        self.waiting: deque[str] = deque()

    def upcoming(self) -> Iterator[str]:
        yield from self.waiting
        for line in self.lines:
            self.waiting.append(line)
            yield line

    def advance(self, count: int) -> None:
        for _ in range(count):
            self.waiting.popleft()
