"""The text on which a visitor trains: what she pasted or uploaded, read as her choices say."""

import os
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ..common.errors import UserError
from ..common.notes import collecting_notes
from ..corpus.readers import DocumentReader
from ..language import number, say
from ..options import CorpusOptions
from ..reading.other_formats import refuse_by_extension
from ..reading.text import ARCHIVES, COMPRESSIONS
from ..tables import Table
from . import limits

TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
AUTOMATIC = "auto"
ROW = "row"  # one document is what the text shows, a "line", a "paragraph", or this


@dataclass
class Upload:
    name: str
    content: bytes  # up to one byte past the limit, which is enough to refuse it

    @classmethod
    def of(cls, path: Path) -> "Upload":
        with path.open("rb") as file:
            return cls(path.name, file.read(limits.UPLOAD_BYTES + 1))

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()


@dataclass
class Choices:
    encoding: str = AUTOMATIC
    unit: str = AUTOMATIC
    column: str = ""  # by default, the one with the most text


@dataclass
class TrainingText:
    name: str
    documents: list[str]
    notes: list[str] = field(default_factory=list)

    @property
    def bytes(self) -> int:
        return sum(len(document.encode(errors="replace")) for document in self.documents)


def _in_the_pages_terms(message: str, path: Path, name: str) -> str:
    """The readers speak of a path and of flags, where the page has a file's name and controls."""
    terms = {
        str(path): name,
        f"{path.parent}{os.sep}": "",
        "--encoding": say("“Encoding”"),
        "--column": say("“Column”"),
    }
    for term, replacement in terms.items():
        message = message.replace(term, replacement)
    return message


def _wordiest_column(path: Path, encoding: str | None) -> str:
    characters: Counter[str] = Counter()
    for row in islice(Table(path, lambda names: False, encoding).rows(), 200):
        characters.update({column: len(str(cell)) for column, cell in row.cells.items()})
    return max(characters, key=characters.__getitem__, default="text")


def _documents(path: Path, choices: Choices) -> list[str]:
    options = CorpusOptions(encoding=None if choices.encoding == AUTOMATIC else choices.encoding)
    if path.suffix in TABLE_SUFFIXES:
        options.column = choices.column.strip() or _wordiest_column(path, options.encoding)
    elif choices.unit != AUTOMATIC:
        options.sample_by = "paragraph" if choices.unit == "paragraph" else "line"
    return list(DocumentReader(options).from_file(path))


def _refuse_unfit(upload: Upload) -> None:
    refuse_by_extension(Path(upload.name), upload.suffix)
    if upload.suffix in (*ARCHIVES, *COMPRESSIONS):
        raise UserError("{upload} is compressed. Unpack it.", upload=upload.name)
    if len(upload.content) > limits.UPLOAD_BYTES:
        most = limits.UPLOAD_BYTES // 10**6
        raise UserError("{upload} has over {most} MB. Give a shorter text.", upload=upload.name, most=most)


def read_upload(upload: Upload, choices: Choices) -> TrainingText:
    """Nothing of it stays on the disk."""
    _refuse_unfit(upload)
    suffix = ".csv" if choices.unit == ROW else ".txt"
    if upload.suffix in TABLE_SUFFIXES and choices.unit in (AUTOMATIC, ROW):
        suffix = upload.suffix
    with tempfile.TemporaryDirectory() as folder, collecting_notes() as notes:
        path = Path(folder, f"text{suffix}")
        path.write_bytes(upload.content)
        try:
            documents = _documents(path, choices)
        except UserError as error:
            raise UserError(_in_the_pages_terms(str(error), path, upload.name)) from None

    text = TrainingText(upload.name, documents, [_in_the_pages_terms(note, path, upload.name) for note in notes])
    if text.bytes < limits.LEAST_TRAINING_BYTES:
        size = number(text.bytes)
        least = number(limits.LEAST_TRAINING_BYTES)
        raise UserError(
            "{upload} has {size} bytes of text, and a race takes {least} or more.",
            upload=upload.name,
            size=size,
            least=least,
        )
    return text
