"""Files of minimal pairs: tables with a header, lines marked True and False, and two bare columns of sentences."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

from ..common.errors import UserError
from ..common.notes import inform, warn
from ..language import Message
from ..options import PairsOptions
from ..reading.text import stem
from ..tables import ColumnChooser, Line, Role, Row, Table

USUAL_GOOD = ("sentence_good", "good", "correct", "grammatical")
USUAL_BAD = ("sentence_bad", "bad", "incorrect", "ungrammatical")
GOOD_NAMES = ("good", "correct", "grammatical", "acceptable", "correcte", "grammaticale", "bonne")
BAD_NAMES = (
    "bad",
    "incorrect",
    "ungrammatical",
    "unacceptable",
    "wrong",
    "incorrecte",
    "agrammaticale",
    "fautive",
    "mauvaise",
)
# The marks that may open a line: of a good sentence, and of a bad one.
MARKS = [("true", "false"), ("vrai", "faux"), ("1", "0"), ("yes", "no"), ("oui", "non")]
HEADER_ADVICE = Message(
    "Start the file with a header: good, bad. Or name its columns with --good-column and --bad-column."
)

# Words that are commoner in a header than in a sentence.
VERDICT = re.compile(
    r"good|bad|right|wrong|better|worse|true|false|(in)?valid|errors?|bon(ne)?s?|mauvaise?s?|faux|fausses?|fautives?"
    r"|(in)?correcte?(s|d)?|(un|a)?gram(maticale?s?)?|(un|in)?acceptables?|(im)?plausibles?|(dis)?preferred|(well|ill)"
)
COLUMN_NOUN = re.compile(
    r"(sentence|sent|phrase|text|texte|version|variant|variante|condition|column|colonne|item|option|stimulus)s?"
)


class Pair(NamedTuple):
    good: str
    bad: str
    phenomenon: str
    is_pretokenized: bool = False  # as far as we know


def _spellings(adjectives: Iterable[str]) -> tuple[str, ...]:
    forms = ("{}", "sentence_{}", "{}_sentence", "{}_sentences", "phrase_{}", "{}_phrase")
    return tuple(form.format(adjective) for adjective in adjectives for form in forms)


def pair_columns(options: PairsOptions) -> ColumnChooser:
    return ColumnChooser(
        [
            Role("good", "--good-column", options.good_column, _spellings(GOOD_NAMES), usual_names=USUAL_GOOD),
            Role("bad", "--bad-column", options.bad_column, _spellings(BAD_NAMES), usual_names=USUAL_BAD),
            Role("phenomenon", "--phenomenon-column", options.phenomenon_column, ("uid", "phénomène"), required=False),
        ]
    )


def read_pairs(path: Path, encoding: str | None = None, columns: ColumnChooser | None = None) -> list[Pair]:
    """The pairs of a file, whose name stands for the phenomenon unless a column gives one."""
    columns = columns or pair_columns(PairsOptions())
    found = pairs_in_rows(_rows(path, encoding, columns), stem(path))
    if not found:
        raise UserError("{path} is empty: it holds no pairs.", path=path)
    return found


def pairs_in_rows(rows: Iterable[Row], default_phenomenon: str) -> list[Pair]:
    found = []
    for row in rows:
        good = row.text("good").strip()
        bad = row.text("bad").strip()
        if not (good and bad):
            raise UserError("{place}: a sentence is empty.", place=row.place)
        phenomenon = row.label("phenomenon") if "phenomenon" in row else ""
        found.append(Pair(good, bad, phenomenon or default_phenomenon))
    return found


def _rows(path: Path, encoding: str | None, columns: ColumnChooser) -> Iterable[Row]:
    table = Table(path, columns.is_header, encoding)
    if table.has_header:
        return columns.assign(table.rows(), path)
    lines = table.bare_lines()
    if not lines:
        return []
    first = lines[0].texts()
    if columns.recognises(first):  # which lacks a column, and is refused by its name
        return columns.assign(table.rows(), path)
    for marks in MARKS:
        if {cell.casefold() for cell in first} & set(marks):
            return _marked_rows(lines, marks, path)
    return _bare_rows(lines, path)


def _marked_rows(lines: list[Line], marks: tuple[str, str], path: Path) -> Iterator[Row]:
    """CLAMS's layout: each False line goes with the True line above it."""
    good_mark, bad_mark = (mark.capitalize() for mark in marks)
    expected = Message("expected {good} and a sentence, then {bad} and a sentence.", good=good_mark, bad=bad_mark)
    good: Line | None = None
    is_paired = True  # whether the last good sentence has had a bad one
    for line in lines:
        mark, *texts = line.texts()
        mark = mark.capitalize()
        if not texts:
            raise UserError("{place}: {expected}", place=line.place, expected=expected)
        if any(texts[1:]) and line.separator in (",", ";"):
            raise UserError(
                "{place}: {expected} Put quotes around a sentence that holds {separator!r}. {advice}",
                place=line.place,
                expected=expected,
                separator=line.separator,
                advice=HEADER_ADVICE,
            )
        if mark == good_mark and is_paired:
            good = line
            is_paired = False
        elif mark == bad_mark and good is not None:
            is_paired = True
            yield Row(line.place, {"good": good.cells[1], "bad": line.cells[1]})
        else:
            raise UserError("{place}: {expected} {advice}", place=line.place, expected=expected, advice=HEADER_ADVICE)
    if good is not None and not is_paired:
        raise UserError(
            "{place}: this sentence has no {bad_mark} line after it. The file may be cut.",
            place=good.place,
            bad_mark=bad_mark,
        )

    if any(any(line.texts()[2:]) for line in lines):
        warn(
            "Columns of {path}: used the first as the mark and the second as the sentence; left the others.", path=path
        )
    inform(
        "Columns of {path}: used {good_mark} as the mark of a good sentence, and {bad_mark} of a bad one.",
        path=path,
        good_mark=good_mark,
        bad_mark=bad_mark,
    )


def _bare_rows(lines: list[Line], path: Path) -> Iterator[Row]:
    """With no header, the good sentence comes first."""
    for line in lines:
        texts = line.texts()
        if len(texts) < 2 or any(texts[2:]):
            raise UserError(
                "{place}: expected two sentences, and found {cells}. {advice}",
                place=line.place,
                cells=line.describe(),
                advice=HEADER_ADVICE,
            )
    sentences = [line.texts()[:2] for line in lines]
    if _may_be_header(sentences[0], sentences[1:]):
        raise UserError("{place} may be a header or a pair. {advice}", place=lines[0].place, advice=HEADER_ADVICE)
    for side in zip(*sentences, strict=True):
        is_one_word_each = all(len(cell.split()) == 1 for cell in side)
        if is_one_word_each and len(sentences[0][0].split()) != len(sentences[0][1].split()):
            raise UserError(
                "{place}: one column seems to hold labels or names, not sentences. {advice}",
                place=lines[0].place,
                advice=HEADER_ADVICE,
            )

    inform("Columns of {path}, which has no header: used the first as good, the second as bad; left none.", path=path)
    for line in lines:
        yield Row(line.place, {"good": line.cells[0], "bad": line.cells[1]})


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", text.casefold())


def _is_punctuated(pair: list[str]) -> bool:
    return all(re.search(r"[.!?…。？！][\s\"'»”’)]*$", sentence) for sentence in pair)


def _may_be_header(first: list[str], others: list[list[str]]) -> bool:
    """Whether a first line is unlike a pair of sentences. In doubt it is, since a wrong guess swaps every pair."""
    length = max(len(cell.split()) for cell in first)
    if length == 1:
        return True
    if _is_punctuated(first):
        return False
    if sum(map(_is_punctuated, others)) > len(others) / 2:
        return True

    left, right = (set(_words(cell)) for cell in first)
    if any(map(VERDICT.fullmatch, left ^ right)):
        return True
    if length <= 3 and any(map(COLUMN_NOUN.fullmatch, left | right)):
        return True
    if not others:
        return False
    other_words = {word for pair in others for cell in pair for word in _words(cell)}
    usual_length = median(len(pair[0].split()) for pair in others)
    is_short = length <= 3 and usual_length >= 1.5 * length
    return is_short and other_words.isdisjoint(left | right)
