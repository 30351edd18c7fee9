"""Which files of a model's folder are published."""

import json
import re
from pathlib import Path

from transformers.dynamic_module_utils import get_relative_import_files

from .. import models
from ..inference.language_model import LanguageModel
from ..models.parts import TABLES, part_file
from ..models.tokenizer import CourseTokenizer
from ..storage.ownership import MODEL_CODE

Files = dict[str, Path | bytes]  # by its name in the repository: a file to copy, or what to write

# A list of what goes, not of what stays: the folder may also hold checkpoints, and the user's own files.
PUBLISHED = re.compile(
    r"(config|generation_config|tokenizer|tokenizer_config)\.json|model(-\d+-of-\d+)?\.safetensors(\.index\.json)?"
    r"|chat_template\.jinja|README\.md|loss\.png"
)


def is_model_file(name: str) -> bool:
    """Whether this release, or an earlier one, publishes a file of this name."""
    code = {file.name for file in MODEL_CODE.glob("[!_]*.py")}
    code |= {part_file(kind) for kind in TABLES}
    return bool(PUBLISHED.fullmatch(name)) or name in code


def model_files(folder: Path, loaded: LanguageModel) -> Files:
    """All that it takes to load the model elsewhere. `loaded` is the model in `folder`.

    Our code comes from this package, not from the folder. So a model that an older release saved gets today's code,
    which runs on more versions of transformers. The folder itself is left as it is.
    """
    files: Files = {file.name: file for file in sorted(folder.iterdir()) if PUBLISHED.fullmatch(file.name)}
    for piece in (loaded.model.config, loaded.model, loaded.tokenizer):
        files |= _code_of(type(piece), folder)
    if loaded.is_ours:
        files |= {name: folder / name for name in loaded.model.config.part_files().values()}
        config = json.loads((folder / "config.json").read_bytes())
        config["auto_map"] = loaded.model.config.auto_map
        files["config.json"] = json.dumps(config, indent=2).encode()
    return files


def _code_of(cls: type, folder: Path) -> Files:
    """The file that defines a class, and those that it imports from beside it. A stock class needs none."""
    if cls.__module__.startswith("transformers."):
        return {}
    if cls.__name__ == CourseTokenizer.__name__:  # under trust_remote_code, transformers takes the folder's own copy
        cls = CourseTokenizer
    is_our_class = cls.__module__.startswith(f"{models.__name__}.")
    module = cls.__module__.rpartition(".")[2]
    source = (MODEL_CODE if is_our_class else folder) / f"{module}.py"
    if not source.is_file():  # a class that was defined in a notebook is saved without its code
        return {}
    paths = [source, *map(Path, get_relative_import_files(source))]
    return {path.name: path for path in paths}
