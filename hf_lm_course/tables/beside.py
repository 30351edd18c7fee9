"""Our results beside a user's own columns."""

import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..common.json_values import Json
from .delimited import SEPARATORS
from .rows import Dialect, Row, column_key
from .writing import delimited_lines, write_table

if TYPE_CHECKING:
    from pandas import DataFrame

SPOOLED_BYTES = 2**22


def _free_names(ours: Iterable[str], theirs: Iterable[object]) -> list[str]:
    """A name that the user's table has too gets a prefix, so that both columns are kept."""
    taken = {column_key(str(name)) for name in theirs}
    names = []
    for name in ours:
        while name in taken:
            name = f"lm_{name}"
        names.append(name)
    return names


class TableBeside:
    """Her columns come first. They are all known only after the last row, so the rows wait in a temporary file."""

    def __init__(self, rows: Iterable[tuple[Row | None, Json]]) -> None:
        self.spool = tempfile.SpooledTemporaryFile(SPOOLED_BYTES)  # noqa: SIM115 (it lasts as long as the table)
        self.length = 0
        self.theirs: dict[str, object] = {}  # each column's heading, as she wrote it
        self.ours: list[str] = []
        self.dialect: Dialect | None = None
        for row, our_cells in rows:
            if row is not None:
                self.theirs |= {name: row.headings.get(name, name) for name in row.cells}
                self.dialect = row.dialect
            self.ours = list(our_cells)
            pickle.dump(({} if row is None else row.cells, list(our_cells.values())), self.spool)
            self.length += 1

    def columns(self) -> list[object]:
        return [*self.theirs.values(), *_free_names(self.ours, self.theirs)]

    def rows(self) -> Iterator[list[object]]:
        self.spool.seek(0)
        for _ in range(self.length):
            their_cells, our_cells = pickle.load(self.spool)
            yield [*map(their_cells.get, self.theirs), *our_cells]

    def write(self, path: Path) -> None:
        write_table(path, self.columns(), self.rows(), like=self.dialect)

    def lines(self) -> Iterator[str]:
        """For the terminal, with her separator."""
        separator = self.dialect.separator if self.dialect and self.dialect.separator in SEPARATORS else ","
        return (line.removesuffix("\n") for line in delimited_lines(self.columns(), self.rows(), separator, "\n"))


def frame_beside(frame: "DataFrame", places: Sequence[int], ours: Sequence[Json]) -> "DataFrame":
    """ours[i] goes with her row places[i]. Her rows are repeated as they are, with their types and their index."""
    keys = list(ours[0]) if ours else []
    names = _free_names(keys, frame.columns)
    columns = {name: [cells[key] for cells in ours] for name, key in zip(names, keys, strict=True)}
    return frame.iloc[list(places)].assign(**columns)
