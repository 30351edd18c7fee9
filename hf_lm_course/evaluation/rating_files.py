"""Files of word pairs with people's ratings of their similarity, such as WordSim-353 and SimLex-999."""

from pathlib import Path
from typing import NamedTuple

from ..common.errors import UserError
from ..common.notes import inform
from ..language import Message
from ..tables import SEPARATORS, ColumnChooser, Line, Role, Row, Table, is_number, read_numbers

COMMENT = "#"
RATING_NAMES = ("score", "similarity", "sim", "relatedness", "human (mean)", "simlex999", "similarité", "note")
HEADER_ADVICE = Message(
    "Start the file with a header: word1, word2, rating. Or name its columns with --word1-column, --word2-column "
    "and --rating-column."
)


class Rating(NamedTuple):
    word1: str
    word2: str
    rating: float


def rating_columns(word1: str | None = None, word2: str | None = None, rating: str | None = None) -> ColumnChooser:
    return ColumnChooser(
        [
            Role("word1", "--word1-column", word1, ("word 1", "w1", "mot1", "mot 1")),
            Role("word2", "--word2-column", word2, ("word 2", "w2", "mot2", "mot 2")),
            Role("rating", "--rating-column", rating, RATING_NAMES),
        ]
    )


def read_ratings(path: Path, encoding: str | None = None, columns: ColumnChooser | None = None) -> list[Rating]:
    rows = _rows(path, encoding, columns or rating_columns())
    if not rows:
        raise UserError("{path} is empty: it holds no pairs of words.", path=path)
    ratings = []
    for row, number in zip(rows, read_numbers(rows, "rating"), strict=True):
        rating = Rating(row.text("word1").strip(), row.text("word2").strip(), number)
        if not (rating.word1 and rating.word2):
            raise UserError("{place}: a word is empty.", place=row.place)
        ratings.append(rating)
    return ratings


def _rows(path: Path, encoding: str | None, columns: ColumnChooser) -> list[Row]:
    table = Table(path, columns.is_header, encoding, separators=f"{SEPARATORS} ")
    lines = [] if table.has_header else table.bare_lines(3, COMMENT)
    first = lines[0].texts() if lines else []
    starts_with_a_rating = len(first) >= 3 and is_number(first[2])
    # `score` and `note` are names of columns, but also words that may be rated.
    if table.has_header or columns.has_flags or (columns.recognises(first) and not starts_with_a_rating):
        rows = (row for row in table.rows() if not str(next(iter(row.cells.values()), "")).startswith(COMMENT))
        return list(columns.assign(rows, path))
    if not lines:
        return []
    if len(first) >= 3 and not starts_with_a_rating:
        raise UserError(
            "{place} is neither two words and a rating, nor a known header. {advice}",
            place=lines[0].place,
            advice=HEADER_ADVICE,
        )
    return _bare_rows(lines, path)


def _bare_rows(lines: list[Line], path: Path) -> list[Row]:
    """With no header, a line is exactly two words and a rating."""
    rows = []
    for line in lines:
        texts = line.texts()
        if len(texts) < 3:
            raise UserError(
                "{place}: expected two words and a rating, and found {cells}.",
                place=line.place,
                cells=line.describe(),
            )
        if any(texts[3:]):
            raise UserError(
                "{place}: expected two words and a rating, and found {cells}. Between commas, a rating such as 9,5 "
                "needs quotes or a decimal point. If there are more columns: {advice}",
                place=line.place,
                cells=line.describe(),
                advice=HEADER_ADVICE,
            )
        rows.append(Row(line.place, dict(zip(("word1", "word2", "rating"), line.cells, strict=False))))
    for role in ("word1", "word2"):
        if all(is_number(row.text(role)) for row in rows):
            raise UserError(
                "{path}: where words were expected, a column holds only numbers. {advice}",
                path=path,
                advice=HEADER_ADVICE,
            )
    inform("Columns of {path}, which has no header: used two words, then their rating; left none.", path=path)
    return rows
