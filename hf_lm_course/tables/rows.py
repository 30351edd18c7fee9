"""One row of a table, and its cells read as text or as labels."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ..common.errors import UserError
from ..language import Message

LONE_SURROGATE = re.compile("[\ud800-\udfff]")
MISSING_LABELS = ("NaN", "nan", "#N/A")  # "NA" and "None" may be real labels


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """The form under which a column is looked up: `reference_score` for ` Référence score`."""
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))
    return re.sub(r"[\s_-]+", "_", unaccented.strip().casefold())


@dataclass
class Unreadable:
    """A spreadsheet's cell that holds no value. It is a mistake only in a column that is used."""

    text: str  # what the spreadsheet shows
    reason: str

    def __str__(self) -> str:
        return self.text


class Dialect(NamedTuple):
    """How a delimited file is written."""

    separator: str
    encoding: str = "utf-8"
    has_mark: bool = False  # UTF-8's byte order mark, without which Excel garbles the accents
    is_spaced: bool = False  # whether a space follows each separator


class Line(NamedTuple):
    """The cells of a line, before any header gives them names."""

    place: str
    index: int  # type: ignore[assignment]
    cells: list[object]
    dialect: Dialect | None = None  # None in a workbook

    @property
    def separator(self) -> str | None:
        return self.dialect.separator if self.dialect else None

    @property
    def is_blank(self) -> bool:
        return not any(self.texts())

    def texts(self) -> list[str]:
        return [str(cell).strip() for cell in self.cells]

    def describe(self) -> str:
        """For messages: `3 cell(s) parted by ';'`."""
        count = Message("{count} {count:cell|cells}", count=len(self.cells))
        return (
            Message("{count} parted by {separator!r}", count=count, separator=self.separator)
            if self.separator and len(self.cells) > 1
            else count
        )


@dataclass
class Row:
    """One record. Its methods take a role or a column's name, whatever the case."""

    place: str  # for messages: "a.csv, line 3"
    cells: Mapping[str, object]  # every column, under the name that the table gives it
    columns: Mapping[str, str] | None = field(default=None, repr=False)  # role -> column, once roles are chosen
    dialect: Dialect | None = field(default=None, repr=False)
    headings: Mapping[str, object] = field(default_factory=dict, repr=False)  # column -> its heading as it was typed

    @property
    def is_blank(self) -> bool:
        return all(cell is None or (isinstance(cell, str) and not cell.strip()) for cell in self.cells.values())

    def _column(self, name: str) -> str | None:
        if self.columns is not None:
            return self.columns.get(name)
        return next((column for column in self.cells if column_key(column) == column_key(name)), None)

    def __contains__(self, name: str) -> bool:
        return self._column(name) is not None

    def get(self, name: str, flag: str = "") -> object:
        column = self._column(name)
        if column is None:
            raise UserError(no_such_column(self, name, flag))
        value = self.cells[column]
        if isinstance(value, Unreadable):
            raise UserError(
                "{place}: column {column!r} holds {reason}.", place=self.place, column=column, reason=value.reason
            )
        return value

    def text(self, name: str, flag: str = "") -> str:
        """A missing value, which pandas writes as NaN, is the empty text."""
        value = self.get(name, flag)
        if not isinstance(value, str):
            if isinstance(value, Collection):
                raise UserError(
                    "{place}: column {name!r} holds {kind} values, not text.",
                    place=self.place,
                    name=name,
                    kind=type(value).__name__,
                )
            if value is None or (isinstance(value, float) and math.isnan(value)):
                return ""
        text = str(value)
        if not text.isascii() and LONE_SURROGATE.search(text):
            raise UserError(
                "{place}: column {name!r} holds half of a character (a lone surrogate).", place=self.place, name=name
            )
        return text

    def label(self, name: str, flag: str = "") -> str:
        """The name of a class, or "" if it is missing. 1 and 1.0 are one class, since a gap makes pandas write 1.0."""
        label = unicodedata.normalize("NFC", self.text(name, flag)).strip()
        if label in MISSING_LABELS or self.get(name) in (math.inf, -math.inf):
            return ""
        whole_number = re.fullmatch(r"(-?\d+)(\.0+|,0)", label)
        return whole_number[1] if whole_number else label


def listed(columns: Collection[str]) -> str:
    return ", ".join(repr(column[:40]) for column in columns) or Message("none")


def no_such_column(row: Row, name: str, flag: str) -> str:
    if flag:
        return Message(
            "{place}: there is no column {name!r}, only {cells}. Name the right one with {flag}.",
            place=row.place,
            name=name,
            cells=listed(row.cells),
            flag=flag,
        )
    return Message(
        "{place}: there is no column {name!r}, only {cells}.", place=row.place, name=name, cells=listed(row.cells)
    )
