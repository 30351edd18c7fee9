import ast
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import nbformat
import pytest
from nbclient import NotebookClient

import hf_lm_course
from hf_lm_course.exercises import EXERCISES
from hf_lm_course.language import speaking
from hf_lm_course.lessons import toolkit
from hf_lm_course.lessons.sources import CHAPTERS, FRENCH_FOLLOWS
from hf_lm_course.textbook import probability
from tests.support.helpers import run_python


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def without_strings(source):
    return [type(node) for node in ast.walk(ast.parse(source))]


@pytest.mark.parametrize("chapter", CHAPTERS.values(), ids=CHAPTERS)
def test_a_chapter_has_both_languages_and_one_code(chapter):
    for cell in chapter.cells:
        if cell.cell_type == "markdown" and not cell.source.startswith("## Sources"):
            english, french = cell.source.split(FRENCH_FOLLOWS)
            assert re.findall("^#+", english, re.MULTILINE) == re.findall("^#+", french, re.MULTILINE)
            assert english.count("$$") == french.count("$$")
            assert english.count("\n|") == french.count("\n|")  # the rows of its tables
    for english, french in zip(code_cells(chapter.notebook("en")), code_cells(chapter.notebook("fr")), strict=True):
        assert without_strings(english.source) == without_strings(french.source)
    assert chapter.cells[-1].source.startswith("## Sources")
    assert "## Answers" in chapter.notebook("en", solutions=True).cells[-3].source
    assert "## Answers" not in chapter.markdown("en")
    assert "⟦" not in chapter.markdown("en") + chapter.markdown("fr")


def test_the_command_writes_valid_notebooks_and_keeps_a_students_work(cli, tmp_path):
    paths = json.loads(cli("course", "--out", tmp_path, "--language", "fr", "--json"))["notebooks"]
    assert len(paths) == 23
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


# One process serves a quarter of the chapters, which spares importing torch for each.
RUN_THE_CELLS = """
import matplotlib.pyplot as plt
from IPython.core.interactiveshell import InteractiveShell
from hf_lm_course.lessons.sources import CHAPTERS

shell = InteractiveShell.instance()
for name, chapter in list(CHAPTERS.items())[{quarter}::4]:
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
@pytest.mark.parametrize("quarter", range(4))
def test_every_chapter_runs_at_a_small_size(tmp_path, monkeypatch, language, solutions, quarter):
    monkeypatch.setenv("HF_LM_COURSE_QUICK", "1")
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("PYTHONUTF8", "1")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    printed = run_python(
        "-c", RUN_THE_CELLS.format(language=language, solutions=solutions, quarter=quarter), cwd=tmp_path
    )
    assert printed.count("Finished") == len(list(CHAPTERS)[quarter::4])
    assert ("✗" in printed) != solutions
    assert ("reste à écrire" in printed or "not written yet" in printed) != solutions


def test_no_chapter_shows_the_textbooks_answers_before_they_are_earned(capsys):
    def surprisal(probability):
        raise NotImplementedError

    assert toolkit.read(probability, after=[surprisal]) is None
    assert "log2" not in capsys.readouterr().out
    assert "log2" in repr(toolkit.read(probability, after=[EXERCISES["surprisal"].solution]))
    for name, chapter in CHAPTERS.items():
        for cell in code_cells(chapter):
            assert not cell.source.startswith("read(") or "after=" in cell.source or name.startswith(("14", "15", "a"))


def first_cell_of(notebook):
    return code_cells(nbformat.read(notebook, as_version=4))[0].source


def test_a_notebook_installs_the_package_from_the_source_that_is_named(tmp_path, monkeypatch):
    source = "git+https://example.org/it's/course@v1 $(x)"
    written = hf_lm_course.course(out=tmp_path, install_from=source)
    commands = []
    monkeypatch.setattr(
        "subprocess.run", lambda command, **_: commands.append(command) or SimpleNamespace(returncode=0)
    )
    exec(first_cell_of(written.notebooks[0]), {})
    assert (commands, written.wheel) == ([], None)
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    exec(first_cell_of(written.notebooks[-1]), {})
    assert commands == [[sys.executable, "-m", "pip", "install", "-q", source]]


@pytest.mark.slow
def test_a_notebook_without_widgets_opens_with_no_warning(tmp_path):
    written = hf_lm_course.course(out=tmp_path, install_from="somewhere/course.whl")
    sources = ["import sys; sys.modules['ipywidgets'] = None", first_cell_of(written.notebooks[0]), "import tqdm.auto"]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    NotebookClient(notebook).execute()
    assert [cell.outputs for cell in notebook.cells] == [[], [], []]


@pytest.mark.parametrize("source", ["hf_lm_course", "hf-lm-course==0.2.0", "hf_lm_course[dev]", "--index-url=x/y", ""])
def test_the_bare_name_is_never_installed(tmp_path, source):
    with pytest.raises(hf_lm_course.UserError, match="bare name"):
        hf_lm_course.course(out=tmp_path, install_from=source)


@pytest.mark.slow
def test_pip_installs_the_wheel_that_is_written_beside_the_notebooks(tmp_path):
    written = hf_lm_course.course(out=tmp_path / "course")
    assert repr(Path(written.wheel).name) in first_cell_of(written.notebooks[0])
    run_python(
        "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--target", "site", written.wheel, cwd=tmp_path
    )
    code = "import hf_lm_course as lm; print(lm.__file__, lm.generate('model:french', 'Le', max_new_tokens=2).text)"
    assert run_python("-c", f"import sys; sys.path.insert(0, 'site'); {code}", cwd=tmp_path).startswith(str(tmp_path))
    assert "Requires-Dist: torch" in next(tmp_path.glob("site/*.dist-info/METADATA")).read_text(encoding="utf-8")
