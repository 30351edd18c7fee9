"""The `hf-lm` command. Each subcommand parses its flags, calls a public function and prints the result."""

import argparse
import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cyclopts import App, Parameter

from .. import __version__
from ..common.errors import UserError
from ..common.notes import log
from ..common.terminal import printable
from ..machine.plugins import import_plugins
from ..machine.process import take_over_process
from ..machine.threads import using_threads
from ..machine.waiting import giving_way
from ..options import LoadOptions
from . import (
    chat,
    check,
    compare,
    convert,
    corpora,
    correct,
    counts,
    course,
    evaluate,
    explain,
    filter,
    finetune,
    generate,
    grade,
    mix,
    overlap,
    pairs,
    predict,
    publish,
    rescore,
    score,
    search,
    size,
    tokenizer,
    train,
    translate,
    vectors,
)
from .early import refuse_early

app = App(
    name="hf-lm",
    help="Train, compare and explain language models on your own text.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
COMMANDS: dict[str, Callable[..., object]] = {
    "train": train.train,
    "compare": compare.compare,
    "mix": mix.mix,
    "eval": evaluate.evaluate,
    "generate": generate.generate,
    "overlap": overlap.overlap,
    "translate": translate.translate,
    "score": score.score,
    "pairs": pairs.pairs,
    "correct": correct.correct,
    "rescore": rescore.rescore,
    "filter": filter.filter_lines,
    "finetune": finetune.finetune,
    "predict": predict.predict,
    "search": search.search,
    "chat": chat.chat,
    "explain": explain.app,
    "corpora": corpora.corpora,
    "tokenizer": tokenizer.app,
    "counts": counts.counts,
    "vectors": vectors.app,
    "size": size.size,
    "check": check.check,
    "import": convert.import_model,
    "export": convert.export_model,
    "push": publish.push,
    "course": course.course,
    "grade": grade.grade,
    "demo": publish.demo,
    "space": publish.space,
}
for _order, (_name, _command) in enumerate(COMMANDS.items()):
    app.command(_command, name=_name)
    app[_name].sort_key = _order


def main(arguments: list[str] | None = None) -> None:
    """With no `arguments` it is the `hf-lm` program itself. With them, it runs one command for a Python caller."""
    if arguments is None:
        take_over_process()
        arguments = sys.argv[1:]
    try:
        with _notes_shown():
            _run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (UserError, OSError) as error:
        sys.exit(printable(f"Error: {error}"))
    except KeyboardInterrupt as interruption:
        print(str(interruption) or "Stopped.", file=sys.stderr)
        sys.exit(130)


def _run(arguments: list[str]) -> None:
    for argument in arguments:
        _require_utf8(argument)
    plugins, arguments = _take_plugins(arguments)
    command, bound, _ = app.parse_args(arguments)
    if "plugin" in bound.signature.parameters:  # the course needs the files themselves, and not only their effects
        bound.arguments["plugin"] = plugins
    refuse_early(bound)
    threads = None
    for value in bound.arguments.values():
        if isinstance(value, LoadOptions):
            threads = value.threads
    with using_threads(threads), giving_way():
        import_plugins(plugins)
        command(*bound.args, **bound.kwargs)


def _take_plugins(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The files that --plugin names, and the other arguments. The flag goes with any command, before or after it."""
    parser = argparse.ArgumentParser("hf-lm", add_help=False, allow_abbrev=False)
    parser.add_argument("--plugin", action="append", default=[], metavar="FILE")
    found, others = parser.parse_known_args(arguments)
    return found.plugin, others


def _require_utf8(argument: str) -> None:
    """Python hands over the bytes that it could not decode as lone surrogates, which no tokenizer or file accepts."""
    try:
        argument.encode("utf-8")
    except UnicodeEncodeError as error:
        near = argument[max(0, error.start - 30) : error.start + 30].encode("utf-8", "replace").decode()
        raise UserError(
            "The argument {near!r} is not UTF-8 text. Set the terminal to UTF-8, or rename the file if it is one.",
            near=near,
        ) from None


@contextmanager
def _notes_shown() -> Iterator[None]:
    level = log.level
    handlers = log.handlers
    propagate = log.propagate
    log.setLevel(logging.INFO)
    log.handlers = [_Notes()]
    log.propagate = False
    try:
        yield
    finally:
        log.setLevel(level)
        log.handlers = handlers
        log.propagate = propagate


class _Notes(logging.Handler):
    """Writes to whatever standard error is now, so that notes appear above a progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr)
