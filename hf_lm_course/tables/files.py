"""From a file to its rows. The header is the first row that names the columns which the command needs."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ..common.errors import UserError
from ..common.notes import warn
from ..reading.text import extension
from .delimited import SEPARATORS, DelimitedFile
from .records import json_rows, parquet_rows
from .rows import Line, Row
from .workbook import Workbook

JSON_LINES = (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xlsm")
RECORDS = (".parquet", *JSON_LINES)
TABLES = (".csv", ".tsv", *WORKBOOKS, *RECORDS)

IsHeader = Callable[[list[str]], bool]


class Table:
    """Any file, as a table. `is_header` says whether some names are those that a command needs."""

    def __init__(self, path: Path, is_header: IsHeader, encoding: str | None, separators: str = SEPARATORS) -> None:
        self.path = path
        self.encoding = encoding
        self.first_lines: list[Line] = []
        if extension(path) not in RECORDS:
            self.cells = Workbook(path) if extension(path) in WORKBOOKS else DelimitedFile(path, encoding)
            self.first_lines = [line for line in self.cells.first_lines(separators) if not line.is_blank]
        self.header = next((line for line in self.first_lines if is_header(line.texts())), None)

    @property
    def has_header(self) -> bool:
        return self.header is not None or extension(self.path) in RECORDS

    def is_regular(self) -> bool:
        """Whether it has several columns, and as many cells in most rows. A line of prose may look like a header."""
        if self.header is None or len(self.header.cells) < 2:
            return False
        below = [line for line in self.first_lines if line.index > self.header.index]
        widths = {line.index: len(line.cells) for line in below if line.separator == self.header.separator}
        as_wide = sum(width == len(self.header.cells) for width in widths.values())
        return as_wide > 0.8 * len({line.index for line in below})

    def rows(self) -> Iterator[Row]:
        """Blank ones too, but for those at the end. With no header, the likeliest line stands in for it."""
        if extension(self.path) == ".parquet":
            return parquet_rows(self.path)
        if extension(self.path) in JSON_LINES:
            return json_rows(self.path, self.encoding)
        if not self.first_lines:
            return iter(())
        return _rows_under_header(self.cells.lines_from(self.header or self.likeliest(self.first_lines[:15])))

    def bare_lines(self, width: int = 2, comment: str | None = None) -> list[Line]:
        """For a layout that has no header, and at least `width` cells: the lines that are not blank."""
        lines = [line for line in self.first_lines if not (comment and line.texts()[0].startswith(comment))]
        if not lines:
            return []
        way = self.likeliest(lines, width)
        found = self.cells.lines_from(lines[0] if way.dialect is None else way._replace(index=lines[0].index))
        return [line for line in found if not (line.is_blank or (comment and line.texts()[0].startswith(comment)))]

    @staticmethod
    def likeliest(lines: list[Line], width: int = 2) -> Line:
        """The first of them that is cut by the separator that cuts the most. Of equals, the rarest in prose wins."""
        several = [line for line in lines if sum(map(bool, line.texts())) >= width]

        def rank(line: Line) -> tuple[int, int]:
            cut_alike = sum(other.separator == line.separator for other in several)
            return -cut_alike, f"{SEPARATORS} ".find(line.separator or "\t")

        spaced_last = [line for line in several if line.separator != " "] or several
        return min(spaced_last, key=rank, default=lines[0])


def _rows_under_header(lines: Iterator[Line]) -> Iterator[Row]:
    header = next(lines)
    names = _column_names(header)
    named = len(header.texts()) - [*map(bool, reversed(header.texts()))].index(True)
    headings = dict(zip(names, header.cells, strict=True))
    blank_rows: list[Row] = []
    for line in lines:
        if len(line.cells) > len(names) and any(line.texts()[named:]):
            raise UserError(
                "{place}: {count} cells under a header of {named}. A column may lack its name, or a cell may hold the "
                "separator without quotes.",
                place=line.place,
                count=len(line.cells),
                named=named,
            )
        if named > 1 and line.cells == header.cells:  # as when files are pasted together
            warn("{place} repeats the header, and is left out.", place=line.place)
            continue
        cells = dict.fromkeys(names, "") | dict(zip(names, line.cells, strict=False))
        row = Row(line.place, cells, dialect=header.dialect, headings=headings)
        if line.is_blank:
            blank_rows.append(row)
            continue
        yield from blank_rows
        blank_rows.clear()
        yield row


def _column_names(header: Line) -> list[str]:
    names = [name or f"unnamed {number}" for number, name in enumerate(header.texts(), 1)]
    if len({name.casefold() for name in names}) < len(names):
        raise UserError("{place}: two columns have the same name. Rename one.", place=header.place)
    return names


def table_in(path: Path, is_header: IsHeader, encoding: str | None, is_asked_for: bool = False) -> Table | None:
    """For the commands that also take plain text, which gives None. Excel saves a table with tabs as `.txt`.

    `is_asked_for` says that the user has named a column.
    """
    if extension(path) in TABLES:
        return Table(path, is_header, encoding)
    if not path.is_file():  # a pipe can be read only once
        return None
    table = Table(path, is_header, encoding)
    return table if table.is_regular() or (is_asked_for and table.has_header) else None
