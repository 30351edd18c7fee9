"""The models that come with the package, such as `model:french`."""

import os
import re
from pathlib import Path

from .errors import UserError
from .files import Location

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
        raise UserError(f"There is no {model}. The package has {', '.join(known)}.")
    return known[os.fspath(model)]
