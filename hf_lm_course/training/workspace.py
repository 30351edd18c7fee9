"""Where work that can be resumed goes on, and the record that it keeps there.

A first run works in the output folder itself. A run that is to replace earlier work goes on in a hidden folder within
it, so that Ctrl-C, a kill or a loss that diverges costs nothing: the two change places once the new one has finished.
"""

import json
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import UserError
from ..common.json_values import Json, read_json, to_json
from ..language import Message, joined
from ..models.base import FORMAT_VERSION
from ..options import RunOptions
from ..storage.outputs import (
    UNFINISHED,
    advice_to_resume,
    claim_folder,
    model_file_names,
    refuse_earlier_work,
    remove_leftovers,
)
from ..storage.ownership import COMPARISON_RECORD, MANIFEST, RUN_FILES, RUN_RECORD, is_record, manifest_entry, own_files
from ..storage.swap import finish_swap, swap_in, write_manifest
from ..storage.writing import replacing

NOT_WORTH_KEEPING = {MANIFEST, RUN_RECORD, "metrics.jsonl"}  # all that a run leaves if it fails before a checkpoint
BEFORE_RESUMING = "before-resuming"
MOST_CHANGES_SHOWN = 6


@dataclass
class Workspace:
    out: Path  # the folder that the user named
    folder: Path  # where the work goes on: `out`, or the hidden folder within it

    def refuse_changes(self, before: Mapping[str, object], now: Mapping[str, object]) -> None:
        changes = _changes(before, json.loads(to_json(now)))
        if not changes:
            return
        listed = joined(changes[:MOST_CHANGES_SHOWN], "; ")
        message = Message("Cannot resume {out}: {listed}. Use the same, or another --out.", out=self.out, listed=listed)
        if self.folder != self.out:
            way_back = Message(
                " That run was begun with --overwrite. To go back to the earlier one, delete {folder}.",
                folder=self.folder,
            )
            message = joined([message, way_back], "")
        raise UserError(message)


def _changes(before: Mapping[str, object], now: Mapping[str, object]) -> list[str]:
    """A key that the saved run lacks belongs to a setting newer than it, and is not compared."""
    changes: list[str] = []
    for key, old in before.items():
        new = now.get(key)
        if isinstance(old, dict) and isinstance(new, dict):  # a config, whose fields come and go with the libraries
            shared = {name: value for name, value in old.items() if name in new}
            changes += [Message("in the {key}, {change}", key=key, change=change) for change in _changes(shared, new)]
        elif old != new:
            changes.append(Message("{key} was {old} and is now {new}", key=key, old=old, new=new))
    return changes


def find_workspace(out: Path, resume: bool, record_name: str) -> Workspace:
    """The place of the latest work, which is the one that resumes."""
    if resume and (out / UNFINISHED / record_name).exists():
        return Workspace(out, out / UNFINISHED)
    return Workspace(out, out)


@contextmanager
def open_workspace(
    out: Path, options: RunOptions, record_name: str, inputs: Iterable[object], names: Collection[str]
) -> Iterator[Workspace]:
    """Take sole use of `out`, in which `names` will be written. `record_name` is the file that lets work resume."""
    if options.resume and options.overwrite:
        raise UserError("--resume keeps the earlier work and --overwrite replaces it: choose one.")
    with claim_folder(out, inputs=inputs):
        latest = find_workspace(out, True, record_name)
        can_resume = is_record(read_json(latest.folder / record_name))
        if options.resume:
            read_record(latest.folder, record_name)  # which says so if it is not ours
        if options.resume and can_resume:
            _adopt(latest.folder, record_name, names)
        allowed = options.overwrite or (options.resume and can_resume)
        refuse_earlier_work(out, allowed, names, advice_to_resume(out, record_name))

        if options.resume:
            workspace = latest
            finish_swap(workspace.folder)
            remove_leftovers(workspace.folder)
        elif own_files(out) <= NOT_WORTH_KEEPING:
            workspace = Workspace(out, out)
        else:
            workspace = Workspace(out, out / UNFINISHED)
        yield workspace
        if workspace.folder != out:
            swap_in(out, workspace.folder)


def _adopt(folder: Path, record_name: str, names: Collection[str]) -> None:
    """Give a manifest to a stored run that has none, so that it can resume.

    Nothing tells whether its card or its code was edited, so a copy of them is kept.
    """
    if (folder / MANIFEST).exists():
        return
    for inner in folder.glob(f"*/{RUN_RECORD}") if record_name == COMPARISON_RECORD else ():
        if is_record(read_json(inner)) and not inner.parent.is_symlink():
            _adopt(inner.parent, RUN_RECORD, [*RUN_FILES, *model_file_names()])
    present = [name for name in names if (folder / name).is_file()]
    for name in present:
        if name.endswith((".md", ".py")):
            with replacing(folder / BEFORE_RESUMING / name) as copy:
                shutil.copyfile(folder / name, copy)
    write_manifest(folder, {name: manifest_entry(folder, name) for name in present})


def read_record(folder: Path, name: str = RUN_RECORD) -> Json:
    """What run.json or comparison.json holds; nothing, if there is none."""
    path = folder / name
    if not path.is_file():
        return {}
    try:
        record = json.loads(path.read_text(encoding="utf-8"))
    except ValueError:
        raise UserError("{path} is cut short or damaged. Start again with --overwrite.", path=path) from None
    if not is_record(record):
        raise UserError(
            "{path} was not written by hf_lm_course, so there is nothing to resume. Choose another --out.", path=path
        )
    if record["format_version"] > FORMAT_VERSION:
        raise UserError(
            "{path} is in format {format_version}, newer than this version reads: upgrade hf_lm_course.",
            path=path,
            format_version=record["format_version"],
        )
    for key in ("values", "budget", "runs", "presets"):
        if not isinstance(record.get(key, {}), dict):
            raise UserError(
                "{path} is damaged: its {key} cannot be read. Start again with --overwrite.", path=path, key=key
            )
    return record
