"""A training run's files: its description, its metrics and its checkpoint."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from ..common.errors import UserError
from ..common.json_values import Json, to_json
from ..common.locations import Location
from ..machine.launch import is_first_process
from ..models.base import FORMAT_VERSION
from ..options import RunOptions
from ..storage.outputs import discard_unfinished, model_file_names
from ..storage.ownership import CHECKPOINT, RUN_FILES, RUN_RECORD
from ..storage.swap import declare_files
from ..storage.writing import replacing, write_text
from .workspace import Workspace, find_workspace, open_workspace, read_record

Groups = dict[str, dict[str, Tensor]]


class Run:
    """`record` is run.json: what must not change on resuming (`identity`), the budget, and at the end the result.

    `out` is the folder that the user named, and `folder` the one to write in.
    """

    def __init__(self, workspace: Workspace, resume: bool, writes: bool) -> None:
        self.workspace = workspace
        self.out = workspace.out
        self.folder = workspace.folder
        self.writes = writes
        self.checkpoint = self.folder / CHECKPOINT
        self.metrics = self.folder / "metrics.jsonl"
        self.record: Json = read_record(self.folder) if resume else {}
        self.resuming = bool(self.record)

    def expect(self, **identity: object) -> None:
        """Refuse a saved run of another sort at once, before its settings are read as if they were this one's."""
        if self.resuming:
            saved = {key: self.record["identity"].get(key) for key in identity}
            self.workspace.refuse_changes(saved, identity)

    def begin(self, identity: Mapping[str, object], **facts: object) -> None:
        """Call it once all is ready to train, so that a mistake found earlier leaves the folder as it was."""
        if self.resuming:
            self.workspace.refuse_changes(self.record["identity"], identity)
            if "budget" in facts and "result" in self.record and not self.checkpoint.exists():
                raise UserError(
                    "{out} holds a finished model, and no checkpoint to go on from. Choose another --out, or replace "
                    "--resume with --overwrite.",
                    out=self.out,
                )
        elif self.writes:
            discard_unfinished(self.out)
            self.metrics.unlink(missing_ok=True)
        if self.writes:
            declare_files(self.folder, RUN_FILES)
        self.record.pop("result", None)
        self.update(format_version=FORMAT_VERSION, identity=identity, **facts)

    def update(self, **facts: object) -> None:
        self.record |= facts
        if self.writes:
            write_text(self.folder / RUN_RECORD, to_json(self.record, indent=2) + "\n")

    def log(self, entry: Mapping[str, object]) -> None:
        if self.writes:
            with self.metrics.open("a", encoding="utf-8") as file:
                file.write(to_json(entry) + "\n")

    def rewind_metrics(self, step: int) -> None:
        """Forget what was logged after the checkpoint from which the run goes on."""
        if self.writes:
            kept = [entry for entry in read_metrics(self.folder) if entry["step"] <= step]
            write_text(self.metrics, "".join(to_json(entry) + "\n" for entry in kept))

    def save_checkpoint(self, groups: Groups, progress: Mapping[str, object]) -> None:
        """One file, swapped in whole: a kill or a full disk leaves the previous one."""
        if not self.writes:
            return
        tensors = {}
        for group, named in groups.items():
            for name, tensor in named.items():
                tensors[f"{group}:{name}"] = tensor.contiguous()
        try:
            with replacing(self.checkpoint) as scratch:
                save_file(tensors, scratch, {"progress": json.dumps(progress)})
        except (OSError, SafetensorError) as error:
            raise UserError(
                "Cannot write {checkpoint}: {error}. Any earlier checkpoint is intact: make room, then add --resume.",
                checkpoint=self.checkpoint,
                error=error,
            ) from None

    def load_checkpoint(self) -> tuple[Groups, Json] | None:
        if not (self.resuming and self.checkpoint.exists()):
            return None
        groups: Groups = {"weights": {}, "extra": {}, "best": {}}
        try:
            with safe_open(self.checkpoint, "pt") as file:
                for key in file.keys():  # noqa: SIM118 (it is no dictionary)
                    group, _, name = key.partition(":")
                    groups[group][name] = file.get_tensor(key).clone()  # a copy, so that the file is not kept mapped
                return groups, json.loads(file.metadata()["progress"])
        except (SafetensorError, KeyError) as error:
            raise UserError(
                "{checkpoint} is cut short or damaged ({error}). Start again with --overwrite.",
                checkpoint=self.checkpoint,
                error=error,
            ) from None


@contextmanager
def open_run(out: Location, options: RunOptions, inputs: Iterable[object] = ()) -> Iterator[Run]:
    """The run's files are in `out` once the block has ended. Of several processes, the first alone writes."""
    if not is_first_process():
        yield Run(find_workspace(Path(out), options.resume, RUN_RECORD), options.resume, writes=False)
        return
    names = [*RUN_FILES, *model_file_names()]
    with open_workspace(Path(out), options, RUN_RECORD, inputs, names) as workspace:
        yield Run(workspace, options.resume, writes=True)


def read_metrics(folder: Path) -> list[Json]:
    """A last line that a kill cut short is left out."""
    path = folder / "metrics.jsonl"
    if not path.exists():
        return []
    try:
        whole_lines = path.read_text(encoding="utf-8").split("\n")[:-1]
        return [json.loads(line) for line in whole_lines]
    except ValueError:
        raise UserError("{path} is damaged. Delete it: only the loss curve depends on it.", path=path) from None
