"""The tables of Python's libraries, known by their methods so that none of those libraries has to be imported."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..common.errors import UserError
from ..language import Message
from .rows import Row

THE_TABLE = Message("the table")  # how messages name one that has no file


def is_dataset(source: object) -> bool:
    """Whether it is a Dataset or an IterableDataset of `datasets`."""
    return hasattr(source, "column_names") and hasattr(source, "features")


def is_table(source: object) -> bool:
    """Iterating over one of these gives its rows or the names of its columns, never its texts."""
    return isinstance(source, Mapping) or hasattr(source, "columns") or is_dataset(source)


def refuse_splits(source: object) -> None:
    if isinstance(source, Mapping) and any(map(is_dataset, source.values())):
        raise UserError(
            "This dataset has several splits. Pass one of them: {source}.", source=", ".join(map(str, source))
        )


def _records(table: Any) -> Iterable[Mapping[object, object]]:
    if is_dataset(table):
        return table
    if hasattr(table, "notna"):  # pandas, which has several kinds of missing value
        return table.astype(object).where(table.notna(), None).to_dict("records")
    if hasattr(table, "to_pylist"):  # Arrow
        return table.to_pylist()
    if isinstance(table, Mapping):
        lengths = {len(column) if _is_column(column) else None for column in table.values()}
        if len(lengths) == 1 and None not in lengths:
            return (dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True))
    raise UserError(
        "This {kind} is not a table of equally long columns. Pass its column of texts, as a list.",
        kind=type(table).__name__,
    )


def _is_column(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str | bytes | Mapping)


def rows_of(table: object, name: str) -> Iterator[Row]:
    """The rows of a Dataset, a DataFrame, an Arrow table or a mapping of columns."""
    refuse_splits(table)
    for number, record in enumerate(_records(table), 1):
        yield Row(
            Message("{name}, row {number}", name=name, number=number),
            {str(column): value for column, value in record.items()},
        )
