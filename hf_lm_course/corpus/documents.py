"""A corpus: documents in a memory-mapped Arrow file, named by a hash of their content."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from ..common.errors import UserError
from ..storage.cache import cache_folder, new_entries

BATCH_CHARACTERS = 1_000_000
SCHEMA = pa.schema([("text", pa.large_string())])
DOCUMENT_END = b"\xff"  # a byte that UTF-8 never uses, so that the hash knows where each document ends


@dataclass
class Corpus:
    table: pa.Table  # one column, "text"
    name: str  # for messages and model cards, so without folders
    fingerprint: str
    bytes: int
    files: dict[str, int] = field(default_factory=dict)  # the index of the first document of each, if it has any

    @property
    def description(self) -> str:
        """Enough to tell it from any other."""
        return f"{self.bytes} bytes with hash {self.fingerprint[:12]}"

    def __len__(self) -> int:
        return self.table.num_rows

    def __iter__(self) -> Iterator[str]:
        for batch in self.table.to_batches():
            yield from batch["text"].to_pylist()

    @classmethod
    def store(cls, documents: Iterable[str], name: str) -> "Corpus":
        """Read the documents once, and write them to the cache."""
        with new_entries() as scratch:
            fingerprint, size = _write(documents, scratch / "documents", name)
            entry = f"documents-{fingerprint}.arrow"
            (scratch / "documents").rename(scratch / entry)
        table = pa.ipc.open_stream(pa.memory_map(str(cache_folder() / entry))).read_all()
        return cls(table, name, fingerprint, size)

    @classmethod
    def in_memory(cls, documents: list[str], name: str) -> "Corpus":
        """For a small text that must leave nothing in the cache."""
        content = DOCUMENT_END.join(map(str.encode, documents)) + DOCUMENT_END
        table = pa.table([pa.array(documents, pa.large_string())], schema=SCHEMA)
        return cls(table, name, hashlib.sha256(content).hexdigest()[:24], len(content) - len(documents))


def _write(documents: Iterable[str], path: Path, name: str) -> tuple[str, int]:
    """Write an Arrow stream. Returns the documents' fingerprint, and their size in bytes."""
    digest = hashlib.sha256()
    size = 0
    with path.open("wb") as file, pa.ipc.new_stream(file, SCHEMA) as writer:
        for batch in batched(documents):
            try:
                encoded = [document.encode() for document in batch]
            except UnicodeEncodeError:
                raise UserError("{name} holds half of a character (a lone surrogate).", name=name) from None
            digest.update(DOCUMENT_END.join(encoded) + DOCUMENT_END)
            size += sum(map(len, encoded))
            column = pa.array(encoded, pa.large_string())
            writer.write_batch(pa.record_batch([column], schema=SCHEMA))
    if not size:
        raise UserError("{name} is empty: it holds no text.", name=name)
    return digest.hexdigest()[:24], size


def batched(texts: Iterable[str], characters: int = BATCH_CHARACTERS) -> Iterator[list[str]]:
    """Lists of texts, each of about this many characters in all."""
    batch = []
    size = 0
    for text in texts:
        batch.append(text)
        size += len(text) + 1
        if size >= characters:
            yield batch
            batch = []
            size = 0
    if batch:
        yield batch


def first_bytes(documents: Iterable[str], most: int) -> Iterator[str]:
    """Whole documents, as long as they fit. Only a first one that is too long by itself is cut."""
    room = most
    for document in documents:
        encoded = document.encode(errors="surrogatepass")
        if len(encoded) > room:
            if room == most:
                yield encoded[:most].decode(errors="ignore")
            return
        room -= len(encoded)
        yield document


_WORD_END = re.compile(r"(?<=\S)\s|\Z")


def word_end(text: str, start: int, reach: int = 1000) -> int:
    """The first place from `start` on where a word ends, or the end of the reach if none does."""
    return next(_WORD_END.finditer(text, start, start + reach)).start()


def cut(text: str, size: int) -> Iterator[str]:
    """Pieces of about `size` characters that join back into the text, cut where a word ends."""
    start = 0
    while len(text) - start > size:
        end = word_end(text, start + size)
        yield text[start:end]
        start = end
    if start < len(text) or not text:
        yield text[start:]
