"""Files and datasets -> documents -> splits."""

from .documents import Corpus
from .sources import Source, read_corpus
from .splits import split_corpus

__all__ = ["Corpus", "Source", "read_corpus", "split_corpus"]
