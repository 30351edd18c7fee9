"""Options of the demo."""

from dataclasses import dataclass

from .corpus import CorpusOptions
from .loading import LoadOptions


@dataclass(kw_only=True)
class DemoOptions(LoadOptions, CorpusOptions):
    pretrained: bool = False
    """Add three models from the Hub, 1.2 GB in all: SmolLM2 to chat, T5 to translate, and a multilingual BERT."""
    share: bool = False
    """Also open a public link, which asks for a generated password. A hosted notebook such as Colab always gets one."""
    no_starters: bool = False
    """Leave out model:french and the starter models."""
    no_downloads: bool = False
    """Download no corpus: leave out the starter models that would need one."""
