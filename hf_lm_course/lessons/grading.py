"""`grade`: mark a folder of students' notebooks, each in a process of its own."""

import json
import os
import re
import site
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import get_args

import nbformat
import psutil

from ..common.errors import UserError, first_line
from ..common.json_values import read_json
from ..common.locations import Location
from ..common.notes import warn
from ..common.terminal import progress_bar
from ..language import Language, Message
from ..options import Positive, coerce
from ..storage.outputs import output_file
from ..tables.writing import check_table_name, write_table
from .sources import CHAPTERS

MOST_BYTES = 100_000_000  # of a notebook, with its pictures
PASSED_ON = ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "OMP_NUM_THREADS", "SYSTEMROOT", "USERNAME")


@dataclass
class Mark:
    """A row of the table. `failed` names the exercises that did not pass, and `note` says what else went wrong."""

    student: str
    notebook: str
    chapter: str = ""
    passed: int = 0
    exercises: int = 0
    failed: str = ""
    note: str = ""


@dataclass
class Grades:
    path: str
    marks: list[Mark]


def grade(folder: Location, *, out: Location = "marks.csv", timeout: float = 120, overwrite: bool = False) -> Grades:
    """Mark the exercises of every notebook under `folder`, and write the table to `out`.

    This runs the students' code, with your rights and in no sandbox. Each notebook has `timeout` seconds.
    """
    timeout = coerce("timeout", timeout, Positive)
    folder = Path(folder)
    check_table_name(Path(out))
    notebooks = _notebooks_in(folder)
    marks = []
    with (
        output_file(out, inputs=notebooks, overwrite=overwrite) as scratch,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as fonts,
        progress_bar(Message("Marking")) as update,
    ):
        warn("This runs the code of the students' notebooks with your rights. It is not a sandbox.")
        for notebook in notebooks:
            marks.append(_mark(notebook, notebook.relative_to(folder), timeout, fonts))
            update(len(marks) / len(notebooks), f"{len(marks)} / {len(notebooks)}")
        write_table(scratch, [field.name for field in fields(Mark)], map(astuple, marks))
    return Grades(str(out), marks)


def _notebooks_in(folder: Path) -> list[Path]:
    """Hidden files and folders hold no work: Jupyter's checkpoints are there, and a Mac's notes in an archive."""
    if not folder.is_dir():
        raise UserError("{folder} is not a folder. Put the students' notebooks in one, and name it.", folder=folder)
    notebooks = []
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() == ".ipynb" and path.is_file() and not is_hidden:
            notebooks.append(path)
    if not notebooks:
        raise UserError(
            "{folder} holds no notebook (.ipynb). If the students' work is in an archive, unpack it.", folder=folder
        )
    return notebooks


def _mark(notebook: Path, name: Path, timeout: float, fonts: str) -> Mark:
    student = name.parts[0] if len(name.parts) > 1 else name.stem
    mark = Mark(student, name.as_posix())
    try:
        cells = _code_cells(notebook)
    except Exception as error:  # a damaged file makes nbformat raise errors of many kinds
        mark.note = f"not a readable notebook: {first_line(error)}"
        return mark

    chapters = _chapters_of(cells)
    if not chapters:
        mark.note = "it holds none of the course's exercises"
        return mark
    exercises = [exercise for chapter in chapters for exercise in CHAPTERS[chapter].exercises]
    experiments = {source for chapter in chapters for source in _experiments(chapter)}
    her_cells = [(number, source) for number, source in enumerate(cells, 1) if source.strip() not in experiments]
    passed, mark.note = _run(her_cells, exercises, timeout, fonts)

    failed = [exercise for exercise in exercises if exercise not in passed]
    mark.chapter = " ".join(chapters)
    mark.exercises = len(exercises)
    mark.passed = len(exercises) - len(failed)
    mark.failed = " ".join(failed)
    return mark


def _code_cells(notebook: Path) -> list[str]:
    if notebook.stat().st_size > MOST_BYTES:
        raise UserError("it is larger than {most_bytes} MB", most_bytes=MOST_BYTES // 10**6)
    text = json.dumps(json.loads(notebook.read_bytes()))  # json finds the encoding, and drops an editor's BOM
    cells = nbformat.convert(nbformat.reader.reads(text), 4).cells
    return [cell.source.replace("\r\n", "\n") for cell in cells if cell.cell_type == "code"]


def _chapters_of(cells: list[str]) -> list[str]:
    """Students rename their files, so a chapter is known by the exercises that a notebook defines or checks."""
    names = set(re.findall(r"^(?:def |check\()(\w+)", "\n".join(cells), re.MULTILINE))
    shares = {name: len(names & set(chapter.exercises)) / len(chapter.exercises) for name, chapter in CHAPTERS.items()}
    best = max(shares.values())  # a helper of hers may happen to bear the name of another chapter's exercise
    return [chapter for chapter, share in shares.items() if share == best > 0]


def _experiments(chapter: str) -> set[str]:
    """The chapter's own cells, which take minutes and earn no mark. Its imports and its stubs are not among them."""
    sources = set()
    for language in get_args(Language):
        cells = CHAPTERS[chapter].notebook(language).cells
        _, *after_imports = [cell.source for cell in cells if cell.cell_type == "code"]
        sources |= {source for source in after_imports if "NotImplementedError" not in source}
    return sources


def _environment(home: Path, fonts: str) -> dict[str, str]:
    """Enough to run Python. The teacher's other variables, and her home folder, hold her tokens."""
    home.mkdir()
    environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    environment |= dict.fromkeys(("HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TEMP", "TMP"), str(home))
    return environment | {
        "PYTHONUSERBASE": site.getuserbase(),  # where `pip install --user` has put the packages
        "HF_LM_COURSE_QUICK": "1",
        "MPLBACKEND": "agg",
        "MPLCONFIGDIR": fonts,  # so that Matplotlib lists them once for the whole class
    }


def _run(cells: list[tuple[int, str]], exercises: list[str], timeout: float, fonts: str) -> tuple[list[str], str]:
    """The exercises that passed, and a note. Those that passed before a crash or an endless loop still count."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        job = Path(folder, "job.json")
        job.write_text(json.dumps({"cells": cells, "exercises": exercises}), encoding="utf-8")
        process = psutil.Popen(
            [sys.executable, "-m", f"{__package__}.marking", job],
            cwd=folder,
            env=_environment(Path(folder, "home"), fonts),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        try:
            process.wait(timeout)
            ending = "its process died"
        except psutil.TimeoutExpired:
            ending = f"stopped after {timeout:g} seconds"
        finally:
            _stop(process)
        progress = read_json(job.with_name("progress.json"))

    notes = progress.get("errors", [])
    if not progress.get("finished"):
        notes.append(f"{ending}, at code cell {progress.get('cell', 1)}")
    return progress.get("passed", []), "; ".join(notes)


def _stop(process: psutil.Popen) -> None:
    """With any that it has started."""
    with suppress(psutil.NoSuchProcess):
        for each in [*process.children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()
