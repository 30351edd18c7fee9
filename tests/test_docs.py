import io
import re
import shlex
import subprocess

import pytest
from helpers import ROOT, run_python

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.slow
def test_the_courses_code_runs_and_draws_its_pictures(tmp_path):
    run_python(ROOT / "docs" / "course" / "run.py", cwd=tmp_path)
    assert {file.name for file in (tmp_path / "pictures").iterdir()} == {
        file.name for file in (ROOT / "docs" / "course" / "pictures").iterdir()
    }


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_every_setting_is_documented():
    from hf_lm_course.models import CONFIGS
    from hf_lm_course.training.settings import config_fields, training_fields

    text = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("models.md", "training.md"))
    assert [
        name
        for family in CONFIGS
        for name in config_fields(family) | training_fields(family)
        if f"`{name}`" not in text
    ] == []


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.slow
def test_the_manuals_examples_run_as_written(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(code_blocks("cli.md", "sh")).splitlines():
        before, found, arguments = line.partition("hf-lm ")
        piped = subprocess.run(before.removesuffix("| "), shell=True, check=True, capture_output=True, text=True).stdout
        if found:
            monkeypatch.setattr("sys.stdin", io.StringIO(piped))
            assert cli(*shlex.split(arguments)).strip(), line
    exec("".join(code_blocks("python.md", "python")), {})
