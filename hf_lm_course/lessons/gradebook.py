"""The marks, and the tables that are written of them."""

from dataclasses import astuple, dataclass, fields
from pathlib import Path

from ..reading.text import extension
from ..tables.writing import Sheet, write_table, write_workbook


@dataclass
class Mark:
    """That of one notebook. `failed` names the exercises that did not pass, and `note` says what else went wrong."""

    student: str
    notebook: str
    chapter: str = ""
    passed: int = 0
    exercises: int = 0
    failed: str = ""
    note: str = ""
    identifier: str = ""  # Moodle's


def write_marks(path: Path, marks: list[Mark]) -> None:
    """A row for each notebook. A workbook has those on its second sheet, after a row for each student."""
    by_notebook = Sheet([field.name for field in fields(Mark)], map(astuple, marks))
    if extension(path) == ".xlsx":
        write_workbook(path, {"students": _by_student(marks), "notebooks": by_notebook})
    else:
        write_table(path, *by_notebook)


def _by_student(marks: list[Mark]) -> Sheet:
    """Of two notebooks for one chapter, the better counts."""
    out_of = {mark.chapter: mark.exercises for mark in sorted(marks, key=lambda mark: mark.chapter) if mark.chapter}
    students: dict[tuple[str, str], list[Mark]] = {}
    for mark in marks:
        students.setdefault((mark.student, mark.identifier), []).append(mark)
    rows = []
    for student, hers in students.items():
        best = [max((mark.passed for mark in hers if mark.chapter == chapter), default=None) for chapter in out_of]
        notes = [f"{mark.chapter}: {mark.note}" if mark.chapter else mark.note for mark in hers if mark.note]
        rows.append([*student, *best, sum(filter(None, best)), sum(out_of.values()), "; ".join(notes)])
    chapters = [f"{chapter} (of {count})" for chapter, count in out_of.items()]
    return Sheet(["student", "identifier", *chapters, "passed", "exercises", "note"], rows)
