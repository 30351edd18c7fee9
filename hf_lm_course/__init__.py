"""Train, compare, explain and publish the classic kinds of language model, as Hugging Face models.

Importing this package registers its models with the Auto classes. It is quick, because that happens only
once transformers is imported, and each public function, listed in `__init__.pyi`, is loaded on first use.
"""

from importlib import import_module

import lazy_loader
import wrapt

__version__ = "0.1.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

wrapt.register_post_import_hook(lambda _: import_module(f"{__name__}.models"), "transformers")
