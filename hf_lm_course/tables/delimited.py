"""Text whose cells are parted by tabs, semicolons or commas. The `csv` module does the work."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice, tee
from pathlib import Path

from ..common.errors import UserError
from ..language import Message
from ..reading.text import BYTE_ORDER_MARK, open_text, read_lines
from .rows import Dialect, Line

SEPARATORS = "\t;,"  # the commoner a mark is in prose, the later it comes
ONE_COLUMN = "\x1f"  # a separator that no line holds
FIRST_LINES = 100  # among which the header is looked for
LONGEST_HEADER = 10_000  # characters
REASON_TO_QUOTE = re.compile(r'[",;\t\n\0]|^ | $')
csv.field_size_limit(2**31 - 1)


class DelimitedFile:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path = path
        self.named_encoding = encoding
        with open_text(path, encoding) as file:
            self.encoding = file.encoding
            self.has_mark = file.read(1) == BYTE_ORDER_MARK
        self.head = [line[:LONGEST_HEADER] for line in islice(self.text_lines(self.encoding), FIRST_LINES)]

    def text_lines(self, encoding: str | None) -> Iterator[str]:
        """`csv` would end a row at a stray carriage return. So until the cells are cut, a null stands in for it."""
        return (line.replace("\r", "\0") for line in read_lines(self.path, encoding))

    def first_lines(self, separators: str) -> Iterator[Line]:
        """Each of them, cut in each way. The way that makes the most cells comes first."""
        for index, text in enumerate(self.head):
            ways = []
            for separator in separators:
                cells = next(csv.reader(self.head[index:], delimiter=separator, skipinitialspace=True))
                taken = separator if len(cells) > 1 else ONE_COLUMN
                dialect = Dialect(taken, self.encoding, self.has_mark, is_spaced=f"{separator} " in text)
                ways.append(
                    Line(Message("{path}, line {index}", path=self.path, index=index + 1), index, list(cells), dialect)
                )
            yield from sorted(ways, key=lambda line: -len(line.cells))

    def lines_from(self, first: Line) -> Iterator[Line]:
        """That line and all that follow, cut as it is."""
        dialect = first.dialect
        assert dialect is not None
        is_quoted = dialect.separator in ",;" or _quotes_wrap_cells(
            islice(self.text_lines(self.encoding), first.index, None), dialect.separator
        )
        reader = csv.reader(
            islice(self.text_lines(self.named_encoding), first.index, None),
            delimiter=dialect.separator,
            quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
            skipinitialspace=dialect.is_spaced or dialect.separator == " ",
            strict=True,
        )
        try:
            for cells in reader:
                number = first.index + reader.line_num
                exact: list[object] = [cell.replace("\0", "\r") for cell in cells]
                yield Line(Message("{path}, line {number}", path=self.path, number=number), number - 1, exact, dialect)
        except csv.Error as error:
            number = first.index + reader.line_num
            raise UserError(
                "{path}, line {number}: {error}. A quote is open, or the file is cut.",
                path=self.path,
                number=number,
                error=error,
            ) from None


def _quotes_wrap_cells(lines: Iterable[str], separator: str) -> bool:
    """Two customs share the formats with tabs and with one column. In a corpus, a quote is plain text.

    A spreadsheet puts quotes around a cell, but only for a reason, or else around all, those of the header included.
    """
    lines, copy = tee(lines)
    reader = csv.reader(lines, delimiter=separator, strict=True)
    done = 0
    quotes_all = False
    try:
        for cells in reader:
            written = list(islice(copy, reader.line_num - done))
            quotes_all = quotes_all or (done == 0 and written[0].startswith('"'))
            done = reader.line_num
            if not quotes_all and not _has_reasons(cells, written, separator):
                return False
    except csv.Error:
        return False
    return True


def _has_reasons(cells: list[str], written: list[str], separator: str) -> bool:
    record = "".join(written)
    if '"' not in record:
        return True
    joins_whole_rows = len(written) > 1 and all(line.count(separator) == len(cells) - 1 > 0 for line in written)
    has_needless = any(f'"{cell}"' in record and not REASON_TO_QUOTE.search(cell) for cell in cells if cell)
    has_bare = any('"' in cell and cell.replace('"', '""') not in record for cell in cells)
    return not (joins_whole_rows or has_needless or has_bare)
