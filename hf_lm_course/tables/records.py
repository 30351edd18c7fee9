"""The formats whose every record names its columns: JSON and Parquet."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..common.errors import UserError, first_line
from ..common.notes import collecting_notes
from ..language import Message
from ..reading.text import extension, open_bytes, read_lines
from .rows import Row

DEEPEST_NESTING = 100


def _is_too_deep(value: object, room: int = DEEPEST_NESTING) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return room == 0 or any(_is_too_deep(item, room - 1) for item in inner)


def _row(place: Message, record: object, expected: Message) -> Row:
    if not isinstance(record, dict):
        raise UserError("{place}: not an object. {expected}", place=place, expected=expected)
    return Row(place, record)


def _parsed(text: str, place: Message, expected: Message) -> Any:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        reason = getattr(error, "msg", first_line(error))
        raise UserError(
            "{place}: cut short or not JSON ({reason}). {expected}", place=place, reason=reason, expected=expected
        ) from None
    if text.count("[") + text.count("{") > DEEPEST_NESTING and _is_too_deep(value):
        raise UserError(
            "{place}: its lists and objects are nested over {deepest_nesting} deep.",
            place=place,
            deepest_nesting=DEEPEST_NESTING,
        )
    return value


def _array_rows(path: Path, text: str) -> Iterator[Row]:
    expected = Message("A JSON array holds texts, or {...} objects.")
    for number, item in enumerate(_parsed(text, Message("{path}", path=path), expected), 1):
        place = Message("{path}, row {number}", path=path, number=number)
        yield _row(place, {"text": item} if isinstance(item, str) else item, expected)


def is_an_array(path: Path, encoding: str | None) -> bool:
    if extension(path) != ".json":
        return False
    with collecting_notes():  # those on its encoding come when it is read
        return next(filter(None, map(str.strip, read_lines(path, encoding))), "").startswith("[")


def json_rows(path: Path, encoding: str | None) -> Iterator[Row]:
    """Those of JSON Lines, or of a .json file that is one array."""
    if is_an_array(path, encoding):
        yield from _array_rows(path, "".join(read_lines(path, encoding)))
        return
    expected = Message("JSON Lines holds one whole {...} object on each line.")
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip():
            place = Message("{path}, line {number}", path=path, number=number)
            yield _row(place, _parsed(line, place, expected), expected)


def parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    with open_bytes(path) as file:
        try:
            batches = pyarrow.parquet.ParquetFile(file).iter_batches(batch_size=1024)
            records = (record for batch in batches for record in batch.to_pylist())
            for number, record in enumerate(records, 1):
                yield Row(Message("{path}, row {number}", path=path, number=number), record)
        except (pyarrow.ArrowException, UnicodeError) as error:
            raise UserError(
                "{path} is cut short or not a Parquet file ({reason})", path=path, reason=first_line(error)
            ) from None
