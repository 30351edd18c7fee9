import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hf_lm_course.corpus.named import manifest
from hf_lm_course.corpus.preparation import PREPARATIONS
from hf_lm_course.families import FAMILIES
from hf_lm_course.models.parts import TABLES
from tests.support.helpers import ROOT, matching, run_python, shared_data, write

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *matching(ROOT / "docs", "**/*.md")]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)# ]*)#?([^) ]*)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_every_setting_and_every_part_is_documented():
    text = "".join((ROOT / "docs" / name).read_text(encoding="utf-8") for name in ("models.md", "training.md"))
    settings = {name for family in FAMILIES.values() for name in family.settable_fields()}
    parts = {name for table in TABLES.values() if table.adapter for name in table.keys() - table.users.keys()}
    assert [name for name in sorted(settings | parts) if f"`{name}`" not in text] == []


def code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


# Something that each command of the manual must print, for the first example of it.
PRINTS = {
    "train": r"bits per byte +[01]\.\d",
    "compare": r"(?s)bits per byte.*ngram.*results\.html",
    "eval": r"(?s)documents +2\n.*bytes +55\n",
    "generate": r"^Le renard \w+",
    "score": r"(?s)log-probability -\d+\.\d\d nats.*mange",
    "pairs": r"all +100\.0%",
    "correct": r"^Les vaches mangent de l'herbe\.",
    "rescore": r"La vache mange l'herbe\.",
    "chat": r"^Le renard\.",
    "counts": r"P\('vache'\) = ",
    "check": r"(?s)(passed.*){5}",
    "translate": r"^la vache dort\n",
    "mix": r"the mixture +1\.000",
    "filter": r"^Le renard mange la poule\.\nLes vaches",
    "corpora": r"corpus:french +train valid test",
    "grade": r"ada +01-tokens +3 / 3",
    "size": r"total +162,",
}


@pytest.mark.slow
def test_the_manuals_examples_run_as_written(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    printed = {}
    for line in "".join(code_blocks("cli.md", "sh")).splitlines():
        before, found, command = line.partition("hf-lm ")
        piped = subprocess.run(before.removesuffix("| "), shell=True, check=True, capture_output=True, text=True).stdout
        if found:
            monkeypatch.setattr("sys.stdin", io.StringIO(piped))
            arguments = shlex.split(command)
            printed.setdefault(arguments[0], cli(*arguments))
            if "--out" in arguments:
                assert (tmp_path / arguments[arguments.index("--out") + 1]).exists(), line
    for command, pattern in PRINTS.items():
        assert re.search(pattern, printed[command]), printed[command]

    names = {}
    exec("".join(code_blocks("python.md", "python")), names)
    assert names["result"].valid.bits_per_byte < 1


@pytest.fixture(autouse=True)
def activated_environment(monkeypatch):
    """As in a reader's terminal, the commands that pip installed are on the PATH."""
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def run_shell(script, folder):
    done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]


@pytest.mark.slow
@pytest.mark.parametrize(("page", "file"), [("parts.md", "mine.py"), ("architecture.md", "bigram.py")])
def test_a_readers_own_code_passes_the_checks_and_races(tmp_path, page, file):
    write(tmp_path, file, "".join(code_blocks(page, "python")))
    commands = [shlex.split(line)[1:] for line in "".join(code_blocks(page, "sh")).splitlines()]
    program = f"from hf_lm_course.cli import main\nfor command in {commands}: main(command)"
    printed = run_python("-c", program, cwd=tmp_path)
    assert "passed  no look at the future" in printed
    assert "bits per byte" in printed
    for config in matching(tmp_path, "*/*/config.json"):
        for reference in json.loads(config.read_bytes())["auto_map"].values():
            assert config.with_name(reference.split(".")[0] + ".py").exists()


@pytest.mark.release
def test_each_recipe_for_another_tool_holds(tmp_path):
    run_shell("".join(code_blocks("other-tools.md", "sh")), tmp_path)
    for recipe in code_blocks("other-tools.md", "python"):
        assert "assert " in recipe
        run_python("-c", recipe, cwd=tmp_path)


def fill_the_cache_of_corpora():
    """The local copies stand in for the downloads."""
    patterns = {
        "french": ["french/{}/*"],
        "wikitext2": ["wikitext2/{}.*"],
        "multi30k-en": ["multi30k/{}.en.*"],
        "multi30k-fr": ["multi30k/{}.fr.*"],
        "multi30k-en-fr": ["multi30k/{}.en.*", "multi30k/{}.fr.*"],
        "sequoia": ["sequoia/{}.conllu.xz"],
        "clams-fr": ["clams_fr/*.xz"],
    }
    for name, sides in patterns.items():
        corpus = manifest()[name]
        for split in corpus.splits:
            files = [
                file
                for side in sides
                for file in matching(
                    shared_data(""), side.format("dev" if (name, split) == ("sequoia", "valid") else split)
                )
            ]
            corpus.path(split).parent.mkdir(parents=True, exist_ok=True)
            corpus.path(split).write_text("".join(PREPARATIONS[corpus.preparation](files, split)), encoding="utf-8")


@pytest.mark.release
@pytest.mark.parametrize(
    "page",
    ["psycholinguistics.md", "experiments.md", "engineering.md", "translation.md", "annotating.md", "post-training.md"],
)
def test_a_job_runs_from_start_to_end_in_less_time(tmp_path, page):
    script = re.sub(r"--minutes \d+", "--minutes 0.1", "".join(code_blocks(page, "sh")))
    if "llama-completion" in script and not shutil.which("llama-completion"):
        pytest.skip("llama.cpp is not installed")
    fill_the_cache_of_corpora()
    run_shell(script, tmp_path)
    for program in code_blocks(page, "python"):
        run_python("-c", program, cwd=tmp_path)
