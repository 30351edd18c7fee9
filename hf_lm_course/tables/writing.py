"""Writing CSV, TSV and Excel. The user's cells come back as they were, unless a spreadsheet would run them."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, time, timedelta
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ..common.errors import UserError
from ..common.notes import warn
from ..reading.text import BYTE_ORDER_MARK, extension
from ..storage.writing import writing
from .rows import Dialect, Unreadable

Rows = Iterable[Sequence[object]]
WRITTEN = (".csv", ".tsv", ".xlsx")
COULD_RUN = re.compile(r"\s*(=|[+\-@].*([^\W\d]\w*\(|\|))", re.DOTALL)  # a formula, a function call, or a DDE link
NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")  # which Excel writes as _x001F_
MOST_EXCEL_ROWS = 2**20
LONGEST_EXCEL_CELL = 2**15 - 1


class Sheet(NamedTuple):
    columns: Sequence[object]
    rows: Rows


def check_table_name(path: Path) -> None:
    if extension(path) not in WRITTEN:
        raise UserError("Tables are written as .csv, .tsv or .xlsx, which {path} is not.", path=path)


def delimited_lines(columns: Sequence[object], rows: Rows, separator: str, line_end: str = "\r\n") -> Iterator[str]:
    guarded = 0
    for row in chain([columns], rows):
        cells = [cell.text if isinstance(cell, Unreadable) else cell for cell in row]
        could_run = [isinstance(cell, str) and bool(COULD_RUN.match(cell)) for cell in cells]
        guarded += sum(could_run)
        line = io.StringIO()
        writer = csv.writer(line, delimiter=separator, lineterminator=line_end)
        writer.writerow(f"'{cell}" if guard else cell for cell, guard in zip(cells, could_run, strict=True))
        yield line.getvalue()
    if guarded:
        warn(
            "{guarded} {guarded:cell|cells} that a spreadsheet would run got a leading '. An .xlsx file keeps them "
            "exact.",
            guarded=guarded,
        )


def as_delimited(columns: Sequence[object], rows: Rows, separator: str = ",", line_end: str = "\r\n") -> str:
    return "".join(delimited_lines(columns, rows, separator, line_end))


def write_table(path: Path, columns: Sequence[object], rows: Rows, like: Dialect | None = None) -> None:
    """Row by row. The extension gives the format, and `like` is how the user's own table was written."""
    check_table_name(path)
    like = like or Dialect(",")
    if extension(path) == ".xlsx":
        return write_workbook(path, {"Sheet": Sheet(columns, rows)})
    with writing(path) as file:
        separator = "\t" if extension(path) == ".tsv" else ";" if like.separator == ";" else ","
        mark = BYTE_ORDER_MARK if like.has_mark else ""
        file.writelines(_encoded(path, chain([mark], delimited_lines(columns, rows, separator)), like.encoding))


def _encoded(path: Path, lines: Iterator[str], encoding: str) -> Iterator[bytes]:
    try:
        yield from codecs.iterencode(lines, encoding)
    except UnicodeEncodeError as error:
        raise UserError(
            "{path} would hold {text!r}, which {encoding} cannot spell. Write an .xlsx file.",
            path=path.name,
            text=error.object[error.start],
            encoding=encoding,
        ) from None


def write_workbook(path: Path, sheets: dict[str, Sheet]) -> None:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    for title, (columns, rows) in sheets.items():
        sheet = book.create_sheet(title)
        for number, row in enumerate(chain([columns], rows), 1):
            has_a_long_cell = any(isinstance(cell, str) and len(cell) > LONGEST_EXCEL_CELL for cell in row)
            if number > MOST_EXCEL_ROWS or has_a_long_cell:
                sheet.close()
                raise UserError(
                    "{path} would have more rows, or a longer cell, than Excel allows. Write a .csv file.",
                    path=path.name,
                )
            sheet.append([_excel_cell(sheet, value) for value in row])
    content = io.BytesIO()
    book.save(content)
    with writing(path) as file:
        file.write(content.getvalue())


def _excel_cell(sheet: object, value: object) -> object:
    from openpyxl.cell import WriteOnlyCell

    if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
        return None
    is_number = isinstance(value, int | float) and abs(value) < (1e15 if isinstance(value, int) else math.inf)
    is_date = isinstance(value, date | time | timedelta) and getattr(value, "tzinfo", None) is None
    if is_number or is_date:
        return value
    cell = WriteOnlyCell(sheet, NOT_IN_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value)))
    if not (isinstance(value, Unreadable) and cell.data_type == "e"):
        cell.data_type = "s"  # openpyxl would make a formula of `=1+1`
    return cell
