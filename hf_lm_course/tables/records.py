"""The formats whose every record names its columns: JSON Lines and Parquet."""

import json
from collections.abc import Iterator
from pathlib import Path

from ..common.errors import UserError, first_line
from ..language import Message
from ..reading.text import open_bytes, read_lines
from .rows import Row

DEEPEST_NESTING = 100


def _is_too_deep(value: object, room: int = DEEPEST_NESTING) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return room == 0 or any(_is_too_deep(item, room - 1) for item in inner)


def json_rows(path: Path, encoding: str | None) -> Iterator[Row]:
    expected = Message("JSON Lines holds one whole {...} object on each line.")
    for number, line in enumerate(read_lines(path, encoding), 1):
        if not line.strip():
            continue
        place = Message("{path}, line {number}", path=path, number=number)
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            reason = getattr(error, "msg", first_line(error))
            raise UserError(
                "{place}: cut short or not JSON ({reason}). {expected}", place=place, reason=reason, expected=expected
            ) from None
        if not isinstance(record, dict):
            raise UserError("{place}: not an object. {expected}", place=place, expected=expected)
        if line.count("[") + line.count("{") > DEEPEST_NESTING and _is_too_deep(record):
            raise UserError(
                "{place}: its lists and objects are nested over {deepest_nesting} deep.",
                place=place,
                deepest_nesting=DEEPEST_NESTING,
            )
        yield Row(place, record)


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
