import ast
import csv
import json
import re

import nbformat
import pytest
from nbformat.v4 import new_code_cell

import hf_lm_course
from hf_lm_course.language import speaking
from hf_lm_course.lessons import toolkit
from hf_lm_course.lessons.sources import CHAPTERS, FRENCH_FOLLOWS
from tests.support.helpers import run_python, write


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def without_strings(source):
    return [type(node) for node in ast.walk(ast.parse(source))]


@pytest.mark.parametrize("chapter", CHAPTERS.values(), ids=CHAPTERS)
def test_a_chapter_has_both_languages_and_one_code(chapter):
    for cell in chapter.cells:
        if cell.cell_type == "markdown":
            english, french = cell.source.split(FRENCH_FOLLOWS)
            assert re.findall("^#+", english, re.MULTILINE) == re.findall("^#+", french, re.MULTILINE)
            assert english.count("$$") == french.count("$$")
            assert english.count("\n|") == french.count("\n|")  # the rows of its tables
    for english, french in zip(code_cells(chapter.notebook("en")), code_cells(chapter.notebook("fr")), strict=True):
        assert without_strings(english.source) == without_strings(french.source)
    assert "⟦" not in chapter.markdown("en") + chapter.markdown("fr")


def test_the_command_writes_valid_notebooks_and_keeps_a_students_work(cli, tmp_path):
    paths = json.loads(cli("course", "--out", tmp_path, "--language", "fr", "--json"))["notebooks"]
    assert len(paths) == 15
    for path in paths:
        nbformat.validate(nbformat.read(path, as_version=4))
    first = tmp_path / "01-tokens.ipynb"
    assert "remplacez cette ligne" in first.read_text(encoding="utf-8")

    hf_lm_course.course(out=tmp_path, solutions=True, overwrite=True)
    assert "raise NotImplementedError  #" not in first.read_text(encoding="utf-8")
    first.write_text("her work")
    with pytest.raises(hf_lm_course.UserError, match="01-tokens.ipynb"):
        hf_lm_course.course(out=tmp_path, overwrite=True)
    assert first.read_text() == "her work"


def test_an_unknown_language_is_refused(tmp_path):
    with pytest.raises(hf_lm_course.UserError, match="'en' or 'fr'"):
        hf_lm_course.course(out=tmp_path, language="de")


def test_offline_a_chapter_falls_back_on_a_sample_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("HF_LM_COURSE_CORPORA", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with speaking("fr"):
        training, held_out = toolkit.novels()
    assert "Hors ligne" in capsys.readouterr().out
    assert len(training) > len(held_out) > 0


# One process serves all the chapters, which spares importing torch for each.
RUN_THE_CELLS = """
import matplotlib.pyplot as plt
from IPython.core.interactiveshell import InteractiveShell
from hf_lm_course.lessons.sources import CHAPTERS

shell = InteractiveShell.instance()
for name, chapter in CHAPTERS.items():
    shell.reset()
    for cell in chapter.notebook({language!r}, {solutions}).cells:
        if cell.cell_type == "code":
            shell.run_cell(cell.source, store_history=True).raise_error()
            plt.close("all")
    print("Finished", name)
"""


@pytest.mark.parametrize(
    ("language", "solutions"),
    [pytest.param("fr", True, marks=pytest.mark.slow), pytest.param("en", False, marks=pytest.mark.release)],
)
def test_every_chapter_runs_at_a_small_size(tmp_path, monkeypatch, language, solutions):
    monkeypatch.setenv("HF_LM_COURSE_QUICK", "1")
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("PYTHONUTF8", "1")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    printed = run_python("-c", RUN_THE_CELLS.format(language=language, solutions=solutions), cwd=tmp_path)
    assert printed.count("Finished") == len(CHAPTERS)
    assert ("reste à écrire" in printed or "not written yet" in printed) != solutions


def hand_in(folder, name, solutions=True, after_first_exercise=None):
    notebook = CHAPTERS["01-tokens"].notebook("fr", solutions)
    if after_first_exercise:
        place = next(place for place, cell in enumerate(notebook.cells) if cell.source.startswith("def "))
        notebook.cells.insert(place + 1, new_code_cell(after_first_exercise))
    (folder / name).parent.mkdir(exist_ok=True)
    return write(folder, name, nbformat.writes(notebook))


@pytest.mark.slow
def test_a_broken_notebook_costs_no_one_else_a_mark(cli, tmp_path):
    saved_by_notepad = hand_in(tmp_path, "ada/devoir (1).ipynb", after_first_exercise="%pip install x\n!ls")
    saved_by_notepad.write_bytes(b"\xef\xbb\xbf" + saved_by_notepad.read_bytes().replace(b"\n", b"\r\n"))
    hand_in(tmp_path, "=blank.ipynb", solutions=False)
    hand_in(tmp_path, "crash.ipynb", after_first_exercise="import os; os._exit(1)")
    hand_in(tmp_path, "typo.ipynb", after_first_exercise="print(")
    hand_in(tmp_path, ".ipynb_checkpoints/typo-checkpoint.ipynb")
    write(tmp_path, "cut.ipynb", '{"cells": [')

    marks = json.loads(cli("grade", tmp_path, "--out", tmp_path / "marks.csv", "--json"))["marks"]
    passed = {mark["student"]: mark["passed"] for mark in marks}
    assert passed == {"ada": 3, "=blank": 0, "crash": 1, "cut": 0, "typo": 3}
    with (tmp_path / "marks.csv").open(encoding="utf-8-sig") as file:
        rows = {row["student"]: row for row in csv.DictReader(file)}
    assert rows["'=blank"]["failed"] == "split_words build_vocabulary encode"
    assert rows["ada"]["note"] == ""
    assert "its process died" in rows["crash"]["note"]
    assert "not a readable notebook" in rows["cut"]["note"]
    assert "SyntaxError" in rows["typo"]["note"]


def marks_of(folder):
    return {mark.student: mark for mark in hf_lm_course.grade(folder, out=folder / "marks.csv").marks}


@pytest.mark.slow
def test_a_failing_line_and_a_reused_name_cost_no_mark(tmp_path):
    notebook = CHAPTERS["01-tokens"].notebook("fr", solutions=True)
    for cell in notebook.cells:
        if cell.cell_type == "code" and cell.source.startswith(("import", "from", "def ")):
            cell.source = f"from google.colab import drive\n{cell.source}"
    write(tmp_path, "colab.ipynb", nbformat.writes(notebook))
    notebook = CHAPTERS["01-tokens"].notebook("fr", solutions=True)
    notebook.cells.append(new_code_cell("split_words = encode = 2 ** 3.5"))
    write(tmp_path, "reused.ipynb", nbformat.writes(notebook))
    assert [mark.passed for mark in marks_of(tmp_path).values()] == [3, 3]


@pytest.mark.slow
def test_a_students_code_gets_neither_the_teachers_variables_nor_her_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "the teacher's")
    monkeypatch.setenv("HOME", str(tmp_path))
    look = "import os, pathlib\nraise KeyError(os.environ.get('HF_TOKEN'), list(pathlib.Path.home().glob('*.ipynb')))"
    hand_in(tmp_path, "curious.ipynb", after_first_exercise=look)
    assert "KeyError: (None, [])" in marks_of(tmp_path)["curious"].note


ENDLESS = "import time\nwhile True: time.sleep(1)"


def test_the_time_limit_ends_a_notebook(tmp_path):
    hand_in(tmp_path, "endless.ipynb", after_first_exercise=ENDLESS)
    [mark] = hf_lm_course.grade(tmp_path, out=tmp_path / "marks.csv", timeout=0.5).marks
    assert "stopped after 0.5 seconds" in mark.note


@pytest.mark.release
def test_an_endless_notebook_keeps_its_earlier_marks_and_the_next_is_marked(tmp_path):
    hand_in(tmp_path, "endless.ipynb", after_first_exercise=ENDLESS)
    hand_in(tmp_path, "next.ipynb")
    endless, following = hf_lm_course.grade(tmp_path, out=tmp_path / "marks.csv", timeout=45).marks
    assert (endless.passed, endless.note) == (1, "stopped after 45 seconds, at code cell 4")
    assert (following.passed, following.note) == (3, "")


def test_grade_refuses_before_it_runs_anything(tmp_path):
    with pytest.raises(hf_lm_course.UserError, match="holds no notebook"):
        hf_lm_course.grade(tmp_path)
    hand_in(tmp_path, "ada.ipynb")
    with pytest.raises(hf_lm_course.UserError, match="already holds earlier work"):
        hf_lm_course.grade(tmp_path, out=write(tmp_path, "marks.csv", "last week's"))
