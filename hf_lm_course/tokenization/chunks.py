"""Lists of unequal lengths as flat arrays, and a text's chunks: what stands between its spaces."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from ..common.arrays import Ids, Indices

Item = TypeVar("Item")
MOST_KNOWN_CHUNKS = 500_000


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, none of which is None. Another thread makes the next while the caller works on this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item


def flatten(rows: Sequence[Sequence[int]]) -> tuple[Ids, Indices]:
    """The rows end to end, and the offsets between them: row i is ids[offsets[i] : offsets[i + 1]]."""
    ids = np.fromiter(chain.from_iterable(rows), np.int32)
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    return ids, offsets


class Chunks(NamedTuple):
    occurrences: Ids  # the number of each chunk of the texts
    text_offsets: Indices  # where each text's ones start
    new: list[str]  # the chunks that were met for the first time, in the order of their numbers
    first_new: int  # the number of the first. If it is 0, any earlier numbers no longer hold


class ChunkNumbering:
    """Numbers the distinct chunks of one batch of texts after another, so that slow work is done once for each."""

    def __init__(self) -> None:
        self.start_afresh(most_chunks=0, most_bytes=0)

    def start_afresh(self, most_chunks: int, most_bytes: int) -> None:
        self.slots = np.zeros(1 << (2 * most_chunks).bit_length(), np.int32)
        self.keys = np.empty(most_chunks, np.uint64)
        self.spellings = np.empty(most_bytes, np.uint8)
        self.bounds = np.zeros(most_chunks + 1, np.int64)
        self.known = 0

    def split(self, texts: pa.LargeStringArray) -> Chunks:
        from ..kernels.chunks import find_chunks, number_chunks

        _, offset_buffer, text_buffer = texts.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64)[texts.offset : texts.offset + len(texts) + 1]
        text = np.frombuffer(text_buffer, np.uint8)[offsets[0] : offsets[-1]]
        offsets = offsets - offsets[0]
        text.flags.writeable = False  # as a mapped file's is, so that one compiled kernel serves both

        most_new = len(text) // 2 + len(texts)
        has_bounds = self.known + most_new < len(self.bounds)
        has_bytes = self.bounds[self.known] + len(text) <= len(self.spellings)
        if not (has_bounds and has_bytes):  # forgetting keeps the memory bounded, whatever the corpus
            self.start_afresh(MOST_KNOWN_CHUNKS + most_new, 20 * MOST_KNOWN_CHUNKS + len(text))

        first_new = self.known
        ends, lengths, keys, text_offsets = find_chunks(text, offsets)
        occurrences, self.known = number_chunks(
            text, ends, lengths, keys, self.slots, self.keys, self.spellings, self.bounds, self.known
        )
        new_bounds = pa.py_buffer(self.bounds[first_new : self.known + 1])
        new = pa.LargeStringArray.from_buffers(self.known - first_new, new_bounds, pa.py_buffer(self.spellings))
        return Chunks(occurrences, text_offsets, new.to_pylist(), first_new)


class Rows:
    """A list of lists of ids, to which rows are added and from which many are taken at once."""

    def __init__(self) -> None:
        self.ids, self.offsets = flatten([])

    def replace_from(self, first: int, rows: Sequence[Sequence[int]]) -> None:
        """self[first:] = rows"""
        ids, offsets = flatten(rows)
        start = self.offsets[first]
        self.ids = np.concatenate([self.ids[:start], ids])
        self.offsets = np.concatenate([self.offsets[:first], start + offsets])

    def take(self, indices: Ids) -> tuple[Ids, Indices]:
        """flatten([rows[index] for index in indices]), without a Python loop over the indices."""
        taken = pa.LargeListArray.from_arrays(self.offsets, self.ids).take(indices)
        return taken.flatten().to_numpy(), taken.offsets.to_numpy()
