"""Arrays that wait on the disk until they are needed, so that memory holds only those in use."""

import math
import tempfile
import threading
import weakref
from dataclasses import dataclass

import numpy as np

from .cache import cache_folder, failed_cache_writes


class Spill:
    """A nameless file in the cache. It goes with the last of its arrays, or with the process, however that ends."""

    def __init__(self) -> None:
        self.folder = cache_folder()
        with failed_cache_writes(self.folder):
            self.file = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115 (the next line closes it)
        weakref.finalize(self, self.file.close)
        self.lock = threading.Lock()
        self.size = 0

    def put(self, array: np.ndarray) -> "Spilled":
        with self.lock, failed_cache_writes(self.folder):
            offset = self.size
            self.file.seek(offset)
            self.size += self.file.write(np.ascontiguousarray(array))  # type: ignore[arg-type]
            self.file.flush()
        return Spilled(self, offset, array.shape, array.dtype)

    def read_into(self, array: np.ndarray, offset: int) -> None:
        with self.lock:
            self.file.seek(offset)
            self.file.readinto(array)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Spilled:
    spill: Spill
    offset: int  # in bytes
    shape: tuple[int, ...]
    dtype: np.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """array[start:stop]"""
        row_shape = self.shape[1:]
        row_count = (len(self) if stop is None else stop) - start
        rows = np.empty((row_count, *row_shape), self.dtype)
        self.spill.read_into(rows, self.offset + start * math.prod(row_shape) * self.dtype.itemsize)
        return rows
