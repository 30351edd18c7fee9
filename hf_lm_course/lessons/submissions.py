"""Who handed in what: the files of a folder or of Moodle's archive, and those of the archives inside.

An archive is read in memory and never unpacked, so its names cannot lead anywhere.
"""

import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

from ..common.errors import UserError, first_line

MOST_BYTES = 100_000_000  # of a notebook with its pictures, or of a student's archive
MOST_FILES = 100_000
DEEPEST_ARCHIVE = 3
# Moodle starts the name of each student's folder so, or of each of her files. A team may have no number.
MOODLE_NAME = re.compile(r"(?P<name>.+?)(?:_(?P<identifier>\d+))?_assignsubmission_")


class Student(NamedTuple):
    name: str
    identifier: str = ""


@dataclass
class File:
    path: PurePosixPath  # within what was handed in; an archive counts as a folder
    size: int = 0
    read: Callable[[], bytes] | None = None  # a folder has none
    trouble: str = ""  # why it could not be opened, if it is an archive

    @property
    def is_notebook(self) -> bool:
        return self.read is not None and self.path.suffix.lower() == ".ipynb"

    def content(self) -> bytes:
        assert self.read is not None
        if self.size > MOST_BYTES:
            raise UserError("it is larger than {most_bytes} MB", most_bytes=MOST_BYTES // 10**6)
        return self.read()


@dataclass
class Submission:
    notebooks: list[File] = field(default_factory=list)
    others: list[File] = field(default_factory=list)


def read_submissions(location: Path) -> dict[Student, Submission]:
    files = _files_at(location)
    if not any(file.is_notebook or _moodle_student(file.path) for file in files):
        raise UserError("{folder} holds no notebook (.ipynb).", folder=location)
    from_moodle = any(_moodle_student(file.path) for file in files)
    submissions: dict[Student, Submission] = {}
    for file in files:
        student = _moodle_student(file.path)
        if student is None and (file.is_notebook or not from_moodle):
            student = _student_by_place(file)
        if student is not None:
            submission = submissions.setdefault(student, Submission())
            if file.read is not None:
                (submission.notebooks if file.is_notebook else submission.others).append(file)
    return dict(sorted(submissions.items(), key=lambda entry: _in_alphabetical_order(entry[0])))


def _in_alphabetical_order(student: Student) -> tuple[str, str]:
    return unicodedata.normalize("NFD", student.name).casefold(), student.identifier


def _moodle_student(path: PurePosixPath) -> Student | None:
    for part in path.parts:
        if found := MOODLE_NAME.match(part):
            return Student(found["name"], found["identifier"] or "")
    return None


def _student_by_place(file: File) -> Student | None:
    """Her folder, her archive or her notebook bears her name. Any other loose file is the teacher's."""
    first = PurePosixPath(file.path.parts[0])
    if first.suffix.lower() in (".zip", ".rar", ".7z", ".ipynb"):
        return Student(first.stem)
    is_in_a_folder = len(file.path.parts) > 1 or file.read is None
    return Student(first.name) if is_in_a_folder else None


def _files_at(location: Path) -> list[File]:
    if location.is_dir():
        found = _in_folder(location)
    elif zipfile.is_zipfile(location):
        found = _in_archive(location, PurePosixPath(), wrapper=location.stem)
    else:
        raise UserError(
            "{folder} is neither a folder nor a whole .zip archive. Put the students' notebooks in one, and name it.",
            folder=location,
        )
    files = []
    for file in _with_inner_files(found, DEEPEST_ARCHIVE):
        files.append(file)
        if len(files) > MOST_FILES:
            raise UserError(
                "{folder} holds over {most:,} files. Name only what the students handed in.",
                folder=location,
                most=MOST_FILES,
            )
    return files


def _tidy(name: str) -> PurePosixPath:
    """A Mac writes é as two characters, and Windows may part folders with a backslash."""
    return PurePosixPath(unicodedata.normalize("NFC", name).replace("\\", "/").lstrip("/"))


def _in_folder(folder: Path) -> Iterator[File]:
    for path in sorted(folder.rglob("*")):
        name = _tidy(path.relative_to(folder).as_posix())
        yield File(name, path.stat().st_size, path.read_bytes) if path.is_file() else File(name)


def _in_archive(source: Path | IO[bytes], place: PurePosixPath, wrapper: str = "") -> Iterator[File]:
    """Compressing a folder wraps its content in a folder of the archive's own name, which is taken off."""
    try:
        archive = zipfile.ZipFile(source, metadata_encoding="utf-8")  # a Mac does not declare it
    except UnicodeDecodeError:
        archive = zipfile.ZipFile(source)
    for entry in sorted(archive.infolist(), key=lambda entry: entry.filename):
        name = _tidy(entry.filename)
        if wrapper and name.is_relative_to(_tidy(wrapper)) and not MOODLE_NAME.match(wrapper):
            name = name.relative_to(_tidy(wrapper))
        yield File(place / name, entry.file_size, None if entry.is_dir() else partial(archive.read, entry))


def _with_inner_files(files: Iterator[File], depth: int) -> Iterator[File]:
    """Hidden files and folders hold no work: Jupyter's checkpoints are there, and a Mac's notes."""
    for file in files:
        if not file.path.parts or any(part.startswith((".", "__MACOSX")) for part in file.path.parts):
            continue
        if file.read is not None and file.path.suffix.lower() == ".zip" and depth:
            try:
                inner = list(_in_archive(io.BytesIO(file.content()), file.path))
            except Exception as error:  # it may be cut short, locked or too large
                file.trouble = first_line(error)
            else:
                yield from _with_inner_files(iter(inner), depth - 1)
        yield file
