"""The arguments and the ways of printing that the commands share."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from ..common.json_values import to_json
from ..common.terminal import cell, printable
from ..drawing.draw import Formatted
from .early import READS_A_MODEL, READS_TEXT

Flat = Parameter(name="*")  # a dataclass whose fields become flags
Model = Annotated[str, READS_A_MODEL, Parameter(help="A model's folder, a Hub id, or model:french.")]
Corpora = Annotated[
    list[Path],
    READS_TEXT,
    Parameter(help="Files, folders, a Hub dataset, or a name that hf-lm corpora lists: corpus:french."),
]
Out = Annotated[Path, Parameter(help="Where to write.")]
Valid = Annotated[
    str | None, READS_TEXT, Parameter(help="Validation text, or none. By default a few blocks are held out.")
]
Target = Annotated[
    list[Path] | None, READS_TEXT, Parameter(help="For pairs in two line-aligned files: the file of the targets.")
]
ValidTarget = Annotated[Path | None, READS_TEXT, Parameter(help="The targets of --valid, line by line.")]
TestTarget = Annotated[Path | None, READS_TEXT, Parameter(help="The targets of --test, line by line.")]
Json = Annotated[bool, Parameter(help="Print the result as one JSON value.")]
Plugins = Annotated[tuple[Path, ...], Parameter(help="A Python file of your own exercises.", negative=())]
Overwrite = Annotated[bool, Parameter(help="Replace what is already there.")]
Public = Annotated[bool, Parameter(help="Let the repository be public.")]
Private = Annotated[bool, Parameter(help="Keep the repository private, as it is by default.")]
Encoding = Annotated[str | None, Parameter(help="The files' encoding, if it is not UTF-8, UTF-16 or Windows-1252.")]


def given(options: object) -> dict[str, Any]:
    """The flags as keyword arguments."""
    return {} if options is None else dict(vars(options))


def print_json(value: object) -> None:
    print(to_json(value))


def print_facts(facts: Mapping[str, object]) -> None:
    """One line for each fact that is known."""
    known = {name.replace("_", " "): value for name, value in facts.items() if value is not None}
    width = max(map(len, known), default=0)
    for name, value in known.items():
        print(f"{name:<{width}}  {cell(value)}")


def print_styled(*renderables: object) -> None:
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(*renderables)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Table

    rows = list(rows)
    table = Table(box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(columns):
        numeric = any(isinstance(row[index], int | float | Formatted) for row in rows)
        table.add_column(name, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(cell, row))
    print_styled(table)


def print_shaded(columns: Sequence[str], rows: Iterable[tuple[str, Sequence[float]]]) -> None:
    """Named rows of weights from 0 to 1. In a terminal, a heavier one is a deeper blue."""
    from rich.box import SIMPLE_HEAD
    from rich.table import Table
    from rich.text import Text

    table = Table("", box=SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in columns:
        table.add_column(printable(name), justify="right", overflow="fold")
    for name, weights in rows:
        cells = []
        for weight in weights:
            paleness = 255 - round(170 * min(1, max(0, weight)))
            cells.append(Text(cell(weight), f"black on rgb({paleness},{paleness},255)"))
        table.add_row(cell(name), *cells)
    print_styled(table)
