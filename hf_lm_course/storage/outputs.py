"""The guard that every command writes through.

An output that is, holds or links to an input is refused. Earlier work is replaced only under --overwrite, only if we
wrote it, and only once the new result is whole. Each refusal comes on entry, before any slow work.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ..common.errors import UserError, naming_failed_writes
from ..common.json_values import read_json
from ..common.locations import Location
from ..language import Message
from .overlap import refuse_overlap
from .ownership import MODEL_CODE, NETWORK_FILES, PROVENANCE, TOKENIZER_FILES, is_output_folder, is_record, own_files
from .swap import JOURNAL, LOCK, finish_swap, refuse_users_files, replacing_files
from .writing import replacing, scratch_folder

__all__ = ["claim_folder", "is_output_folder", "model_file_names", "output_file", "output_folder", "recover"]

UNFINISHED = ".hf_lm_course.unfinished"  # within an output folder: the run that is to replace what is there
LEFT_BY_A_KILL = re.compile(r"\.partial-[a-z0-9_]{8}")
# We write none of these, but transformers would load them along with the new model.
STRAY_MODEL_FILES = ("adapter_config.json", "added_tokens.json", "special_tokens_map.json")


def model_file_names(with_code: bool = True) -> list[str]:
    """The names that a saved model may take in its folder."""
    names = [*NETWORK_FILES, *TOKENIZER_FILES, *STRAY_MODEL_FILES, "README.md", PROVENANCE]
    if with_code:
        names += [file.name for file in MODEL_CODE.glob("[!_]*.py")]
    return names


def check_output_file(path: Path, inputs: Iterable[object], overwrite: bool) -> None:
    refuse_overlap(path, inputs)
    if path.is_dir():
        raise UserError("{path} is a folder, and this command writes a file. Give --out a file's name.", path=path)
    if path.exists() and not path.is_file():
        raise UserError("{path} is a device or a pipe. Give --out a file's name.", path=path)
    _refuse_earlier_file(path, overwrite)


@contextmanager
def output_file(path: Location, *, inputs: Iterable[object] = (), overwrite: bool = False) -> Iterator[Path]:
    """A scratch file of the same name, which replaces `path` once the block ends without an error.

    A file that the user names, with --overwrite, may be anyone's. It keeps its mode, and a link to it stays a link.
    """
    path = Path(path)
    check_output_file(path, inputs, overwrite)
    folder = Path(os.path.realpath(path)).parent
    if (folder / LOCK).exists() and is_output_folder(folder):
        with _lock(folder):
            finish_swap(folder)
    with replacing(path) as scratch:
        yield scratch
        _refuse_earlier_file(path, overwrite)  # another command may have written it meanwhile


@contextmanager
def output_folder(
    path: Location, *, inputs: Iterable[object] = (), overwrite: bool = False, names: Collection[str] = ()
) -> Iterator[Path]:
    """A scratch folder, whose files replace ours in `path` once the block ends without an error.

    `names` are the files that will be written. With them, a user's file in the way is found on entry, not at the end.
    """
    folder = Path(path)
    with claim_folder(folder, inputs=inputs):
        refuse_earlier_work(folder, overwrite, names)
        with replacing_files(folder) as scratch:
            yield scratch
        discard_unfinished(folder)


@contextmanager
def claim_folder(folder: Path, *, inputs: Iterable[object] = ()) -> Iterator[None]:
    """Take sole use of an output folder. If it is new and nothing gets written, it is removed again."""
    refuse_overlap(folder, inputs)
    if os.path.lexists(folder) and not folder.is_dir():
        raise UserError("{folder} is a file, and --out takes a folder.", folder=folder)
    is_new = not folder.exists()
    with naming_failed_writes(folder):
        folder.mkdir(parents=True, exist_ok=True)
    locked = False
    try:
        with naming_failed_writes(folder), _lock(folder):
            locked = True
            finish_swap(folder)
            remove_leftovers(folder)
            yield
    finally:
        if locked and not is_output_folder(folder):
            with suppress(OSError):
                (folder / LOCK).unlink(missing_ok=True)
                if is_new:
                    folder.rmdir()


def discard_unfinished(folder: Path) -> None:
    if (folder / UNFINISHED).exists():
        with scratch_folder(folder) as scratch:  # moved first, so that a kill cannot leave half of it
            (folder / UNFINISHED).rename(scratch / UNFINISHED)


def remove_leftovers(folder: Path) -> None:
    for path in [*folder.glob(".partial-*"), *folder.glob("checkpoint/.partial-*")]:
        if LEFT_BY_A_KILL.fullmatch(path.name):
            shutil.rmtree(path, ignore_errors=True)


def advice_to_resume(folder: Path, record_name: str) -> str:
    """If the folder holds work that can be resumed, which a record of this name describes."""
    can_resume = any(is_record(read_json(place / record_name)) for place in (folder / UNFINISHED, folder))
    return Message("Add --resume to continue it. ") if can_resume else ""


def refuse_earlier_work(folder: Path, allowed: bool, names: Collection[str] = (), remedy: str = "") -> None:
    """Refuse a folder that holds anything, unless that is `allowed`; and even then, a user's file among `names`."""
    present = sorted(path.name for path in folder.iterdir() if not path.name.startswith("."))
    if present and not allowed:
        listed = ", ".join(present if len(present) <= 4 else [*present[:4], "..."])
        raise UserError(
            "{folder} already holds earlier work: {listed}. {remedy}Choose another --out, or add --overwrite to "
            "replace the files that hf_lm_course wrote there.",
            folder=folder,
            listed=listed,
            remedy=remedy,
        )
    if present:
        refuse_users_files(folder, names, own_files(folder))


def recover(folder: Location) -> None:
    """Call it before reading a model's folder: if a kill came while its files were being swapped, this ends the job."""
    folder = Path(folder)
    if os.path.exists(folder / JOURNAL):
        with _lock(folder, wait_seconds=5):
            finish_swap(folder)


def _refuse_earlier_file(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise UserError(
            "{path} already holds earlier work. Choose another --out, or add --overwrite to replace it.", path=path
        )


@contextmanager
def _lock(folder: Path, wait_seconds: float = 0) -> Iterator[None]:
    path = folder / LOCK
    if path.is_symlink() or (path.exists() and path.stat().st_size):  # locking would empty it
        refuse_users_files(folder, [LOCK], ours=())
    lock = FileLock(path)
    try:
        lock.acquire(timeout=wait_seconds)
    except Timeout:
        raise UserError(
            "Another run is writing to {folder}. Wait for it, or choose another --out.", folder=folder
        ) from None
    try:
        yield
    finally:
        lock.release()
