"""Whether an output is, holds or links to an input.

Files are compared by what the disk knows them as, not by name. That sees through symbolic links, hard links, and
disks on which `Model` and `model` are one folder.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..common.errors import UserError
from ..common.json_values import read_json
from ..common.locations import is_packaged, model_folder
from ..language import Message
from .ownership import base_of_adapter, is_output_folder

FileId = tuple[int, int] | str


def refuse_overlap(output: Path, inputs: Iterable[object]) -> None:
    """`inputs` is what the user gave: paths, lists of them, open files, loaded models. Anything else is passed over."""
    sources = list(dict.fromkeys(local_paths(inputs)))
    for source in sources:  # which grows: an adapter's base is read too, and may be an adapter itself
        sources += [base for base in local_paths([base_of_adapter(source)]) if base not in sources]
    around_output = {_file_id(folder) for folder in _folders_around(output)}
    for source in sources:
        if _file_id(source) in around_output and _holds_model(source):
            raise UserError(
                "{output} is inside {source}, a model that is an input. Choose another --out.",
                output=output,
                source=source,
            )
    if not output.exists():
        return

    output_id = _file_id(output)
    held = {_file_id(path): path for path in _contents(output, follow_links=False)}
    # A corpus is read without the output folders that lie in it.
    passed_over = output_id if is_output_folder(output) or not held else None
    for source in sources:
        if _file_id(source) == output_id:
            raise _refusal(output, Message("is"), source)
        if output_id in map(_file_id, _folders_around(source)):
            raise _refusal(output, Message("holds"), source)
        for folder in _folders_around(source):
            if _file_id(folder) in held:
                raise _refusal(held[_file_id(folder)], Message("links to a folder that holds"), source)
        for path in [source, *_contents(source, follow_links=True, without=passed_over)]:
            if _file_id(path) == output_id:
                raise _refusal(output, Message("is"), path)
            if _file_id(path) in held:
                raise _refusal(held[_file_id(path)], Message("is the same file as"), path)


def _refusal(output: Path, relation: Message, source: Path) -> UserError:
    return UserError(
        "The output {output} {relation} the input {source}, and an input is never written over. Choose another --out.",
        output=output,
        relation=relation,
        source=source,
    )


def local_paths(inputs: Iterable[object]) -> Iterator[Path]:
    """The files and folders that the inputs name. A generator is left alone, since looking would use it up."""
    for item in inputs:
        if isinstance(item, str | os.PathLike):
            if is_packaged(item):
                yield model_folder(item)
            elif os.path.exists(item):
                yield Path(item)
        elif isinstance(item, list | tuple | set | frozenset):
            if not any(map(_is_prose, item)):
                yield from local_paths(item)
        elif hasattr(item, "model") and hasattr(item, "tokenizer"):
            yield from local_paths([item.model, item.tokenizer, getattr(item, "name", None)])
        elif hasattr(item, "name_or_path"):  # a model or a tokenizer remembers where it was loaded from
            yield from local_paths([item.name_or_path])
        elif hasattr(item, "readline"):
            yield from local_paths([getattr(item, "name", None)])


def _is_prose(item: object) -> bool:
    """In a list of documents, one that reads `.` or `/` names no folder."""
    return isinstance(item, str) and " " in item and not os.path.exists(item)


def _file_id(path: Path) -> FileId:
    """Some network disks number no file, and there the real path has to do."""
    if os.path.exists(path):
        status = path.stat()
        if status.st_ino:
            return status.st_dev, status.st_ino
    return os.path.normcase(os.path.realpath(path))


def _folders_around(path: Path) -> list[Path]:
    """Its parents, both as the path is written and where it really leads."""
    return [*Path(os.path.abspath(path)).parents, *Path(os.path.realpath(path)).parents]


def _holds_model(folder: Path) -> bool:
    return "model_type" in read_json(folder / "config.json") or (folder / "tokenizer_config.json").is_file()


def _contents(folder: Path, follow_links: bool, without: FileId | None = None) -> Iterator[Path]:
    """Every file and folder below `folder`. Hidden folders, such as .git, are not entered."""
    entered = {_file_id(folder), without}
    for root, folders, files in os.walk(folder, followlinks=follow_links):
        unseen = []
        for name in folders:
            folder_id = _file_id(Path(root, name))
            if folder_id not in entered and not name.startswith("."):
                entered.add(folder_id)
                unseen.append(name)
        folders[:] = unseen
        for name in [*folders, *files]:
            yield Path(root, name)
