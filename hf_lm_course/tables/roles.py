"""Which column plays which role: the one that a flag names, or else the one with a known name."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import UserError
from ..common.notes import inform, warn
from ..language import Message, joined
from .files import Table
from .rows import Row, column_key, listed, no_such_column


class MissingColumn(UserError):
    """A table has no column for a role that needs one."""


@dataclass(frozen=True)
class Role:
    """What a command needs from a table, such as the good sentence of a pair."""

    name: str  # which is also the column's usual name
    flag: str = ""  # the option that names another column
    chosen: str | None = None  # that option's value
    synonyms: tuple[str, ...] = ()  # other known names
    required: bool = True
    usual_names: tuple[str, ...] = ()  # if `name` is not the only one; the first that is present wins

    def candidates(self, columns: Iterable[str]) -> list[str]:
        """The columns that could play this role. A usual name goes before the synonyms."""
        columns = list(columns)
        if self.chosen:
            return [self.chosen] if self.chosen in columns else _named(columns, [self.chosen])
        for name in self.usual_names or [self.name]:
            found = _named(columns, [name])
            if found:
                return found
        return _named(columns, self.synonyms)


def _named(columns: list[str], names: Iterable[str]) -> list[str]:
    keys = set(map(column_key, names))
    return [column for column in columns if column_key(column) in keys]


def text_role(column: str = "text") -> Role:
    return Role("text", flag="--column", chosen=None if column == "text" else column, synonyms=("texte", "phrase"))


class ColumnChooser:
    """Gives rows their roles, and says which columns it used and left: once, for a series of like tables."""

    def __init__(self, roles: Sequence[Role], uses_the_rest: bool = False) -> None:
        self.uses_the_rest = uses_the_rest  # if so, a column with no role is not left
        self.roles = sorted(roles, key=lambda role: role.chosen is None)  # flags take their columns first
        self.has_flags = any(role.chosen for role in roles)
        self.last_report = ""

    def recognises(self, header: Sequence[str]) -> bool:
        """Whether a line names any role's column."""
        return self.has_flags or any(role.candidates(header) for role in self.roles)

    def is_header(self, names: Sequence[str]) -> bool:
        """Whether a line names all the columns that are needed."""
        return all(role.candidates(names) for role in self.roles if role.required or role.chosen)

    def assign(self, rows: Iterable[Row], table: object, with_blank_rows: bool = False) -> Iterator[Row]:
        # In JSON Lines, each row has columns of its own.
        choices: dict[tuple[str, ...], dict[str, str]] = {}
        for row in rows:
            if row.is_blank and not with_blank_rows:
                continue
            header = tuple(row.cells)
            if header not in choices:
                choices[header] = self._choose(row)
            row.columns = choices[header]
            yield row
        if choices and not self.uses_the_rest:
            self._report(choices, table)

    def _choose(self, row: Row) -> dict[str, str]:
        columns: dict[str, str] = {}
        for role in self.roles:
            found = role.candidates(column for column in row.cells if column not in columns.values())
            if len(found) > 1:
                remedy = (
                    Message("Choose one with {flag}, or rename the others.", flag=role.flag)
                    if role.flag
                    else Message("Rename all but one.")
                )
                raise UserError(
                    "{place}: {found} could each be the column {role!r}. {remedy}",
                    place=row.place,
                    found=listed(found),
                    role=role.name,
                    remedy=remedy,
                )
            if found:
                columns[role.name] = found[0]
            elif role.chosen and role.candidates(row.cells):
                raise UserError(
                    "{place}: the column {chosen!r} has two roles. Change {flag}.",
                    place=row.place,
                    chosen=role.chosen,
                    flag=role.flag,
                )
            elif role.required or role.chosen:
                raise MissingColumn(no_such_column(row, role.chosen or role.name, role.flag))
        return columns

    def _report(self, choices: dict[tuple[str, ...], dict[str, str]], table: object) -> None:
        used = {column: role for columns in choices.values() for role, column in columns.items()}
        seen = dict.fromkeys(column for header in choices for column in header)
        left = [column for column in seen if column not in used and not column.startswith("unnamed ")]

        uses = [Message("{column!r} as {role}", column=column, role=role) for column, role in used.items()]
        sentences = [Message("used {uses}; left {left}.", uses=joined(uses, ", "), left=listed(left))]
        for role in self.roles:
            if left and role.flag and role.name not in used.values():
                advice = Message("If one of them is the {role}, name it with {flag}.", role=role.name, flag=role.flag)
                sentences.append(advice)
        report = joined(sentences)
        if report != self.last_report:
            tell = warn if left else inform
            tell(Message("Columns of {table}: {report}", table=table, report=report))
        self.last_report = report


def read_columns(
    path: Path, roles: Sequence[Role], encoding: str | None = None, uses_the_rest: bool = False
) -> Iterator[Row]:
    """The rows of a table, whose cells are asked for by role: `row.text("good")`."""
    columns = ColumnChooser(roles, uses_the_rest)
    return columns.assign(Table(path, columns.is_header, encoding).rows(), path)
