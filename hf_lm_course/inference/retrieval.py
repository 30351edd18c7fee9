"""Finding the passages that answer a query: by the words that they share with it, or by their vectors."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from rank_bm25 import BM25Plus
from torch import Tensor

from ..common.arrays import Scores
from ..corpus.documents import cut
from .embedding import sentence_encoder_of, text_vectors
from .language_model import LanguageModel

LONGEST_PASSAGE = 3000  # characters. A longer document is cut
PIECE = 1000
STEM = 6  # letters: a crude stem, which serves many languages
FEWEST_TO_WHITEN = 10


@dataclass
class Passage:
    text: str
    score: float
    document: int  # its number in the corpus, from 1


def stems_of(text: str) -> list[str]:
    """In lower case, with no accents and no mark of the plural. Chinese and Japanese go by characters."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    words = re.findall(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+", plain)
    return [word if word.isdigit() else re.sub("(?<=...)[sx]$", "", word)[:STEM] for word in words]


class WordMatcher:
    """BM25 (Robertson and Zaragoza 2009). This variant gives no word a negative weight, even in a small corpus."""

    def __init__(self, passages: Sequence[str]) -> None:
        self.bm25 = BM25Plus([stems_of(passage) or [""] for passage in passages], delta=0)

    def scores(self, query: str) -> Scores:
        """A passage that shares no word with the query is no answer."""
        scores = self.bm25.get_scores(stems_of(query))
        return np.where(scores > 0, scores, -np.inf)


def whitening(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """A centre and a matrix, such that (vectors - centre) @ matrix varies about as much in every direction.

    A model that was not trained for search gives all texts a common part, and a few directions that drown the others.
    Su et al. 2021. Adding the mean variance keeps the faintest directions, which are noise, from growing too much.
    """
    variances, directions = torch.linalg.eigh(vectors.T.cov())
    return vectors.mean(0), directions / (variances.clamp(min=0) + variances.mean() + 1e-12).sqrt()


class VectorMatcher:
    """The cosine of two texts' vectors."""

    def __init__(self, passages: Sequence[str], loaded: LanguageModel, batch_size: int) -> None:
        self.loaded = loaded
        vectors = text_vectors(loaded, passages, batch_size)
        if len(passages) >= FEWEST_TO_WHITEN and sentence_encoder_of(loaded) is None:
            self.centre, self.matrix = whitening(vectors)
        else:
            self.centre, self.matrix = torch.zeros(vectors.shape[1]), torch.eye(vectors.shape[1])
        self.directions = self.directions_of(vectors)

    def directions_of(self, vectors: Tensor) -> Tensor:
        return F.normalize((vectors - self.centre) @ self.matrix)

    def scores(self, query: str) -> Scores:
        [direction] = self.directions_of(text_vectors(self.loaded, [query]))
        return (self.directions @ direction).numpy()


class Index:
    def __init__(self, documents: Iterable[str], loaded: LanguageModel | None = None, batch_size: int = 32) -> None:
        self.passages = []
        self.documents = []
        for number, document in enumerate(documents, 1):
            pieces = [document] if len(document) <= LONGEST_PASSAGE else [each.strip() for each in cut(document, PIECE)]
            self.passages += pieces
            self.documents += [number] * len(pieces)
        self.matcher = (
            WordMatcher(self.passages) if loaded is None else VectorMatcher(self.passages, loaded, batch_size)
        )

    def best(self, query: str, top: int) -> list[Passage]:
        scores = self.matcher.scores(query)
        rows = [row for row in np.argsort(-scores, kind="stable")[:top] if np.isfinite(scores[row])]
        return [Passage(self.passages[row], float(scores[row]), self.documents[row]) for row in rows]
