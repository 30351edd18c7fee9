"""The files that a folder stands for. Whatever is left out is named, with the reason."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from ..common.errors import UserError, system_reason
from ..common.notes import warn
from ..language import Message, joined
from ..reading.text import extension
from ..storage.outputs import is_output_folder


def files_in(folder: Path, extensions: Collection[str]) -> list[Path]:
    """The files of these kinds in a folder and below it, through links too, in the order of their names."""
    walk = _Walk(folder, extensions)
    files = list(walk.files(folder))
    groups = [Message("{names} ({why})", names=", ".join(names), why=why) for why, names in walk.left_out.items()]
    left_out = joined(groups, "; ")
    if not files:
        others = Message(" It holds only {left_out}.", left_out=left_out) if left_out else ""
        raise UserError(
            "{folder} holds no {extensions} file.{others}",
            folder=folder,
            extensions=", ".join(extensions),
            others=others,
        )
    if left_out:
        warn("Left out of {folder}: {left_out}.", folder=folder, left_out=left_out)
    return files


class _Walk:
    def __init__(self, root: Path, extensions: Collection[str]) -> None:
        self.root = root
        self.extensions = extensions
        self.visited: set[Path] = set()
        self.left_out: dict[str, list[str]] = defaultdict(list)  # reason -> names

    def files(self, folder: Path) -> Iterator[Path]:
        self.visited.add(folder.resolve())
        try:
            paths = sorted(folder.iterdir())
        except OSError as error:
            raise UserError(
                "Cannot read the folder {folder}: {reason}.", folder=folder, reason=system_reason(error.errno)
            ) from None
        for path in paths:
            reason = self._reason_to_leave(path)
            if reason:
                self.left_out[reason].append(path.relative_to(self.root).as_posix())
            elif path.is_dir():
                yield from self.files(path)
            else:
                yield path

    def _reason_to_leave(self, path: Path) -> str | None:
        if path.name.startswith((".", "~$")) or path.name == "__MACOSX":  # Office's locks, and a Mac's notes in a ZIP
            return Message("hidden")
        if not os.path.exists(path):
            return Message("a broken link")
        if path.is_dir():
            return self._reason_to_leave_folder(path)
        if not path.is_file():
            return Message("not a regular file")
        if extension(path) not in self.extensions:
            return Message("of a kind that is not read in folders")
        return None

    def _reason_to_leave_folder(self, path: Path) -> str | None:
        target = path.resolve()
        is_link = target != path.parent.resolve() / path.name
        if is_link and (self.root.resolve().is_relative_to(target) or path.parent.resolve().is_relative_to(target)):
            return Message("a link back to a folder above it")
        if target in self.visited or (is_link and self._is_reached_directly(target)):
            return Message("another name for a folder that is read")
        if is_output_folder(path):
            return Message("written by hf_lm_course")
        return None

    def _is_reached_directly(self, folder: Path) -> bool:
        root = self.root.resolve()
        return folder.is_relative_to(root) and not any(part.startswith(".") for part in folder.relative_to(root).parts)
