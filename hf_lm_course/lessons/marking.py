"""The process in which `grade` runs one student's cells. It may be killed at any time, so it reports as it goes."""

import ast
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import CodeType

from ..common.errors import first_line
from ..exercises import EXERCISES
from ..exercises.checking import judge
from ..storage.writing import write_text

SEED = 0  # every student gets the same inputs
MOST_ERRORS = 3
NOTEBOOK_COMMAND = re.compile(r"^([ \t]*)[%!].*", re.MULTILINE)  # such as %pip install, or !ls


@dataclass
class Progress:
    cell: int = 1
    passed: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    finished: bool = False

    def save(self, path: Path) -> None:
        write_text(path, json.dumps(asdict(self)))


def as_python(source: str) -> str:
    """A cell without the lines that only a notebook understands."""
    try:
        ast.parse(source)
    except SyntaxError:
        return NOTEBOOK_COMMAND.sub(r"\1pass", source)
    return source


def steps_of(source: str) -> list[CodeType]:
    """A cell's statements, to run one by one. One that fails, such as an import of Colab's, then costs no other."""
    statements = ast.parse(as_python(source)).body
    return [compile(ast.Module([statement], []), "<cell>", "exec") for statement in statements]


@contextmanager
def noting_errors(progress: Progress) -> Iterator[None]:
    try:
        yield
    except BaseException as error:  # exit() too
        if len(progress.errors) < MOST_ERRORS:
            progress.errors.append(f"code cell {progress.cell}: {type(error).__name__}: {first_line(error)[:100]}")


def main(job_file: Path) -> None:
    """The verdicts are worked out here. What the notebook says of itself, in its saved outputs, counts for nothing."""
    job = json.loads(job_file.read_text(encoding="utf-8"))
    report = job_file.with_name("progress.json")
    progress = Progress()
    names: dict = {"__name__": "__main__", "display": print}
    answers: dict = {}  # the latest function of each exercise's name, which a later cell may reuse for a number
    for number, source in job["cells"]:
        progress.cell = number
        progress.save(report)
        with noting_errors(progress):
            for step in steps_of(source):
                with noting_errors(progress):
                    exec(step, names)
                answers |= {name: names[name] for name in job["exercises"] if callable(names.get(name))}
        names_as_she_left_them = dict(names)
        names |= answers  # one answer may call another
        for name, answer in answers.items():
            if name not in progress.passed and judge(EXERCISES[name], answer, SEED).passed:
                progress.passed.append(name)
        names |= names_as_she_left_them
    progress.finished = True
    progress.save(report)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
    os._exit(0)  # without waiting for a thread that the notebook may have left
