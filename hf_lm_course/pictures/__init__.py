"""The picture of each result, for notebooks and the demo. Importing a file registers its functions."""

from . import applications, decoding, inside, measures, probabilities, sizes, tokens, tracing, training, vectors
from .registry import picture_of

__all__ = [
    "applications",
    "decoding",
    "inside",
    "measures",
    "picture_of",
    "probabilities",
    "sizes",
    "tokens",
    "tracing",
    "training",
    "vectors",
]
