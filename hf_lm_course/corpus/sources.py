"""Where documents come from: text files, tables, folders, Hub datasets, built-in samples and Python objects."""

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

from ..common.errors import UserError, did_you_mean, first_line
from ..common.locations import Location
from ..common.notes import inform, warn
from ..language import Message
from ..options import CorpusOptions
from ..reading.text import extension
from ..tables import TABLES, WORKBOOKS, MissingColumn, Row, checked_text, is_dataset, is_table, refuse_splits, rows_of
from ..tables.records import is_an_array
from .converting import PANDOC_FORMATS
from .documents import Corpus, first_bytes
from .folders import files_in
from .named import is_named, local_path, look_up
from .readers import DocumentReader
from .samples import SAMPLE_CONTENTS, SAMPLES
from .sums import WRITINGS, names_sums

# The last is for a `datasets.Dataset`, which is an iterable of rows.
Source: TypeAlias = Location | Iterable[Location] | Corpus | Iterable[dict[str, object]]
TEXTS_AND_TABLES = (".txt", ".text", ".md", *TABLES)
READ_IN_FOLDERS = (*TEXTS_AND_TABLES, *PANDOC_FORMATS)
HUB_DATASET = re.compile(r"(?P<path>\w[\w.-]*/[\w.-]+)(:(?P<name>[\w.-]+))?(@(?P<split>\w+))?")
LONGEST_FILE_NAME = 255
TEXT_HINT = Message("A string names a file, a folder or a dataset. From Python, pass a text itself in a list: [text].")


def read_corpus(source: Source | Iterable[object], options: CorpusOptions | None = None) -> Corpus:
    """A string is a location. So are the items of a list, if they look like it; otherwise they are the documents."""
    reader = DocumentReader(options or CorpusOptions())
    if isinstance(source, Corpus):
        return source
    if isinstance(source, str | os.PathLike):
        return _read_locations([source], reader)
    if is_dataset(source):
        return _store(
            reader.from_rows(rows_of(source, Message("the dataset")), Message("the dataset")), "a dataset", reader
        )
    refuse_splits(source)
    if is_table(source):
        raise UserError(
            "A {kind} is no corpus. Pass its column of texts, such as table['text'].", kind=type(source).__name__
        )
    if not isinstance(source, Iterable):
        raise UserError(
            "A corpus is a path, a list of paths or of texts, or a dataset, not a {kind}.", kind=type(source).__name__
        )
    if isinstance(source, io.TextIOBase):
        source = (line.removesuffix("\n") for line in source)

    rest: Iterator[object] = iter(source)
    head = list(islice(rest, 1))
    items = chain(head, rest)
    starts_with_a_path = bool(head) and isinstance(head[0], os.PathLike)
    if starts_with_a_path or (isinstance(source, list | tuple) and _are_locations(source)):
        return _read_locations(list(items), reader)
    if head and _is_file_name(head[0]) and os.path.isfile(str(head[0])):
        warn("{head} is taken as a text. To read the files instead, pass a list of pathlib.Path.", head=head[0])
    return _store(_texts(items), "a list of texts", reader)


def _store(documents: Iterable[str], name: str, reader: DocumentReader) -> Corpus:
    files: dict[Path, int] = {}

    def noting_their_files() -> Iterator[str]:
        for index, document in enumerate(documents):
            if reader.file:
                files.setdefault(reader.file, index)
            yield document

    most = reader.options.max_bytes
    corpus = Corpus.store(noting_their_files() if most is None else first_bytes(noting_their_files(), most), name)
    corpus.files = {str(file): index for file, index in files.items()}
    return corpus


def _texts(items: Iterable[object]) -> Iterator[str]:
    for number, item in enumerate(items, 1):
        text = checked_text(item, number)
        if text.strip():
            yield text


def _could_be_a_path(text: str) -> bool:
    if not text or "\n" in text or "\0" in text:
        return False
    return all(len(part) <= LONGEST_FILE_NAME for part in re.split(r"[/\\]", text))


def _is_file_name(item: object) -> bool:
    return isinstance(item, str) and _could_be_a_path(item) and extension(Path(item)) in READ_IN_FOLDERS


def _is_location(item: object) -> bool:
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    if item in SAMPLES or names_sums(item) or is_named(item) or os.path.exists(item):
        return True
    # A misspelt file must not become a document, nor a sentence that ends in `notes.txt` a missing file.
    return _is_file_name(item) and len(Path(item).name.split()) <= 5


def _are_locations(items: Sequence[object]) -> bool:
    if items and all(map(_is_location, items)):
        return True
    # Beside real files, an item that is none is a misspelt location or a Hub dataset.
    sample = items[:100]
    files = [item for item in sample if _is_file_name(item) and os.path.isfile(str(item))]
    return bool(files) and 2 * len(files) >= len(sample)


def _as_path(location: object) -> Path:
    if not isinstance(location, str | os.PathLike):
        raise UserError("A list of files holds paths, not a {kind}.", kind=type(location).__name__)
    text = os.fspath(location)
    if not (os.path.exists(text) or _could_be_a_path(text)):
        shown = text if len(text) <= 40 else text[:40] + "…"
        raise UserError("{shown!r} does not exist. {hint}", shown=shown, hint=TEXT_HINT)
    return Path(text)


def _read_locations(locations: Sequence[object], reader: DocumentReader) -> Corpus:
    paths = [_as_path(location) for location in locations]
    kinds = TEXTS_AND_TABLES if reader.options.sample_by else READ_IN_FOLDERS  # that flag is about plain text
    files = {path: _files_at(path, kinds) for path in paths}  # first, so that a misspelt name is found at once
    names = [str(path) if _hub_dataset(path) or is_named(path) else path.resolve().name for path in paths[:5]]
    if len(paths) > 5:
        names.append("...")
    # A file's name need not be UTF-8, and this one goes into model cards.
    name = ", ".join(names).encode(errors="replace").decode()

    documents = chain.from_iterable(_not_empty(_documents_at(path, files[path], reader), path) for path in paths)
    return _store(documents, name, reader)


def _hub_dataset(path: Path) -> re.Match[str] | None:
    is_local = os.path.exists(path.parent) or extension(path) in READ_IN_FOLDERS
    return None if is_local else HUB_DATASET.fullmatch(path.as_posix())


def _files_at(path: Path, kinds: Sequence[str] = TEXTS_AND_TABLES) -> list[Path]:
    """The local files that a location stands for. A sample and a Hub dataset have none."""
    if str(path) in SAMPLES or _hub_dataset(path):
        return []
    if is_named(path) or names_sums(path):
        return [local_path(path)]
    if os.path.isdir(path):
        return files_in(path, kinds)
    require_present(path)
    return [path]


def require_present(path: Path) -> None:
    """A sample, a named corpus and a Hub dataset need no file."""
    if os.path.exists(path) or str(path) in SAMPLES or _hub_dataset(path) or is_named(path) or names_sums(path):
        return
    neighbours = islice(path.parent.iterdir(), 1000) if os.path.isdir(path.parent) else []
    hint = did_you_mean(str(path), [*map(str, neighbours), *SAMPLES, *WRITINGS])
    if not hint and " " in str(path):
        hint = f" {TEXT_HINT}"
    raise UserError("{path} does not exist.{hint}", path=path, hint=hint)


def _documents_at(path: Path, files: list[Path], reader: DocumentReader) -> Iterator[str]:
    hub_dataset = _hub_dataset(path)
    reader.file = path
    if str(path) in SAMPLES:
        inform(
            "{sample} is {content}, and needs no download. A book of your own can stand in its place.",
            sample=path,
            content=SAMPLE_CONTENTS[str(path)],
        )
        yield from SAMPLES[str(path)]()
    elif hub_dataset:
        yield from reader.from_rows(_hub_rows(hub_dataset, streaming=reader.options.max_bytes is not None), path)
    elif is_named(path):
        yield from reader.from_file(files[0], usual_unit=look_up(str(path))[0].sample_by)
    elif not os.path.isdir(path):
        yield from reader.from_file(files[0])
    else:
        for file in files:
            yield from _documents_in_folder(file, reader)


def _documents_in_folder(file: Path, reader: DocumentReader) -> Iterator[str]:
    documents = reader.from_file(file)
    try:
        if is_an_array(
            file, reader.options.encoding
        ):  # beside texts, it is more often a list of labels or of stop words
            raise UserError("To read a JSON array, name its file.")
        first = next(documents, None)
    except UserError as error:
        # A workbook beside the texts is usually their catalogue, and a .json file some program's settings or record.
        is_catalogue = extension(file) in WORKBOOKS and isinstance(error, MissingColumn)
        is_record = extension(file) == ".json"
        if not (is_catalogue or is_record):
            raise
        warn("Left out {file}, which is not a table of texts. {error}", file=file, error=error.message)
        return
    if first is None:
        warn("Left out {file}, which holds no text.", file=file)
        return
    yield first
    yield from documents


def _hub_rows(dataset: re.Match[str], streaming: bool = False) -> Iterator[Row]:
    """When it is streamed, only the rows that are asked for are downloaded."""
    import datasets

    split = dataset["split"] or "train"
    try:
        yield from rows_of(
            datasets.load_dataset(dataset["path"], dataset["name"], split=split, streaming=streaming), dataset.string
        )
    except Exception as error:  # the Hub, the network and each dataset's reader fail in their own ways
        raise UserError(
            "{name} is no file or folder, nor did it load from the Hub: {reason}",
            name=dataset.string,
            reason=first_line(error),
        ) from None
    finally:
        if streaming:
            _wait_for_arrows_reads()


def _wait_for_arrows_reads() -> None:
    """Arrow reads ahead in threads of its own. One that is still reading when Python exits hangs it or aborts it.

    With a single thread left, a last small read can end only after all the others (apache/arrow#45214).
    """
    import pyarrow.csv

    threads = pyarrow.io_thread_count()
    pyarrow.set_io_thread_count(1)
    pyarrow.csv.read_csv(io.BytesIO(b"text\n"))
    pyarrow.set_io_thread_count(threads)


def _not_empty(documents: Iterator[str], path: Path) -> Iterator[str]:
    first = next(documents, None)
    if first is None:
        raise UserError("{path} is empty: it holds no text.", path=path)
    return chain([first], documents)
