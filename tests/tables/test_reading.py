"""The one table reader: roles, quotes, numbers, labels and workbooks."""

import csv
import io
import logging

import datasets
import openpyxl
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lm_course import UserError
from hf_lm_course.tables import (
    Role,
    Row,
    Table,
    read_columns,
    read_numbers,
    read_stimuli,
    text_role,
    texts_of,
    write_table,
)
from tests.support.helpers import write


def read_table(path):
    return Table(path, lambda names: "text" in map(str.lower, names), encoding=None).rows()


def cells(path):
    return [list(row.cells.values()) for row in read_table(path)]


def numbers(*values):
    return read_numbers([Row(f"line {line}", {"score": value}) for line, value in enumerate(values, 1)], "score")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_role_comes_from_a_flag_then_its_name_then_a_synonym(tmp_path):
    path = write(tmp_path, "a.csv", "Class,LABEL,Mine\na,b,c\n")

    def label(role):
        (row,) = read_columns(path, [role])
        return row.text(role.name)

    assert label(Role("label", chosen="mine", synonyms=("class",))) == "c"
    assert label(Role("label", synonyms=("class",))) == "b"
    assert label(Role("tag", synonyms=("class",))) == "a"
    with pytest.raises(UserError, match="'Class', 'Mine' could each be.*--tag-column"):
        label(Role("tag", "--tag-column", synonyms=("class", "mine")))
    with pytest.raises(UserError, match="no column 'typo', only 'Class', 'LABEL', 'Mine'.*--tag-column"):
        label(Role("tag", "--tag-column", chosen="typo", required=False))
    with pytest.raises(UserError, match="two roles"):
        list(read_columns(path, [Role("a", "--a", "mine"), Role("b", "--b", "mine")]))


def test_the_columns_used_and_left_are_named(tmp_path, caplog):
    caplog.set_level(logging.INFO, "hf_lm_course")
    (row,) = read_columns(write(tmp_path, "a.csv", "Item,Text,Note\n1,a,b\n"), [text_role()])
    assert "used 'Text' as text; left 'Item', 'Note'" in caplog.text
    assert row.cells == {"Item": "1", "Text": "a", "Note": "b"}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('text\n"one\ntwo"\nthree\n', [["one\ntwo"], ["three"]]),
        ('text\tlabel\n"one\n\ntwo"\t1\n"a\tb"\t0\n', [["one\n\ntwo", "1"], ["a\tb", "0"]]),
        ('label\ttext\n1\t"say ""one""\r\ntwo"\r\n', [["1", 'say "one"\ntwo']]),
        # A corpus's own quotes, which open in one row and close in another, or never.
        ('text\tlabel\n"Well\t1\nthen"\t0\n"No\t1\n', [['"Well', "1"], ['then"', "0"], ['"No', "1"]]),
        ('text\tlabel\n"Oui", dit-il\t1\n', [['"Oui", dit-il', "1"]]),
    ],
)
def test_quotes_in_a_tsv(tmp_path, content, expected):
    assert cells(write(tmp_path, "a.tsv", content)) == expected


@given(st.lists(st.text('ab,;"\n ', max_size=6).map("x{}x".format), min_size=1, max_size=4), st.sampled_from(",;\t"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, texts, delimiter):
    rows = [[str(number), text] for number, text in enumerate(texts)]
    content = io.StringIO()
    csv.writer(content, delimiter=delimiter).writerows([["id", "text"], *rows])
    assert cells(write(tmp_path_factory.mktemp("table"), "a.csv", content.getvalue())) == rows


def test_a_declared_delimiter_and_a_repeated_header(tmp_path, caplog):
    path = write(tmp_path, "a.csv", "sep=;\nid;text\n1;a, b\nid;text\n2;c\n")
    assert cells(path) == [["1", "a, b"], ["2", "c"]]
    assert "line 4 repeats the header" in caplog.text


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (["-1,200", "-3,5"], [-1.2, -3.5]),
        (["-1,200", "-950.5"], [-1200, -950.5]),
        (["-1,200", "-1,000,000"], [-1200, -1e6]),
        (["-1.200", "-7"], [-1.2, -7]),
        (["-1.200", "-1.300,5"], [-1200, -1300.5]),
        (["−1\u202f200,5", "0,125", "1e-3", " +2 "], [-1200.5, 0.125, 0.001, 2]),
        ([-1.125, "-3,5"], [-1.125, -3.5]),
    ],
)
def test_a_number_is_settled_by_its_column(column, expected):
    assert numbers(*column) == expected


@pytest.mark.parametrize("column", [["-1,200"], ["-1,200", "-950"], ["-1,200", "-1.5", "-1,5"], ["-1,200", -2.5]])
def test_an_ambiguous_number_is_refused(column):
    with pytest.raises(UserError, match="line 1: the score -1,200 is ambiguous: it may be -1.2 or -1200"):
        numbers(*column)


@pytest.mark.parametrize("value", ["", "nan", "1e999", "1_0", "5%", "1,2,3", "1 2", None, True])
def test_what_is_no_number_is_refused(value):
    with pytest.raises(UserError, match="should be a number"):
        numbers(value)


def test_labels_make_no_extra_classes(tmp_path):
    values = ["1", "1.0", '"1.0"', '" 1"', "NaN", "Infinity", "null", '"NaN"', '"NA"', "1.5"]
    path = write(tmp_path, "a.jsonl", "".join(f'{{"label": {value}}}\n' for value in values))
    assert [row.label("label") for row in read_table(path)] == ["1", "1", "1", "1", "", "", "", "", "NA", "1.5"]


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", 'text\nLe roi dort. \n" bus"\n'), ("a.txt", "Le roi dort. \n bus\n")]
)
def test_unseen_spaces_around_a_stimulus(tmp_path, caplog, name, content):
    stimuli = read_stimuli(write(tmp_path, name, content))
    assert [stimulus.text for stimulus in stimuli] == ["Le roi dort.", " bus"]
    assert "1 text, such as ' bus', starts with a space" in caplog.text


def test_a_workbook(tmp_path, caplog):
    rows = [[], [None, "Text", "Score", "Other"], [None, "un\ndeux", -1.125, "#DIV/0!"], [], [None, "NA", "2,5"]]
    rows[-1] += [None, "a note in the margin"]
    found = list(read_table(workbook(tmp_path / "a.xlsx", Empty=[], Stimuli=rows, Notes=[["x"]])))
    assert [row.text("text") for row in found] == ["un\ndeux", "", "NA"]
    assert read_numbers(found[::2], "score") == [-1.125, 2.5]
    assert "used 'Stimuli'; left 'Notes'" in caplog.text
    with pytest.raises(UserError, match="row 3: column 'Other' holds the error #DIV/0!"):
        found[0].text("other")


def test_a_workbook_that_cannot_be_read(tmp_path):
    with pytest.raises(UserError, match="row 2.*a formula with no result"):
        read_stimuli(workbook(tmp_path / "a.xlsx", Sheet=[["text"], ["=B1&C1"]]))
    with pytest.raises(UserError, match="b.xlsx is cut short"):
        read_stimuli(write(tmp_path, "b.xlsx", (tmp_path / "a.xlsx").read_bytes()[:-40]))


@pytest.mark.parametrize("table", [dict, pandas.DataFrame, datasets.Dataset.from_dict])
def test_the_texts_of_a_python_table_are_never_its_column_names(table):
    assert texts_of(table({"item": [1, 2], "text": ["a", "b"]})) == ["a", "b"]
    assert texts_of(table({"sentence": ["a"]}), "sentence") == ["a"]
    with pytest.raises(UserError, match="no column 'text', only 'sentence'"):
        texts_of(table({"sentence": ["a"]}))
    assert texts_of(table({"text": ["a", None, "b"]})) == ["a", "", "b"]


@pytest.mark.parametrize("source", [{"text": "abc"}, {"a": ["x"], "text": []}, ["a", 1], ["\ud800"], b"a", 3])
def test_what_holds_no_texts_is_refused(source):
    with pytest.raises(UserError):
        texts_of(source)


def test_score_reads_a_tables_column_and_never_its_header(trained, cli, tmp_path):
    def scored_words(path, *flags):
        cli("score", trained("ngram"), "--file", path, "--out", tmp_path / "out.csv", "--overwrite", *flags)
        return [(row.text("text_number"), row.text("word")) for row in read_table(tmp_path / "out.csv")]

    expected = [("1", "Le"), ("1", "roi"), ("2", "'=1+1")]
    assert scored_words(write(tmp_path, "a.txt", "\ufeffLe roi\r\n\r\n=1+1")) == expected
    assert scored_words(write(tmp_path, "a.csv", "item,text\n7,Le roi\n8,=1+1\n")) == expected
    from_excel = write(tmp_path, "b.txt", "item\tsentence\n7\tLe roi\n8\t=1+1\n")
    assert scored_words(from_excel, "--column", "sentence") == expected
    for path in (from_excel, write(tmp_path, "b.csv", "item,sentence\n7,Le roi\n")):
        with pytest.raises(SystemExit, match="--column"):
            scored_words(path)


def test_score_refuses_a_wrong_output_before_loading_the_model(cli, tmp_path):
    stimuli = write(tmp_path, "a.csv", "text\nLe roi\n")
    with pytest.raises(SystemExit, match="is the input"):
        cli("score", "no-model", "--file", stimuli, "--out", stimuli, "--overwrite")
    with pytest.raises(SystemExit, match="as .csv, .tsv or .xlsx"):
        cli("score", "no-model", "Le roi", "--out", tmp_path / "a.ods")
    assert stimuli.read_bytes() == b"text\nLe roi\n"


def test_text_written_to_a_table_cannot_run_as_a_formula(tmp_path, caplog):
    could_run = ["=1+1", " =A1", "@SUM(A1)", "-2+3+cmd|' /C calc'!A0", '+HYPERLINK("x")']
    harmless = ["@marie", "-- oui", "a=b", "+animate", "-", "- Bonjour (dit-il)"]
    write_table(tmp_path / "a.csv", ["text", "n"], [[text, -1.5] for text in could_run + harmless])
    assert cells(tmp_path / "a.csv") == [[text, "-1.5"] for text in [*(f"'{text}" for text in could_run), *harmless]]
    assert "5 cells" in caplog.text
