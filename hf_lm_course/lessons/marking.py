"""The process in which `grade` runs one student's cells. It may be killed at any time, so it reports as it goes."""

import ast
import json
import os
import re
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..common.errors import first_line
from ..common.files import write_text
from ..exercises import EXERCISES
from ..exercises.checking import judge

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


def passing(exercises: list[str], names: dict) -> list[str]:
    """The verdicts are worked out here. What the notebook says of itself, in its saved outputs, counts for nothing."""
    return [name for name in exercises if name in names and judge(EXERCISES[name], names[name], SEED).passed]


def main(job_file: Path) -> None:
    job = json.loads(job_file.read_text(encoding="utf-8"))
    report = job_file.with_name("progress.json")
    progress = Progress()
    names = {"__name__": "__main__", "display": print}
    for number, source in job["cells"]:
        progress.cell = number
        progress.save(report)
        try:
            exec(as_python(source), names)
        except BaseException as error:  # exit() too: as in a notebook, the next cell still runs
            if len(progress.errors) < MOST_ERRORS:
                progress.errors.append(f"code cell {number}: {type(error).__name__}: {first_line(error)[:100]}")
        progress.passed = passing(job["exercises"], names)
    progress.finished = True
    progress.save(report)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
    os._exit(0)  # without waiting for a thread that the notebook may have left
