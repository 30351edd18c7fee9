"""From two line-aligned files, or from a table, to pairs of a source and its target."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Literal

from ..common.errors import UserError
from ..common.locations import Location
from ..language import Message
from ..options import ParallelOptions
from ..reading.text import extension, read_lines
from ..tables import TABLES, MissingColumn, Row, Table, checked_text, is_table, rows_of, table_in, texts_of
from ..tables.objects import THE_TABLE
from .named import local_path
from .pair_columns import Direction, PairColumns, source_of
from .sources import _are_locations, _as_path, _files_at, _hub_dataset, _hub_rows

Pair = tuple[str, str]  # a source and its target


def _paths(source: object) -> list[Path] | None:
    """The locations that `source` names, or None if it holds the data itself."""
    if isinstance(source, str | os.PathLike):
        return [_as_path(source)]
    if isinstance(source, list | tuple) and _are_locations(source):
        return [_as_path(location) for location in source]
    return None


def name_of(source: object) -> str:
    """For messages and model cards, so without folders."""
    paths = _paths(source)
    if paths is None:
        return "a table" if is_table(source) else "a list"
    names = [str(path) if _hub_dataset(path) else path.name for path in paths]
    return ", ".join(names).encode(errors="replace").decode()


def _items(source: object) -> Iterable[object]:
    if not isinstance(source, Iterable):
        raise UserError("Pairs come from a path, a table or a list, not from a {kind}.", kind=type(source).__name__)
    return source


def lines_match(sources: list[str], targets: list[str]) -> bool:
    """Whether the two sides are as long, but for the blank lines that an editor may leave at the end of one."""
    shared = min(len(sources), len(targets))
    surplus = sources[shared:] + targets[shared:]
    return not any(line.strip() for line in surplus)


def _aligned(sources: list[str], targets: list[str], source_name: object, target_name: object) -> Iterator[Pair]:
    if not lines_match(sources, targets):
        raise UserError(
            "{source_name} has {count} lines and {target_name} has {targets}. Each line of one must go with the same "
            "line of the other, blank lines included, so find where they part and mend them.",
            source_name=source_name,
            count=len(sources),
            target_name=target_name,
            targets=len(targets),
        )
    return zip(sources, targets, strict=False)


def read_side(
    given: Path | object, side: Literal["source", "target"], options: ParallelOptions, direction: Direction | None
) -> list[str]:
    """One side of some pairs, blank ones included: texts, the lines of a file, or a column of a table."""
    columns = PairColumns(options, direction)
    if is_table(given):
        return _column(rows_of(given, THE_TABLE), side, columns, THE_TABLE)
    if not isinstance(given, Path):
        return texts_of(given)

    def is_header(names: list[str]) -> bool:
        return columns.chooser(names, [side]).is_header(names)

    path = _one_file(given)
    column = options.source_column if side == "source" else options.target_column
    if table := table_in(path, is_header, options.encoding, is_asked_for=bool(column)):
        return _column(table.rows(), side, columns, path)
    if column:
        raise UserError("{path} is no table with a column {column!r}.", path=path, column=column)
    return list(read_lines(path, options.encoding))


def _column(table: Iterable[Row], side: str, columns: PairColumns, name: object) -> list[str]:
    rows = list(map(_unnested, table))
    if not rows:
        return []
    header = list(rows[0].cells)
    columns.settle(header, rows[0].place)
    chosen = columns.chooser(header, [side]).assign(rows, name, with_blank_rows=True)
    return [source_of(row) if side == "source" else row.text(side) for row in chosen]


def _one_file(file: Location) -> Path:
    path = _as_path(file)
    if os.path.isdir(path) or not _files_at(path):
        raise UserError(
            "{path} is not a file. Each side of some pairs is a text file with a sentence a line.", path=path
        )
    return _files_at(path)[0]


def _unnested(row: Row) -> Row:
    """The Hub's translation datasets keep both sides in one cell: {"translation": {"en": ..., "fr": ...}}."""
    sides = row.cells.get("translation")
    return Row(row.place, sides) if isinstance(sides, Mapping) else row


class PairReader:
    """Gives every pair, stripped, those with a blank side included."""

    def __init__(self, options: ParallelOptions, direction: Direction | None = None, streams: bool = False) -> None:
        self.options = options
        self.streams = streams
        self.columns = PairColumns(options, direction)

    def read(self, source: object, target: object = None, flag: str = "--target") -> Iterator[Pair]:
        pairs = self._from_one(source, flag) if target is None else self._from_two(source, target, flag)
        return ((source_text.strip(), target_text.strip()) for source_text, target_text in pairs)

    def _from_two(self, source: object, target: object, flag: str) -> Iterator[Pair]:
        if self.options.source_column or self.options.target_column:
            raise UserError(
                "--source-column and --target-column are for a table, and {flag} for two files of lines.", flag=flag
            )
        source_paths = _paths(source)
        target_paths = _paths(target)
        if source_paths is None or target_paths is None:
            yield from _aligned(
                self._lines(source, flag), self._lines(target, flag), Message("The source"), Message("the target")
            )
            return
        if len(source_paths) != len(target_paths):
            raise UserError(
                "There {count:is|are} {count} {count:file|files} of sources and {target_paths} of targets. Give "
                "{flag} once for each, in the same order.",
                count=len(source_paths),
                target_paths=len(target_paths),
                flag=flag,
            )
        for sources, targets in zip(source_paths, target_paths, strict=True):
            yield from _aligned(self._lines(sources, flag), self._lines(targets, flag), sources, targets)

    def _lines(self, side: object, flag: str) -> list[str]:
        paths = _paths(side)
        if paths is None:
            if is_table(side):
                raise UserError(
                    "A table holds both sides of its pairs. Leave {flag} out, or pass two columns.", flag=flag
                )
            return [checked_text(item, number) for number, item in enumerate(_items(side), 1)]
        lines: list[str] = []
        for path in paths:
            if extension(local_path(path)) in TABLES:
                raise UserError(
                    "{path} is a table, which holds both sides of its pairs. {flag} is for plain text.",
                    path=path,
                    flag=flag,
                )
            lines += read_lines(_one_file(path), self.options.encoding)
        return lines

    def _from_one(self, source: object, flag: str) -> Iterator[Pair]:
        paths = _paths(source)
        if paths is not None:
            return chain.from_iterable(self._from_location(path, flag) for path in paths)
        if is_table(source):
            return self._from_rows(rows_of(source, THE_TABLE), THE_TABLE)
        return (_checked_pair(item, number) for number, item in enumerate(_items(source), 1))

    def _from_location(self, path: Path, flag: str) -> Iterator[Pair]:
        hub_dataset = _hub_dataset(path)
        if hub_dataset:
            yield from self._from_rows(_hub_rows(hub_dataset, streaming=self.streams), path)
            return
        files = _files_at(path)
        if not files:
            raise UserError("{path} is plain text, with no targets.", path=path)
        for file in files:
            try:
                yield from self._from_rows(Table(file, self._is_header, self.options.encoding).rows(), file)
            except UserError as error:
                if extension(file) in TABLES:
                    raise
                raise MissingColumn(
                    "{file} is no table of pairs. If it holds the sources, one a line, give the file of their targets "
                    "with {flag}. For an encoder-decoder to learn plain text, add --set objective=span_corruption. As "
                    "a table: {error}",
                    file=file,
                    flag=flag,
                    error=error.message,
                ) from None

    def _is_header(self, names: list[str]) -> bool:
        return self.columns.chooser(names).is_header(names)

    def _from_rows(self, rows: Iterable[Row], table: object) -> Iterator[Pair]:
        rows = map(_unnested, rows)
        first = next(rows, None)
        if first is None:
            return
        header = list(first.cells)
        self.columns.settle(header, first.place)
        try:
            for row in self.columns.chooser(header).assign(chain([first], rows), table):
                yield source_of(row), row.text("target")
        except MissingColumn as error:
            raise MissingColumn(
                "{error} Give both --source-column and --target-column, or, if the table has no header, add one that "
                "reads source, target.",
                error=error.message,
            ) from None


def _checked_pair(item: object, number: int) -> Pair:
    if not isinstance(item, list | tuple) or len(item) != 2:
        raise UserError(
            "Item {number} is not a (source, target) pair. For two lists of texts, pass one as target=.", number=number
        )
    return checked_text(item[0], number), checked_text(item[1], number)
