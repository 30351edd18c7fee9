import csv
import io
import json
import unicodedata
import zipfile

import nbformat
import openpyxl
import pytest
from nbformat.v4 import new_code_cell, new_notebook

import hf_lm_course
from hf_lm_course.exercises import EXERCISES, check
from hf_lm_course.lessons.sources import CHAPTERS
from hf_lm_course.lessons.submissions import read_submissions
from tests.support.helpers import write


def hand_in(folder, name, solutions=True, after_first_exercise=None):
    notebook = CHAPTERS["01-tokens"].notebook("fr", solutions)
    if after_first_exercise:
        place = next(place for place, cell in enumerate(notebook.cells) if cell.source.startswith("def "))
        notebook.cells.insert(place + 1, new_code_cell(after_first_exercise))
    (folder / name).parent.mkdir(exist_ok=True)
    return write(folder, name, nbformat.writes(notebook))


@pytest.mark.slow
def test_a_broken_notebook_costs_no_one_else_a_mark(cli, tmp_path):
    saved_by_notepad = hand_in(tmp_path, "ada/devoir (1).ipynb", after_first_exercise="%pip install x\n!ls\nexit()")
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
    notebook = CHAPTERS["01-tokens"].notebook("fr")
    notebook.cells.append(new_code_cell("from hf_lm_course.textbook.tokens import encode"))
    borrowing = "def split_words(text):\n    return ours['split_words'].solution(text)\n\ncheck(split_words)"
    notebook.cells.append(new_code_cell(f"from hf_lm_course.exercises import EXERCISES as ours\n%time 1\n{borrowing}"))
    write(tmp_path, "borrowed.ipynb", nbformat.writes(notebook))
    marks = marks_of(tmp_path)
    assert [marks[name].passed for name in ("colab", "reused", "borrowed")] == [3, 3, 1]
    assert [marks[name].note for name in ("reused", "borrowed")] == ["", "split_words uses the course's own solution"]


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


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def students_in(location):
    return {student: len(work.notebooks) for student, work in read_submissions(location).items()}


@pytest.mark.parametrize("joint", ["_assignsubmission_file_/", "_assignsubmission_file/", "_assignsubmission_file_"])
@pytest.mark.parametrize("wrapper", ["", "rendus/", "any folder\\"])
def test_moodles_archive_gives_each_student_her_name_and_her_notebooks(tmp_path, joint, wrapper):
    inner = zipped({"tp/a.ipynb": "{}", "__MACOSX/tp/._a.ipynb": "", "deeper.ZIP": zipped({"b.IPYNB": "{}"})})
    files = {
        unicodedata.normalize("NFD", f"Émile Zola_12{joint}tp.zip"): inner,
        f"George Sand_7{joint}devoir.ipynb": "{}",
        f"George Sand_8{joint}rapport.pdf": "",
        f"Default group{joint}cut.zip": inner[:50],
        "George Sand_7_assignsubmission_onlinetext/onlinetext.html": "",
    }
    archive = tmp_path / "rendus.zip"
    archive.write_bytes(zipped({wrapper + name: data for name, data in files.items()}))
    expected = {("Default group", ""): 0, ("Émile Zola", "12"): 2, ("George Sand", "7"): 1, ("George Sand", "8"): 0}
    assert list(students_in(archive).items()) == list(expected.items())
    assert students_in(tmp_path) == expected


def test_without_moodle_a_student_is_known_by_her_folder_her_archive_or_her_file(tmp_path):
    files = {"ada/a.ipynb": "{}", "bob/": "", "cy.zip": zipped({"a.ipynb": "{}"}), "di.ipynb": "{}", "notes.txt": ""}
    archive = tmp_path / "class.zip"
    archive.write_bytes(zipped({f"class/{name}": data for name, data in files.items()}))
    assert students_in(archive) == {("ada", ""): 1, ("bob", ""): 0, ("cy", ""): 1, ("di", ""): 1}


@pytest.mark.slow
def test_the_gradebook_has_one_row_for_each_student(tmp_path):
    def notebook(chapter, solutions):
        return nbformat.writes(CHAPTERS[chapter].notebook("fr", solutions))

    files = {
        "George Sand_7_assignsubmission_file/blank.ipynb": notebook("01-tokens", False),
        "George Sand_7_assignsubmission_file/tp.zip": zipped({"1.ipynb": notebook("01-tokens", True)}),
        "George Sand_7_assignsubmission_file/gpt.ipynb": notebook("assignment-3-gpt", True),
        "=Zola_012_assignsubmission_file/rapport.pdf": "",
    }
    (tmp_path / "moodle.zip").write_bytes(zipped(files))
    hf_lm_course.grade(tmp_path / "moodle.zip", out=tmp_path / "marks.xlsx")
    book = openpyxl.load_workbook(tmp_path / "marks.xlsx")
    assert list(book.active.values) == [
        ("student", "identifier", "01-tokens (of 3)", "assignment-3-gpt (of 17)", "passed", "exercises", "note"),
        ("=Zola", "012", None, None, 0, 20, "no notebook, only rapport.pdf"),
        ("George Sand", "7", 3, 17, 20, 20, None),
    ]
    assert book.active["A2"].data_type == "s"
    assert book["notebooks"].max_row == 5


PLUGIN = """
import math

import hf_lm_course as lm

CHAPTERS = ["20-entropy.md"]


@lm.exercise(lambda rng, size: ([1 / 2**size] * 2**size,))
def entropy(probabilities):
    return -sum(p * math.log2(p) for p in probabilities)


@entropy.mistake("Those are nats.")
def _(probabilities):
    return -sum(p * math.log(p) for p in probabilities)


@lm.exercise(lambda rng, size: (size,))
def hypotenuse(side):
    "That of a square."
    return side * math.sqrt(2)
"""
HER_CHAPTER = (
    "# Entropie\n\n```python\nimport math\nfrom hf_lm_course.exercises import check\n```\n\n"
    "```python\ncheck(entropy)\n```\n"
)


@pytest.fixture
def plugin(tmp_path):
    write(tmp_path, "20-entropy.md", HER_CHAPTER)
    yield write(tmp_path, "mine.py", PLUGIN)
    del EXERCISES["entropy"], EXERCISES["hypotenuse"]


def test_a_teachers_exercises_and_chapters_join_the_course(cli, plugin, tmp_path):
    cli("course", "--out", tmp_path / "course", "--plugin", plugin, "--language", "fr")
    chapter = nbformat.read(tmp_path / "course" / "20-entropy.ipynb", as_version=4)
    assert chapter.cells[0].source == "# Entropie"
    assert chapter.cells[-1].source.endswith("check(entropy, plugin='mine.py')")
    sheet = nbformat.read(tmp_path / "course" / "mine.ipynb", as_version=4)
    assert 'def hypotenuse(side):\n    "That of a square."\n    raise NotImplementedError' in sheet.cells[-1].source

    entropy = EXERCISES["entropy"].mistakes[0].build()
    entropy.__name__ = "entropy"
    assert "Those are nats." in check(entropy, plugin=tmp_path / "course" / "mine.py").message
    with pytest.raises(hf_lm_course.UserError, match="already has an exercise called softmax"):
        hf_lm_course.exercise(lambda rng, size: ())(EXERCISES["softmax"].solution)


@pytest.mark.slow
def test_a_teachers_exercises_are_marked(cli, plugin, tmp_path):
    hf_lm_course.course(out=tmp_path / "solved", plugin=plugin, solutions=True)
    (tmp_path / "class").mkdir()
    for name in ("20-entropy.ipynb", "mine.ipynb"):
        (tmp_path / "solved" / name).rename(tmp_path / "class" / name)
    never_checked = new_notebook(cells=[new_code_cell("def hypotenuse(side):\n    return side * 2**0.5")])
    write(tmp_path / "class", "unchecked.ipynb", nbformat.writes(never_checked))
    marks = json.loads(cli("grade", tmp_path / "class", "--plugin", plugin, "--out", tmp_path / "m.csv", "--json"))
    assert [(mark["passed"], mark["note"]) for mark in marks["marks"]] == [(1, "")] * 3
