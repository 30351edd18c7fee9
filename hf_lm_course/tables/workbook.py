"""Excel workbooks, read by openpyxl."""

import io
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import TYPE_CHECKING

from ..common.errors import UserError, first_line
from ..common.notes import warn
from ..language import Message
from ..reading.text import open_bytes
from .delimited import FIRST_LINES
from .rows import Line, Unreadable, listed

if TYPE_CHECKING:
    from openpyxl.cell import Cell
    from openpyxl.worksheet.worksheet import Worksheet


class Workbook:
    def __init__(self, path: Path) -> None:
        import openpyxl

        self.path = path
        with open_bytes(path) as file:
            content = file.read()
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles and other things that are not read
                # A workbook holds each formula beside its last result, and openpyxl gives one or the other.
                results = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
                formulas = openpyxl.load_workbook(io.BytesIO(content))
                visible = [sheet for sheet in results.worksheets if sheet.sheet_state == "visible"]
                sheets = {sheet.title: _lines(sheet, formulas[sheet.title], path) for sheet in visible}
        except Exception as error:  # the archive, its XML and openpyxl each fail in their own ways
            raise UserError(
                "{path} is cut short, locked by a password or not an Excel workbook ({reason}).",
                path=path,
                reason=first_line(error),
            ) from None
        self.sheets = {title: lines for title, lines in sheets.items() if not all(line.is_blank for line in lines)}

    def first_lines(self, separators: str) -> Iterator[Line]:
        for lines in self.sheets.values():
            yield from lines[:FIRST_LINES]

    def lines_from(self, first: Line) -> Iterator[Line]:
        """That row and those below it."""
        title = next(title for title, lines in self.sheets.items() if any(line is first for line in lines))
        if others := [other for other in self.sheets if other != title]:
            warn(
                "Sheets of {path}: used {title!r}; left {others}. To use another, move it first.",
                path=self.path,
                title=title,
                others=listed(others),
            )
        lines = self.sheets[title][first.index :]
        filled = [index for line in lines for index, text in enumerate(line.texts()) if text]
        start, stop = min(filled), max(filled) + 1  # a table need not begin in column A
        return (line._replace(cells=[*line.cells, *[""] * stop][start:stop]) for line in lines)


def _lines(results: "Worksheet", formulas: "Worksheet", path: Path) -> list[Line]:
    results.reset_dimensions()  # some programs declare fewer rows than they write
    rows = [[_value(cell, formulas) for cell in cells] for cells in results.rows]
    for merged in formulas.merged_cells.ranges:
        column = merged.min_col - 1
        top = rows[merged.min_row - 1] if merged.min_row <= len(rows) else []
        for row in rows[merged.min_row : merged.max_row]:
            row += [""] * (column + 1 - len(row))
            row[column] = top[column] if column < len(top) else ""
    return [
        Line(Message("{path}, row {index}", path=path, index=index + 1), index, cells)
        for index, cells in enumerate(rows)
    ]


def _value(cell: "Cell", formulas: "Worksheet") -> object:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if cell.data_type == "e":
        return Unreadable(value, Message("the error {value}", value=value))
    if value is None and cell.data_type == "n" and hasattr(cell, "coordinate"):
        formula = formulas[cell.coordinate]
        if formula.data_type == "f":
            return Unreadable(
                str(formula.value), Message("a formula with no result. Open the workbook in a spreadsheet and save it")
            )
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if isinstance(value, datetime) and value.time() == time():
        return value.date()
    return "" if value is None else value
