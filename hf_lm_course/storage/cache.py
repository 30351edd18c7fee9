"""The cache of documents, tokenizers and token ids. It holds users' texts, so it is private, and it forgets."""

import functools
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..common.errors import naming_failed_writes
from ..language import Message
from ..options.values import coerce

ENTRY = re.compile(r"(documents|ids|tokenizer)-[0-9a-f]{24}\.\w+")
SCRATCH = re.compile(r"\.partial-\w+")
DEFAULT_LIMIT = "5GB"
LONGEST_UNUSED_SECONDS = 30 * 24 * 3600
PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700
REMEDY = Message("Make room, or set HF_LM_COURSE_CACHE to another folder.")


def cache_folder() -> Path:
    """It is safe to delete. Where the home folder is read-only, a temporary one serves."""
    from huggingface_hub.constants import HF_HOME

    chosen = os.environ.get("HF_LM_COURSE_CACHE")
    folder = Path(chosen or Path(HF_HOME, "hf_lm_course"))
    if not chosen and not os.access(next(filter(os.path.exists, [folder, *folder.parents])), os.W_OK):
        return Path(_temporary_folder().name)
    with failed_cache_writes(folder):
        folder.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
    return folder


@functools.cache
def _temporary_folder() -> tempfile.TemporaryDirectory:
    return tempfile.TemporaryDirectory(prefix="hf_lm_course-", ignore_cleanup_errors=True)


@contextmanager
def failed_cache_writes(folder: Path) -> Iterator[None]:
    with naming_failed_writes(Message("the cache, {folder}", folder=folder), REMEDY):
        yield


def is_cached(*names: str) -> bool:
    """Those that are there count as just used."""
    paths = [cache_folder() / name for name in names]
    for path in paths:
        with suppress(OSError):
            os.utime(path)
    return all(path.exists() for path in paths)


@contextmanager
def entry_lock(name: str) -> Iterator[None]:
    """Of several processes, one makes an entry while the others wait."""
    lock = _lock(cache_folder() / name)
    with failed_cache_writes(cache_folder()):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _lock(path: Path) -> FileLock:
    return FileLock(path.with_name(f".{path.name.lstrip('.')}.lock"), mode=PRIVATE_FILE)


@contextmanager
def new_entries() -> Iterator[Path]:
    """A scratch folder, whose files move into the cache once all are on the disk. Older ones then make room."""
    cache = cache_folder()
    scratch = cache / f".partial-{uuid.uuid4().hex}"
    lock = _lock(scratch)  # which a kill releases, and so tells a leftover from work in progress
    with failed_cache_writes(cache):
        try:
            with lock:
                _remove_leftovers(cache)
                scratch.mkdir(mode=PRIVATE_FOLDER)
                yield scratch
                names = [_move_in(file, cache) for file in sorted(scratch.iterdir())]
        finally:
            _remove(scratch)
    _forget_the_oldest(cache, spared=names)


def _move_in(file: Path, cache: Path) -> str:
    with file.open("rb+") as written:
        os.fsync(written.fileno())
    with suppress(OSError):  # some disks, such as a memory stick's, have no modes
        file.chmod(PRIVATE_FILE)
    # A file of this name holds the same, and may be mapped, which on Windows forbids replacing it.
    if not is_cached(file.name):
        with suppress(FileExistsError):  # another process was quicker
            file.rename(cache / file.name)
    return file.name


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows keeps a file that is in use
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
        Path(_lock(path).lock_file).unlink(missing_ok=True)


def _remove_leftovers(cache: Path) -> None:
    for scratch in cache.glob(".partial-*"):
        if SCRATCH.fullmatch(scratch.name):
            with suppress(Timeout, OSError):
                with _lock(scratch).acquire(timeout=0):
                    pass
                _remove(scratch)


def _forget_the_oldest(cache: Path, spared: list[str]) -> None:
    from pydantic import ByteSize

    room = coerce("HF_LM_COURSE_CACHE_LIMIT", os.environ.get("HF_LM_COURSE_CACHE_LIMIT", DEFAULT_LIMIT), ByteSize)
    entries = {}
    for path in cache.iterdir():
        if ENTRY.fullmatch(path.name):
            with suppress(OSError):  # another process may have removed it
                entries[path] = path.stat()
                if entries[path].st_mode & 0o077:
                    path.chmod(PRIVATE_FILE)
    for path, status in sorted(entries.items(), key=lambda entry: -entry[1].st_mtime):
        room -= status.st_size
        is_stale = time.time() - status.st_mtime > LONGEST_UNUSED_SECONDS
        if (room < 0 or is_stale) and path.name not in spared:
            _remove(path)
