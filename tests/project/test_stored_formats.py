"""What a release stored opens, whole. test_docs.py holds the other promise: that its programs keep running."""

import json
import shutil

import pytest

from hf_lm_course import UserError
from tests.support import earlier_runs
from tests.support.stored_formats import FIXTURES, outputs, run


def check(found, path):
    expected = json.loads(path.read_text())
    assert found == expected | {"logits": pytest.approx(expected["logits"], abs=1e-3)}


def fixtures_with(name):
    folders = [file.parent for file in sorted(FIXTURES.glob(f"format-*/*/{name}"))]
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: f"{folder.parent.name}-{folder.name}")


@fixtures_with("expected.json")
def test_saved_models_and_tokenizers_give_the_same_outputs(folder):
    check(outputs(folder), folder / "expected.json")


@fixtures_with("expected-after-resuming.json")
def test_a_saved_checkpoint_resumes_to_the_same_model(folder, tmp_path):
    folder = shutil.copytree(folder, tmp_path / "run")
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
