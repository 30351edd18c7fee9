"""Which files of a folder we wrote, and so may replace.

Each output folder has a manifest, which lists our files with a hash of each. A file that it does not list is the
user's, and so is one that has been edited since. A folder with no manifest, such as release 1 wrote, is judged by what
its files hold.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath

from .files import Json

MANIFEST = ".hf_lm_course.json"
RUN_RECORD = "run.json"
COMPARISON_RECORD = "comparison.json"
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
RELEASE_1_CODE = {
    "attention.py": "46265a88fac67411",
    "base.py": "3cf1b2bf131592e8",
    "causal.py": "b48803fe13037a54",
    "heads.py": "a0a8732e893f90c3",
    "masked.py": "8926e114820a05dc",
    "ngram.py": "c1f3a7df508c0cf1",
    "norms.py": "6ab6cee99b07a4c4",
    "positions.py": "039debec9df4a32d",
    "rnn.py": "25df09649c1bf02e",
    "tokenizer.py": "3d5e9df328437efe",
    "transformer.py": "47bebefd80a34b5e",
    "word2vec.py": "edf3a17d9511a59a",
}
RUN_RECORD_OPENING = '{\n  "format_version": 1,\n  "identity": {'
# How the lines of a model's card, or a Space's, open. Any other line is the user's, and makes the card theirs.
CARD_LINES = (
    *("---", "library_name:", "pipeline_tag:", "tags:", "- hf_lm_course", "# A", "Made with hf_lm_course"),
    *("```", "from transformers", "pipe = ", "print(pipe(", "After `import"),
    *("## Data", "## Training", "## Results", "## Sample", "## Settings", "| | |", "|---|", "| `", "![The loss"),
    *("## Limits", "This model imitates"),
    *("title:", "sdk:", "sdk_version:", "python_version:", "app_file:", "license: apache", "Tokens, probabilities"),
)
CARD_ENDINGS = ("like the one it was measured on.\n", "Made with hf_lm_course.\n")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def read_json(path: Path) -> Json:
    """The object in a JSON file. It is empty if the file is missing, or holds anything else."""
    try:
        value = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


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
    return (folder / MANIFEST).is_file() or bool(_recognised_files(folder))


def stays_inside(name: object) -> bool:
    """A folder may come from anyone, so a name that was read from it must not lead out of it."""
    if not isinstance(name, str):
        return False
    path = PureWindowsPath(name)  # which knows both kinds of slash
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def read_manifest(folder: Path) -> dict[str, str | None]:
    """The hash of each file as we wrote it, by its name within the folder."""
    if not (folder / MANIFEST).is_file():
        return {name: manifest_entry(folder, name) for name in _recognised_files(folder)}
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


def _recognised_files(folder: Path) -> list[str]:
    """Our files in a folder that has no manifest. A name alone proves nothing: anyone may have a README.md."""
    card = _read_text(folder / "README.md")
    config = read_json(folder / "config.json")
    has_card = card.startswith("---") and "Made with hf_lm_course" in card
    has_run = is_record(read_json(folder / RUN_RECORD))
    has_run |= _read_text(folder / RUN_RECORD).startswith(RUN_RECORD_OPENING)  # one that was cut short
    has_model = (has_card or has_run) and "transformers_version" in config
    has_tokenizer = _is_our_code(folder / "tokenizer.py")

    names: list[str] = []
    if has_run:
        names += RUN_FILES
    if has_model:
        names += NETWORK_FILES
    if has_model or (has_tokenizer and not config):
        names += TOKENIZER_FILES
        names += [file.name for file in folder.glob("*.py") if _is_our_code(file)]
    if has_card and is_unedited_card(card):
        names.append("README.md")
    if is_record(read_json(folder / COMPARISON_RECORD)):
        names += [COMPARISON_RECORD, *REPORT_FILES]
    if has_card and "models" in read_json(folder / "space.json"):
        names += _space_files(folder)
    return [name for name in names if (folder / name).is_file()]


def is_unedited_card(card: str) -> bool:
    lines = [line for line in card.splitlines() if line]
    return card.endswith(CARD_ENDINGS) and all(line.startswith(CARD_LINES) for line in lines)


def _space_files(folder: Path) -> list[str]:
    """A Space holds a copy of this package, and of each local model that it shows."""
    copies = list(folder.glob("hf_lm_course/**/*.py*"))
    for model in filter(stays_inside, read_json(folder / "space.json")["models"]):
        copies += (folder / model).glob("*")
    return [*SPACE_FILES, *(file.relative_to(folder).as_posix() for file in copies)]


def _is_our_code(file: Path) -> bool:
    if not file.is_file():
        return False
    digest = file_hash(file)
    current = MODEL_CODE / file.name
    return digest == RELEASE_1_CODE.get(file.name) or (current.is_file() and digest == file_hash(current))


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
