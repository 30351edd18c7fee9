"""Writing a file so that a crash never leaves half of one. Users' outputs also pass the guard of outputs.py."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from ..common.errors import naming_failed_writes
from ..reading.text import COMPRESSIONS


def new_scratch_folder(parent: Path) -> Path:
    """A hidden folder. Being on the same disk, its files move to `parent` whole."""
    parent.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=".partial-", dir=parent))


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    scratch = new_scratch_folder(parent)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def make_durable(file: Path, like: Path | None = None) -> None:
    """Put a scratch file on the disk, with the mode of `like`, or else the one that the user's umask gives.

    safetensors makes its files private, which would hide a model from the rest of a class or a team.
    """
    with file.open("rb+") as written:
        os.fsync(written.fileno())
    probe = file.with_name(".new-file")  # asking for the umask would mean changing it, for every thread
    probe.touch()
    with suppress(OSError):  # some disks, such as a memory stick's, have no modes
        shutil.copymode(like or probe, file)
    probe.unlink()


def _as_the_user_knows_it(path: Path) -> Path:
    """Without the scratch folders that it may lie in for now."""
    return Path(*(part for part in path.parts if not part.startswith(".partial-")))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that takes the place of `path` once it is whole. A link is written through, and a mode is kept."""
    target = Path(os.path.realpath(path))
    with naming_failed_writes(_as_the_user_knows_it(path)), scratch_folder(target.parent) as scratch:
        file = scratch / path.name
        yield file
        make_durable(file, like=target if target.exists() else None)
        file.replace(target)


@contextmanager
def writing(path: Path) -> Iterator[IO[bytes]]:
    """Write a file whole or not at all, compressed if its name asks for it."""
    opener = COMPRESSIONS.get(path.suffix.lower(), open)
    with replacing(path) as scratch, opener(scratch, "wb") as file:
        yield file


def write_text(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())
