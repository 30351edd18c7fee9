"""A table as people save it reads as the clean one, in every command, and its cells come back as they were."""

import csv
import datetime
import json

import openpyxl
import pytest

import hf_lm_course as lm
from hf_lm_course import UserError
from hf_lm_course.corpus import read_corpus, read_parallel
from hf_lm_course.evaluation.pair_files import read_pairs
from hf_lm_course.evaluation.rating_files import read_ratings
from hf_lm_course.options import CorpusOptions, ParallelOptions
from hf_lm_course.tables import read_stimuli
from tests.support.helpers import PAIRS, write

FIRST = "Oui, la forêt dort."
SECOND = "Le roi mange ; l'été passe."


def delimited(rows, separator):
    def quoted(cell):
        return f'"{cell}"' if separator in cell else cell

    return "".join(separator.join(map(quoted, row)) + "\r\n" for row in rows)


def workbook(path, rows, merged=None, cover=False):
    book = openpyxl.Workbook()
    if cover:
        book.active.append(["Expérience 1, mars"])
    sheet = book.create_sheet("Données") if cover else book.active
    for row in rows:
        sheet.append(row)
    if merged:
        sheet.merge_cells(merged)
    book.save(path)
    return path


def titled(rows):
    blanks = [""] * len(rows[0])
    return [["Stimuli, exp. 1", *blanks[1:]], blanks, *rows]


def in_capitals(rows):
    return [[name.upper() for name in rows[0]], *rows[1:]]


WAYS_TO_SAVE = {
    "clean": lambda folder, rows: write(folder, "a.csv", delimited(rows, ",")),
    "Windows-1252": lambda folder, rows: write(folder, "a.csv", delimited(rows, ";").encode("cp1252")),
    "UTF-16 text": lambda folder, rows: write(folder, "a.txt", delimited(rows, "\t").encode("utf-16")),
    "title": lambda folder, rows: write(folder, "a.csv", delimited(titled(rows), ";")),
    "capitals": lambda folder, rows: write(folder, "A.CSV", delimited(in_capitals(rows), "\t")),
    "empty rows": lambda folder, rows: write(folder, "a.csv", "\n" + delimited([*rows, [""] * len(rows[0])], ";")),
    "short rows": lambda folder, rows: write(folder, "a.csv", delimited([[*rows[0], "note"], *rows[1:]], ";")),
    "cover sheet": lambda folder, rows: workbook(folder / "a.xlsx", titled(rows), cover=True),
}
READERS = {
    "stimuli": (
        [["item", "text"], ["1", FIRST], ["2", SECOND]],
        lambda path: [stimulus.text for stimulus in read_stimuli(path)],
        [FIRST, SECOND],
    ),
    "French names": (
        [["numéro", "Texte"], ["1", FIRST], ["2", SECOND]],
        lambda path: list(read_corpus(path, CorpusOptions())),
        [FIRST, SECOND],
    ),
    "translations": (
        [["id", "en", "fr"], ["1", "Yes.", FIRST], ["2", "No.", SECOND]],
        lambda path: list(read_parallel(path, None, ParallelOptions())),
        [("Yes.", FIRST), ("No.", SECOND)],
    ),
    "minimal pairs": (
        [["item", "bad", "good"], ["1", SECOND, FIRST], ["2", FIRST, SECOND]],
        lambda path: [(pair.good, pair.bad) for pair in read_pairs(path)],
        [(FIRST, SECOND), (SECOND, FIRST)],
    ),
    "ratings": (
        [["mot1", "mot2", "note"], ["roi", "reine", "9"], ["roi", "été", "1.5"]],
        lambda path: [tuple(rating) for rating in read_ratings(path)],
        [("roi", "reine", 9), ("roi", "été", 1.5)],
    ),
}


@pytest.mark.parametrize("way", WAYS_TO_SAVE)
@pytest.mark.parametrize("reader", READERS)
def test_a_saved_table_reads_as_the_clean_one(tmp_path, reader, way):
    rows, read, expected = READERS[reader]
    if (reader, way) == ("ratings", "short rows"):
        rows = [["word1", "word2", "rating"], *rows[1:]]  # or two columns would be called `note`
    assert read(WAYS_TO_SAVE[way](tmp_path, rows)) == expected


def test_excels_single_column_needs_no_quotes(tmp_path):
    stimuli = read_stimuli(write(tmp_path, "a.csv", f"text\r\n{FIRST}\r\n{SECOND}\r\n"))
    assert [stimulus.text for stimulus in stimuli] == [FIRST, SECOND]


def test_a_stray_carriage_return_ends_no_row(tmp_path):
    [stimulus] = read_stimuli(write(tmp_path, "a.tsv", "text\titem\nThe king eats\r an apple.\t1\n"))
    assert stimulus.text == "The king eats\r an apple."


def test_a_merged_cell_holds_its_value_in_every_row(tmp_path):
    path = workbook(tmp_path / "a.xlsx", [["before", "text"], ["Le roi", "mange"], [None, "dort"]], merged="A2:A3")
    assert [stimulus.context for stimulus in read_stimuli(path, context_column="before")] == ["Le roi", "Le roi"]


def test_ratings_may_be_parted_by_spaces(tmp_path):
    ratings = read_ratings(write(tmp_path, "a.txt", "roi reine 9\nroi poule 1,5\n"))
    assert list(map(tuple, ratings)) == [("roi", "reine", 9), ("roi", "poule", 1.5)]


def test_an_instruction_and_its_input_are_one_source(tmp_path):
    records = [
        {"instruction": "Traduis.", "input": "The king.", "output": "Le roi."},
        {"instruction": "Salue.", "input": "", "output": "Bonjour."},
    ]
    path = write(tmp_path, "a.jsonl", "\n".join(map(json.dumps, records)))
    assert list(read_parallel(path, None, ParallelOptions())) == [
        ("Traduis.\nThe king.", "Le roi."),
        ("Salue.", "Bonjour."),
    ]


def test_translate_takes_the_named_column_of_a_text_file_and_keeps_blank_rows(trained, cli, tmp_path):
    sources = [PAIRS[0][0], "", PAIRS[1][0]]
    expected = lm.translate(trained("seq2seq"), sources).translations
    with_tabs = write(tmp_path, "a.txt", f"id\tsource\n1\t{sources[0]}\n2\t\n3\t{sources[2]}\n")
    assert lm.translate(trained("seq2seq"), file=with_tabs, source_column="source").translations == expected
    with_a_gap = write(tmp_path, "a.csv", f"id,source\n1,{sources[0]}\n,\n3,{sources[2]}\n")
    assert cli("translate", trained("seq2seq"), "--file", with_a_gap).splitlines() == expected


PASSING = ["+animate", "-", "- Bonjour", "  deux espaces", "007", "été"]


@pytest.mark.parametrize(("separator", "encoding"), [(",", "utf-8"), (";", "cp1252"), (";", "utf-8-sig")])
def test_the_users_cells_come_back_in_her_own_separator_and_encoding(trained, cli, tmp_path, separator, encoding):
    rows = [["Trait", "text"], *([cell, "Le roi"] for cell in PASSING)]
    rows.insert(2, ["", ""])
    source = write(tmp_path, "a.csv", delimited(rows, separator).encode(encoding))
    cli("score", trained("ngram"), "--file", source, "--by", "sentence", "--out", tmp_path / "out.csv")
    written = (tmp_path / "out.csv").read_bytes()
    assert written.startswith(f"Trait{separator}text".encode(encoding))
    assert [row[:2] for row in csv.reader(written.decode(encoding).splitlines(), delimiter=separator)] == rows


def test_a_workbooks_cells_come_back_exactly_in_a_workbook(trained, cli, tmp_path):
    cells = [*PASSING, datetime.datetime(2024, 3, 1), "#N/A", 1.5]
    source = workbook(tmp_path / "a.xlsx", [["trait", "text"], *([cell, "Le roi"] for cell in cells)])
    cli("score", trained("ngram"), "--file", source, "--by", "sentence", "--out", tmp_path / "out.xlsx")
    assert [row[0].value for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active][1:] == cells


def test_a_text_in_a_workbook_is_never_a_formula(trained, cli, tmp_path):
    cli("score", trained("ngram"), "=1+1", "--out", tmp_path / "out.xlsx")
    _, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert {cell.data_type for cell in row if cell.value == "=1+1"} == {"s"}


def test_a_table_with_none_of_the_needed_names_says_which_it_has(tmp_path):
    with pytest.raises(UserError, match="no column 'text', only 'item', 'stimulus'.*--column"):
        read_stimuli(write(tmp_path, "a.csv", f"Titre;\nitem;stimulus\n1;{FIRST}\n"))
