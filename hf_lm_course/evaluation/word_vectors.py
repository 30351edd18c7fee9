"""The two usual benchmarks of word vectors, scored as Gensim scores them: case is ignored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..common.arrays import Scores
from ..common.errors import UserError
from ..common.json_values import Json
from ..common.locations import Location
from ..common.results import Result
from ..inference.language_model import ModelSource
from ..inference.vectors import WordVectors, word_vectors
from ..options import Count, coerce
from ..reading.text import read_lines
from ..tokenization.words import key
from .rating_files import rating_columns, read_ratings

QUESTIONS_AT_ONCE = 256


@dataclass
class AnalogyScore(Result):
    accuracy: float | None  # among the questions that could be asked
    asked: int
    coverage: float  # the share of the questions whose four words are known
    sections: dict[str, float]

    def records(self) -> list[Json]:
        return [{"section": name, "accuracy": accuracy} for name, accuracy in self.sections.items()]


@dataclass
class SimilarityScore(Result):
    spearman: float | None
    pairs: int
    coverage: float


def _caseless_rows(words: Sequence[str]) -> dict[str, int]:
    """Each word's row. A word stands for its most frequent spelling, which comes first."""
    rows: dict[str, int] = {}
    for row, word in enumerate(words):
        rows.setdefault(key(word), row)
    return rows


def _read_analogies(path: Path, encoding: str | None) -> Iterator[tuple[str, list[str]]]:
    """Each question's section, and its four words."""
    section = "all"
    for number, line in enumerate(read_lines(path, encoding), 1):
        words = key(line).split()
        if line.lstrip().startswith(":"):
            section = line.strip(": \t\n")
        elif len(words) == 4:
            yield section, words
        elif words:
            raise UserError(
                "{path}, line {number}: an analogy has four words, not {count}.",
                path=path,
                number=number,
                count=len(words),
            )


def _right_answers(questions: Tensor, unit: Tensor, main_row: Tensor) -> int:
    """How often d is the word nearest b - a + c, those three aside.

    questions: (questions, 4), rows. unit: (words, width), of length 1. main_row: (words,), the row standing for each.
    """
    a, b, c, d = questions.T
    cosines = (unit[b] - unit[a] + unit[c]) @ unit.T  # (questions, words)
    in_question = (main_row == a[:, None]) | (main_row == b[:, None]) | (main_row == c[:, None])
    guesses = cosines.masked_fill(in_question, -torch.inf).argmax(dim=1)
    return int((main_row[guesses] == d).sum())


def analogies(
    model: ModelSource | WordVectors, file: Location, *, top: int = 30_000, encoding: str | None = None
) -> AnalogyScore:
    """Lines `a b c d` ask for the word nearest b - a + c among the `top` most frequent; `: name` starts a section."""
    top = coerce("top", top, Count)
    questions = list(_read_analogies(Path(file), encoding))
    if not questions:
        raise UserError("{file} is empty: it holds no analogies.", file=file)

    vectors = word_vectors(model)
    rows = _caseless_rows(vectors.words[:top])
    main_row = torch.tensor([rows[key(word)] for word in vectors.words[:top]])
    answerable = defaultdict(list)
    for section, words in questions:
        if all(word in rows for word in words):
            answerable[section].append([rows[word] for word in words])

    right = {}
    for section, section_questions in answerable.items():
        batches = torch.tensor(section_questions).split(QUESTIONS_AT_ONCE)
        right[section] = sum(_right_answers(batch, vectors.unit[:top], main_row) for batch in batches)
    count = sum(map(len, answerable.values()))
    return AnalogyScore(
        accuracy=sum(right.values()) / count if count else None,
        asked=count,
        coverage=count / len(questions),
        sections={section: right[section] / len(answerable[section]) for section in answerable},
    )


def _ranks(values: Sequence[float]) -> Scores:
    """From 1 for the smallest. Equal values share the mean of their ranks."""
    _, group, counts = np.unique(values, return_inverse=True, return_counts=True)
    last_ranks = counts.cumsum()
    return (last_ranks - (counts - 1) / 2)[group]


def spearman(first: Sequence[float], second: Sequence[float]) -> float | None:
    """Pearson's correlation of the ranks. It has no value where one side never varies."""
    if len(set(first)) < 2 or len(set(second)) < 2:
        return None
    return float(np.corrcoef(_ranks(first), _ranks(second))[0, 1])


def word_ratings(
    model: ModelSource | WordVectors,
    file: Location,
    *,
    encoding: str | None = None,
    word1_column: str | None = None,
    word2_column: str | None = None,
    rating_column: str | None = None,
) -> SimilarityScore:
    """Spearman's correlation of cosines with people's ratings, from a table of two words and a number."""
    rated = read_ratings(Path(file), encoding, rating_columns(word1_column, word2_column, rating_column))
    vectors = word_vectors(model)
    rows = _caseless_rows(vectors.words)
    cosines = []
    ratings = []
    for word1, word2, rating in rated:
        if key(word1) in rows and key(word2) in rows:
            cosines.append(float(vectors.unit[rows[key(word1)]] @ vectors.unit[rows[key(word2)]]))
            ratings.append(rating)
    return SimilarityScore(spearman(cosines, ratings), len(ratings), len(ratings) / len(rated))
