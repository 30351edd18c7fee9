"""Notes and progress bars. They go to standard error, which leaves standard output to the results."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from .language import number, say, translated
from .notes import log


def is_first_process() -> bool:
    """Under a launcher, only one of the processes prints and writes."""
    return os.environ.get("RANK", "0") == "0"


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def printable(text: str) -> str:
    """Spell out the control characters with which a text could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def cell(value: object) -> str:
    """A value as a table shows it."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return say("yes", "oui") if value else say("no", "non")
    if isinstance(value, int):
        return number(value)
    if not isinstance(value, float):
        return printable(str(value))
    if abs(value) < 1000:
        return number(value, ",.3f")
    if abs(value) < 1e12:
        return number(value, ",.0f")
    return number(value, ".3g")


@contextmanager
def progress_bar(title: str, shown: bool = True) -> Iterator[Callable[[float, str], None]]:
    """Yields update(fraction done, details). Where there is no terminal, it logs a line at each tenth."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    title = translated(title)
    console = Console(stderr=True)
    live = shown and (console.is_terminal or console.is_jupyter)
    columns = [TextColumn(title, markup=False), BarColumn(24), TaskProgressColumn(), TextColumn("{task.description}")]
    bar = Progress(*columns, console=console, transient=True, refresh_per_second=2, redirect_stdout=False)
    task = bar.add_task("", total=1)
    tenths_logged = 0

    def update(fraction: float, details: str = "") -> None:
        nonlocal tenths_logged
        bar.update(task, completed=fraction, description=details)
        tenths = int(fraction * 10)
        if shown and not live and details and tenths > tenths_logged:
            tenths_logged = tenths
            log.info("%s %3.0f%%  %s", title, 100 * fraction, details)

    with bar if live else nullcontext():
        yield update


def print_data(text: str) -> None:
    """A file or a pipe gets the text exactly. Only a terminal needs guarding from its control characters."""
    print(printable(text) if sys.stdout.isatty() else text)
