"""Where a model or a file lies: a path, a Hub id, or a name such as `model:french`."""

import os
import re
from pathlib import Path

from ..language import Message
from .errors import UserError

Location = str | os.PathLike[str]
PREFIX = "model:"
PRETRAINED = Path(__file__).parents[1] / "pretrained"


def is_packaged(location: Location) -> bool:
    return bool(re.fullmatch(rf"{PREFIX}[\w-]*", os.fspath(location))) and not os.path.exists(location)


def model_folder(model: Location) -> Path:
    """The folder of a model that comes with the package, for `from_pretrained`. Any other model is a path already."""
    if not is_packaged(model):
        return Path(model)
    known = {PREFIX + config.parent.name: config.parent for config in sorted(PRETRAINED.glob("*/config.json"))}
    if os.fspath(model) not in known:
        raise UserError("There is no {model}. The package has {known}.", model=model, known=", ".join(known))
    return known[os.fspath(model)]


def refuse_a_missing_folder(name: str) -> None:
    """A name that may be a Hub id passes, as only the Hub can tell."""
    is_a_path = os.path.exists(name) or name.count("/") > 1 or name.startswith((".", "/", "~")) or "\\" in name
    if is_a_path and not os.path.isdir(name):
        hint = Message(" See hf-lm import.") if os.path.isfile(name) else ""
        raise UserError("{name} is not a folder that holds a model.{hint}", name=name, hint=hint)


def model_names(text: str) -> list[str]:
    """Commas part several models, unless the whole text is a folder's name."""
    if os.path.exists(text):
        return [text]
    return [name.strip() for name in text.split(",") if name.strip()]


def public_name(location: Location) -> str:
    """A Hub id as it is, and a local path without its folders, which are nobody else's business."""
    return Path(location).resolve().name if Path(location).exists() else os.fspath(location)
