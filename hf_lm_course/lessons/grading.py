"""`grade`: mark the notebooks that students have handed in."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import nbformat

from ..common.errors import first_line
from ..common.locations import Location
from ..common.notes import warn
from ..common.terminal import progress_bar
from ..language import Language, Message
from ..options import Positive, coerce
from ..storage.outputs import output_file
from ..tables.writing import check_table_name
from .gradebook import Mark, write_marks
from .kernel import Kernels
from .plugins import Plugins, all_chapters, plugin_files
from .sources import Chapter
from .submissions import File, Student, Submission, read_submissions

MOST_FILES_NAMED = 3


@dataclass
class Grades:
    path: str
    marks: list[Mark]


def grade(
    folder: Location,
    *,
    out: Location = "marks.csv",
    timeout: float = 120,
    plugin: Plugins = (),
    overwrite: bool = False,
) -> Grades:
    """Mark every notebook in `folder`, which may be a .zip such as Moodle's, and write the table to `out`.

    This runs the students' code, with your rights and in no sandbox. Each notebook has `timeout` seconds. `plugin`
    names the files of your own exercises.
    """
    timeout = coerce("timeout", timeout, Positive)
    check_table_name(Path(out))
    plugins = plugin_files(plugin)
    chapters = all_chapters(plugins)
    submissions = read_submissions(Path(folder))
    marks = []
    with (
        output_file(out, inputs=[*plugins, *_files_read(Path(folder))], overwrite=overwrite) as scratch,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as fonts,
        progress_bar(Message("Marking")) as update,
    ):
        warn("This runs the code of the students' notebooks with your rights. It is not a sandbox.")
        kernels = Kernels(timeout, plugins, fonts)
        for done, (student, submission) in enumerate(submissions.items(), 1):
            marks += [_mark(student, notebook, chapters, kernels) for notebook in submission.notebooks]
            if not submission.notebooks:
                marks.append(Mark(student.name, "", note=_why_no_notebook(submission), identifier=student.identifier))
            update(done / len(submissions), f"{done} / {len(submissions)}")
        write_marks(scratch, marks)
    return Grades(str(out), marks)


def _files_read(location: Path) -> list[Path]:
    if location.is_dir():
        return [path for path in location.rglob("*") if path.suffix.lower() in (".ipynb", ".zip")]
    return [location]


def _why_no_notebook(submission: Submission) -> str:
    names = [f"{file.path.name} ({file.trouble})" if file.trouble else file.path.name for file in submission.others]
    return f"no notebook, only {', '.join(names[:MOST_FILES_NAMED])}" if names else "no notebook"


def _mark(student: Student, notebook: File, chapters: dict[str, Chapter], kernels: Kernels) -> Mark:
    mark = Mark(student.name, str(notebook.path), identifier=student.identifier)
    try:
        cells = _code_cells(notebook.content())
    except Exception as error:  # a damaged file makes nbformat raise errors of many kinds
        mark.note = f"not a readable notebook: {first_line(error)}"
        return mark

    hers = _chapters_of(cells, chapters)
    if not hers:
        mark.note = "it holds none of the course's exercises"
        return mark
    exercises = list(dict.fromkeys(exercise for chapter in hers.values() for exercise in chapter.exercises))
    experiments = {source for chapter in hers.values() for source in _experiments(chapter)}
    her_cells = {number: source for number, source in enumerate(cells, 1) if source.strip() not in experiments}
    progress = kernels.run(her_cells, exercises)

    failed = [exercise for exercise in exercises if exercise not in progress.passed]
    borrowed = [f"{name} uses the course's own solution" for name in progress.passed if name in progress.borrowed]
    mark.chapter = " ".join(hers)
    mark.exercises = len(exercises)
    mark.passed = len(exercises) - len(failed)
    mark.failed = " ".join(failed)
    mark.note = "; ".join(borrowed + progress.errors)
    return mark


def _code_cells(content: bytes) -> list[str]:
    text = json.dumps(json.loads(content))  # json finds the encoding, and drops an editor's BOM
    cells = nbformat.convert(nbformat.reader.reads(text), 4).cells
    return [cell.source.replace("\r\n", "\n") for cell in cells if cell.cell_type == "code"]


def _chapters_of(cells: list[str], chapters: dict[str, Chapter]) -> dict[str, Chapter]:
    """Students rename their files, so a chapter is known by the exercises that a notebook defines or checks."""
    names = set(re.findall(r"^(?:def |class |check\()(\w+)", "\n".join(cells), re.MULTILINE))
    shares = {
        name: len(names & set(chapter.exercises)) / len(chapter.exercises)
        for name, chapter in chapters.items()
        if chapter.exercises
    }
    best = max(shares.values())  # a helper of hers may happen to bear the name of another chapter's exercise
    return {name: chapters[name] for name, share in shares.items() if share == best > 0}


def _experiments(chapter: Chapter) -> set[str]:
    """The cells of ours that take minutes and earn no mark. A teacher's may define what her exercises need."""
    sources: set[str] = set()
    for language in () if chapter.plugin else get_args(Language):
        _, *after_imports = [cell.source for cell in chapter.notebook(language).cells if cell.cell_type == "code"]
        sources |= {source for source in after_imports if "NotImplementedError" not in source}
    return sources | {""}
