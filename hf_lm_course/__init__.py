"""Train, compare, explain and publish the classic kinds of language model, as Hugging Face models.

Importing this package registers its models with the Auto classes. It is quick, because that happens only
once transformers is imported, and each function below is loaded on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import wrapt

from .errors import UserError

if TYPE_CHECKING:
    from .evaluation.likelihood import evaluate
    from .inference.decoding import generate
    from .inference.loading import LanguageModel, load
    from .training.pretrain import train

__version__ = "0.1.0"
_HOMES = {
    "LanguageModel": "inference.loading",
    "evaluate": "evaluation.likelihood",
    "generate": "inference.decoding",
    "load": "inference.loading",
    "train": "training.pretrain",
}
__all__ = ["LanguageModel", "UserError", "evaluate", "generate", "load", "train"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


wrapt.register_post_import_hook(lambda _: import_module(f"{__name__}.models"), "transformers")
