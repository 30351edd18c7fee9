"""Replacing the files of a folder as one step.

No file system swaps many files at once, and the folder itself cannot be renamed: it may be the current one, or hold the
user's own files. So the new files are first written whole in a hidden folder. A journal then lists the moves, and
they are made: the old files out, the new ones in. After an error the moves are undone. After a kill the journal is
still there, and the next command that opens the folder finishes them.
"""

import os
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..common.errors import UserError
from ..common.json_values import read_json, to_json
from .ownership import MANIFEST, manifest_entry, own_files, read_manifest, stays_inside
from .writing import make_durable, new_scratch_folder, write_text

JOURNAL = ".hf_lm_course.swap"
REPLACED = ".replaced"
LOCK = ".lock"

Move = tuple[Path, Path]


def refuse_users_files(folder: Path, names: Iterable[str], ours: Collection[str]) -> None:
    """Refuse if writing these names would replace a file that is not ours."""
    in_the_way = set()
    for name in names:
        if os.path.lexists(folder / name) and name not in ours:
            in_the_way.add(name)
        for parent in Path(name).parents:
            if (folder / parent).is_file():
                in_the_way.add(parent.as_posix())
    if in_the_way:
        listed = ", ".join(sorted(in_the_way))
        raise UserError(
            "{folder} holds files that hf_lm_course did not write, or that were changed since: {listed}. They are "
            "never replaced, even with --overwrite. Move them away, or choose another --out.",
            folder=folder,
            listed=listed,
        )


def write_manifest(folder: Path, entries: dict[str, str | None]) -> None:
    write_text(folder / MANIFEST, to_json(dict(sorted(entries.items())), indent=2) + "\n")


def declare_files(folder: Path, names: Iterable[str]) -> None:
    """Add to the manifest some files that are about to be written in place, such as a run's log."""
    write_manifest(folder, read_manifest(folder) | dict.fromkeys(names))


@contextmanager
def replacing_files(folder: Path, keep: Collection[str] = ()) -> Iterator[Path]:
    """A scratch folder whose files take the place of ours in `folder`. Those in `keep`, or below them, stay."""
    scratch = new_scratch_folder(folder)
    try:
        yield scratch
        for name in _files_in(scratch):
            make_durable(scratch / name)
        swap_in(folder, scratch, keep)
    finally:
        if not (folder / JOURNAL).exists():  # moves that could be neither made nor undone still need their files
            shutil.rmtree(scratch, ignore_errors=True)


def swap_in(folder: Path, source: Path, keep: Collection[str] = ()) -> None:
    """Move the files of `source`, a hidden folder within `folder`, into the place of ours."""

    def is_kept(name: str) -> bool:
        return name in keep or name.partition("/")[0] in keep

    new_names = {*_files_in(source), MANIFEST}
    subfolders = [manifest.parent.name for manifest in source.glob(f"[!.]*/{MANIFEST}")]  # each answers for itself
    ours = own_files(folder, subfolders)
    refuse_users_files(folder, new_names, ours)

    entries = {name: manifest_entry(folder, name) for name in ours if name in keep}
    for name in new_names - {MANIFEST}:
        if name.partition("/")[0] not in subfolders:
            entries[name] = manifest_entry(source, name)
    write_manifest(source, entries)

    # config.json leaves first and arrives last, so that no tool can load one model's weights with another's tokenizer.
    old = sorted((name for name in ours if not is_kept(name)), key=_config_last, reverse=True)
    new = sorted(new_names, key=_config_last)
    done: list[Move] = []
    try:
        write_text(folder / JOURNAL, to_json({"source": source.name, "old": old, "new": new}))
        for move in _moves_left(folder, source, old, new):
            done.append(move)
            _move(*move)
    except BaseException:  # Ctrl-C too; and Windows does not move a file that another program has open
        for origin, destination in reversed(done):
            if not origin.exists():
                _move(destination, origin)
        (folder / JOURNAL).unlink(missing_ok=True)
        raise
    _clear_up(folder, source, old)


def finish_swap(folder: Path) -> None:
    """Make the moves that a kill left unmade, if there are any. The caller holds the folder's lock."""
    if not (folder / JOURNAL).exists():
        return
    journal = read_json(folder / JOURNAL)
    source_name = journal.get("source")
    old = journal.get("old", [])
    new = journal.get("new", [])
    if not all(map(stays_inside, [source_name, *old, *new])):
        raise UserError("{journal} is damaged. Delete it.", journal=folder / JOURNAL)
    source = folder / str(source_name)
    moves = _moves_left(folder, source, old, new)
    touched = [source, *(path for move in moves for path in move)]
    if not source.name.startswith(".") or not all(path.resolve().is_relative_to(folder.resolve()) for path in touched):
        raise UserError(
            "{journal} names files that are not part of {folder}. Delete it.", journal=folder / JOURNAL, folder=folder
        )
    for origin, destination in moves:
        if os.path.lexists(destination):
            refuse_users_files(destination.parent, [destination.name], ours=())
        _move(origin, destination)
    _clear_up(folder, source, old)


def _config_last(name: str) -> tuple[bool, bool, str]:
    """The folder's own comes after those of the models within it."""
    return Path(name).name == "config.json", name == "config.json", name


def _files_in(folder: Path) -> list[str]:
    """All but the hidden files, such as locks and scratch folders. Manifests are the exception."""
    names = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return [
        name.as_posix() for name in names if all(part == MANIFEST or not part.startswith(".") for part in name.parts)
    ]


def _moves_left(folder: Path, source: Path, old: list[str], new: list[str]) -> list[Move]:
    """The old files are moved aside, not deleted: that can be undone, and Windows allows it for a mapped file."""
    moves = []
    for name in old:
        aside = source / REPLACED / name
        if (folder / name).exists() and not aside.exists():
            moves.append((folder / name, aside))
    for name in new:
        if (source / name).exists():
            moves.append((source / name, folder / name))
    return moves


def _move(origin: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    origin.replace(destination)


def _clear_up(folder: Path, source: Path, old: list[str]) -> None:
    """Drop the folders that the old files have left empty, the journal, and then the old files."""
    parents = {parent for name in old for parent in Path(name).parents[:-1]}
    for parent in sorted(parents, reverse=True):
        with suppress(OSError):
            if os.listdir(folder / parent) == [LOCK]:
                (folder / parent / LOCK).unlink()
            (folder / parent).rmdir()
    (folder / JOURNAL).unlink()
    shutil.rmtree(source, ignore_errors=True)
