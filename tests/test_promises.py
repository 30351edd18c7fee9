"""What was saved keeps loading, and what was written against the interface keeps running."""

import ast
import json
import shutil

import earlier_runs
import pytest
from record_release import FIXTURES, interface, outputs, run
from write_stub import STUB, stub

from hf_lm_course import UserError


def check(found, path):
    expected = json.loads(path.read_text())
    assert found == expected | {"logits": pytest.approx(expected["logits"], abs=1e-3)}


@pytest.mark.parametrize(
    "folder", sorted(FIXTURES.glob("format-*/*")), ids=lambda folder: f"{folder.parent.name}-{folder.name}"
)
def test_saved_models_and_tokenizers_give_the_same_outputs(folder):
    check(outputs(folder), folder / "expected.json")


@pytest.mark.parametrize("version", sorted(FIXTURES.glob("format-*")), ids=lambda folder: folder.name)
def test_a_saved_checkpoint_resumes_to_the_same_model(version, tmp_path):
    folder = shutil.copytree(version / "causal", tmp_path / "run")
    assert run("causal", folder, steps=8, resume=True).resumed_from_step == 4
    check(outputs(folder), folder / "expected-after-resuming.json")


@pytest.mark.parametrize("resume", earlier_runs.RUNS)
def test_a_run_resumes_with_the_reading_the_split_and_the_settings_that_it_began_with(resume, tmp_path):
    expected = json.loads((earlier_runs.BEGUN / "expected.json").read_text())[resume.__name__]
    out = shutil.copytree(earlier_runs.BEGUN / resume.__name__, tmp_path / "run")
    assert resume(out, steps=6, resume=True) == pytest.approx(expected, abs=1e-4)


def test_a_newer_checkpoint_is_refused(tmp_path):
    record = shutil.copytree(FIXTURES / "format-1" / "causal", tmp_path / "run") / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 99}))
    with pytest.raises(UserError, match="format 99.*upgrade"):
        run("causal", record.parent, resume=True)


@pytest.mark.parametrize("recorded", sorted(FIXTURES.glob("interface-*.txt")), ids=lambda file: file.stem)
def test_no_released_name_has_gone_or_changed(recorded):
    assert set(recorded.read_text().splitlines()) - set(interface()) == set()


def test_editors_see_every_option():
    assert ast.dump(ast.parse(STUB.read_text(encoding="utf-8"))) == ast.dump(ast.parse(stub()))
