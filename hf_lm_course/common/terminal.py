"""Notes and progress bars. They go to standard error, which leaves standard output to the results."""

import html
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..language import Message, number, say
from .notes import inform

if TYPE_CHECKING:
    from rich.console import Console

Update = Callable[[float, str], None]
REDRAW_SECONDS = 0.5


def printable(text: str) -> str:
    """Spell out the control characters with which a text could drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def cell(value: object) -> str:
    """A value as a table shows it."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return say("yes") if value else say("no")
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
def progress_bar(title: Message, shown: bool = True) -> Iterator[Update]:
    """Yields update(fraction done, details). With neither a terminal nor a notebook, it logs a line at each tenth."""
    from rich.console import Console

    console = Console(stderr=True)
    if not shown:
        yield lambda fraction, details: None
    elif console.is_jupyter:
        yield from _notebook_bar(say(title))
    elif console.is_terminal:
        yield from _terminal_bar(say(title), console)
    else:
        yield _logged_tenths(title)


def _terminal_bar(title: str, console: "Console") -> Iterator[Update]:
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

    columns = [TextColumn(title, markup=False), BarColumn(24), TaskProgressColumn(), TextColumn("{task.description}")]
    with Progress(*columns, console=console, transient=True, refresh_per_second=2, redirect_stdout=False) as bar:
        task = bar.add_task("", total=1)
        yield lambda fraction, details: bar.update(task, completed=fraction, description=say(details))


def _notebook_bar(title: str) -> Iterator[Update]:
    """Plain HTML, as Rich's own bar needs widgets, which many notebooks lack. A quick job shows none."""
    from IPython.display import DisplayHandle

    output = DisplayHandle()
    is_displayed = False
    drawn_at = time.monotonic()

    def update(fraction: float, details: str) -> None:
        nonlocal is_displayed, drawn_at
        if time.monotonic() - drawn_at < REDRAW_SECONDS:
            return
        words = html.escape(f"{number(fraction, '.0%')}  {say(details)}")
        bar = f'<div>{html.escape(title)} <progress value="{fraction:.3f}"></progress> {words}</div>'
        show = output.update if is_displayed else output.display
        show({"text/html": bar}, raw=True)
        is_displayed = True
        drawn_at = time.monotonic()

    try:
        yield update
    finally:
        if is_displayed:
            output.update({"text/html": ""}, raw=True)


def _logged_tenths(title: str) -> Update:
    tenths_logged = 0

    def update(fraction: float, details: str) -> None:
        nonlocal tenths_logged
        tenths = int(fraction * 10)
        if details and tenths > tenths_logged:
            tenths_logged = tenths
            inform("{title} {fraction:3.0f}%  {details}", title=title, fraction=100 * fraction, details=details)

    return update


@contextmanager
def without_weight_bars() -> Iterator[None]:
    """transformers draws a bar whenever it reads or writes a model, however small. Those of downloads stay."""
    from transformers.utils.logging import set_tqdm_hook

    earlier = set_tqdm_hook(lambda make_bar, arguments, settings: make_bar(*arguments, **settings | {"disable": True}))
    try:
        yield
    finally:
        set_tqdm_hook(earlier)


def print_data(text: str) -> None:
    """A file or a pipe gets the text exactly. Only a terminal needs guarding from its control characters."""
    print(printable(text) if sys.stdout.isatty() else text)
