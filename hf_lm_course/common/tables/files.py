"""From a file to its rows, by its extension."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..errors import UserError, first_line
from ..reading import extension, open_bytes, read_lines
from ..terminal import log
from .delimited import delimited_lines
from .rows import TITLE_HINT, Line, Row
from .workbook import workbook_lines

JSON_LINES = (".jsonl", ".ndjson", ".json")
WORKBOOKS = (".xlsx", ".xlsm")
RECORDS = (".parquet", *JSON_LINES)  # formats that always name their columns
TABLES = (".csv", ".tsv", *WORKBOOKS, *RECORDS)


def read_table(path: Path, encoding: str | None = None) -> Iterator[Row]:
    if extension(path) == ".parquet":
        return _parquet_rows(path)
    if extension(path) in JSON_LINES:
        return _json_rows(path, encoding)
    return rows_under_header(read_cells(path, encoding))


def read_cells(path: Path, encoding: str | None = None, comment: str | None = None) -> Iterator[Line]:
    """The lines that are not blank, of a workbook or of delimited text. The first may or may not be a header."""
    if extension(path) in WORKBOOKS:
        return workbook_lines(path, comment)
    return delimited_lines(path, encoding, comment)


def rows_under_header(lines: Iterable[Line]) -> Iterator[Row]:
    """The first line names the cells of the others."""
    lines = iter(lines)
    header = next(lines, None)
    if header is None:
        return
    names = _column_names(header)
    for line in lines:
        surplus = line.cells[len(names) :]
        if len(line.cells) < len(names) or any(str(cell).strip() for cell in surplus):
            raise UserError(
                f"{line.place}: {len(line.cells)} cells under a header of {len(names)}. The file may be cut, a column "
                f"may lack its name, or a cell may hold the delimiter without quotes. {TITLE_HINT}"
            )
        if len(names) > 1 and line.cells == header.cells:  # as when files are pasted together
            log.warning("%s repeats the header, and is left out.", line.place)
            continue
        yield Row(line.place, dict(zip(names, line.cells, strict=False)))


def _column_names(header: Line) -> list[str]:
    names = header.texts()
    # In delimited text, a cell past the last name betrays an unquoted delimiter. In a workbook it is just a note.
    while header.delimiter and not names[-1]:
        names.pop()
    names = [name or f"unnamed {number}" for number, name in enumerate(names, 1)]
    if len({name.casefold() for name in names}) < len(names):
        raise UserError(f"{header.place}: two columns have the same name. Rename one. {TITLE_HINT}")
    return names


def _json_rows(path: Path, encoding: str | None) -> Iterator[Row]:
    expected = "JSON Lines holds one whole {...} object on each line."
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        place = f"{path}, line {number}"
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", first_line(error))
            raise UserError(f"{place}: cut short or not JSON ({reason}). {expected}") from None
        if not isinstance(record, dict):
            raise UserError(f"{place}: not an object. {expected}")
        yield Row(place, record)


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    with open_bytes(path) as file:
        try:
            batches = pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=1024)
            records = (record for batch in batches for record in batch.to_pylist())
            for number, record in enumerate(records, 1):
                yield Row(f"{path}, row {number}", record)
        except (pyarrow.ArrowException, UnicodeError) as error:
            raise UserError(f"{path} is cut short or not a Parquet file ({first_line(error)})") from None
