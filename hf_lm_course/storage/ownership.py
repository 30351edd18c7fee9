"""Which files of a folder we wrote, and so may replace.

Each output folder has a manifest, which lists our files with a hash of each. A file that it does not list is the
user's, and so is one that has been edited since. In a folder with no manifest, every file is the user's.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from ..common.json_values import read_json

MANIFEST = ".hf_lm_course.json"
RUN_RECORD = "run.json"
COMPARISON_RECORD = "comparison.json"
PROVENANCE = "provenance.json"
ADAPTER_CONFIG = "adapter_config.json"
CHECKPOINT = "checkpoint/state.safetensors"

# These change while work goes on, so the manifest lists them with no hash.
CHANGING_FILES = (RUN_RECORD, COMPARISON_RECORD, "metrics.jsonl", CHECKPOINT)

RUN_FILES = (RUN_RECORD, "metrics.jsonl", CHECKPOINT, "loss.png", "tracked.png")
REPORT_FILES = ("results.json", "results.csv", "results.xlsx", "results.html", "scaling.png")
SPACE_FILES = ("app.py", "requirements.txt", "space.json", "words.txt")
TOKENIZER_FILES = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja")
NETWORK_FILES = ("config.json", "generation_config.json", "model.safetensors")

MODEL_CODE = Path(__file__).parents[1] / "models"


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def holds_only_an_adapter(folder: Path) -> bool:
    return os.path.isfile(folder / ADAPTER_CONFIG) and not any(folder.glob("model*.safetensors"))


def base_of_adapter(folder: Path) -> str | None:
    """The folder or the Hub id that PEFT noted, if this is an adapter."""
    base = read_json(folder / ADAPTER_CONFIG).get("base_model_name_or_path")
    return base if isinstance(base, str) and holds_only_an_adapter(folder) else None


def is_record(value: object) -> bool:
    """Whether this is what our run.json and comparison.json hold. Other tools use those names too."""
    if not isinstance(value, dict):
        return False
    return isinstance(value.get("format_version"), int) and isinstance(value.get("identity"), dict)


def is_output_folder(folder: Path) -> bool:
    """Whether one of our commands wrote this folder."""
    records = (read_json(folder / name) for name in (RUN_RECORD, COMPARISON_RECORD))
    return (folder / MANIFEST).is_file() or any(map(is_record, records))


def stays_inside(name: object) -> bool:
    """A folder may come from anyone, so a name that was read from it must not lead out of it."""
    if not isinstance(name, str):
        return False
    path = PureWindowsPath(name)  # which knows both kinds of slash
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def read_manifest(folder: Path) -> dict[str, str | None]:
    """The hash of each file as we wrote it, by its name within the folder."""
    return {name: digest for name, digest in read_json(folder / MANIFEST).items() if stays_inside(name)}


def manifest_entry(folder: Path, name: str) -> str | None:
    return None if name in CHANGING_FILES else file_hash(folder / name)


def own_files(folder: Path, subfolders: Iterable[str] = ()) -> set[str]:
    """The files that are still as we wrote them. Those of `subfolders` and of a run's inner models count too."""
    names = {name for name, digest in read_manifest(folder).items() if _is_unchanged(folder, name, digest)}
    if (folder / MANIFEST).is_file():
        names.add(MANIFEST)
    inner = set(subfolders)
    if COMPARISON_RECORD in names:
        inner.update(filter(stays_inside, read_json(folder / COMPARISON_RECORD).get("started", [])))
    if RUN_RECORD in names:
        inner.update(filter(stays_inside, read_json(folder / RUN_RECORD).get("kept", [])))
    for subfolder in inner:
        if not (folder / subfolder).is_symlink():
            names |= {f"{subfolder}/{name}" for name in own_files(folder / subfolder)}
    return names


def _is_unchanged(folder: Path, name: str, digest: str | None) -> bool:
    path = folder / name
    if path.is_symlink() or not path.is_file():
        return False
    if name in (RUN_RECORD, COMPARISON_RECORD):  # a damaged one is still ours, and another tool's is not
        try:
            return is_record(json.loads(path.read_text(encoding="utf-8")))
        except ValueError:
            return True
    if digest is None:
        return name in RUN_FILES
    return file_hash(path) == digest
