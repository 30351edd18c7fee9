"""A run's folder: replacing earlier work, resuming, the lock and a full disk."""

import json
import os
import shutil
import signal
import stat

import pytest

from hf_lm_course import UserError, evaluate, load, train
from hf_lm_course.common.errors import Diverged, Interrupted
from hf_lm_course.options import RunOptions
from hf_lm_course.training import run
from tests.support import stored_formats
from tests.support.helpers import (
    SENTENCES,
    SMALL,
    assert_same_weights,
    contents,
    posix_only,
    tokenizer_for,
    write,
)
from tests.support.stored_formats import FIXTURES

TEXTS = SENTENCES[:200]


def quick(out, corpus=TEXTS, model="causal", set=None, steps=4, **options):
    settings = SMALL[model] | (set or {})
    return train(corpus, out=out, model=model, preset="tiny", set=settings, steps=steps, **options)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return quick(tmp_path_factory.mktemp("finished")).path


@pytest.fixture
def out(finished, tmp_path):
    """A folder that holds a finished run."""
    return shutil.copytree(finished, tmp_path / "out")


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text(encoding="utf-8")) | changes), encoding="utf-8")


def test_earlier_work_is_never_overwritten_unasked(tmp_path):
    notes = write(tmp_path, "notes.txt", "mine")
    for options in ({}, {"resume": True}):
        with pytest.raises(UserError, match="already holds earlier work"):
            quick(tmp_path, **options)
    quick(tmp_path, overwrite=True)
    before = contents(tmp_path)
    with pytest.raises(UserError, match="does not exist"):
        quick(tmp_path, corpus=tmp_path / "missing.txt", overwrite=True)
    assert contents(tmp_path) == before
    assert notes.read_text() == "mine"


def test_a_users_readme_and_code_are_refused_by_name_before_any_work(tmp_path, monkeypatch):
    write(tmp_path, "README.md", "My thesis")
    write(tmp_path, "base.py", "print(1)")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match="README.md, base.py"):
        quick(".", corpus="../never-read.txt", overwrite=True)
    assert sorted(os.listdir()) == ["README.md", "base.py"]


def test_the_current_folder_takes_one_model_after_another(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick(".")
    result = quick(".", model="ngram", overwrite=True)
    assert result.path == "."
    assert load(".").family == "ngram"
    assert not {"causal.py", "checkpoint", "loss.png", "metrics.jsonl"} & set(os.listdir())


def test_a_folder_with_no_list_of_our_files_is_not_overwritten(tmp_path):
    out = shutil.copytree(FIXTURES / "format-1" / "causal", tmp_path / "out")
    before = contents(out)
    with pytest.raises(UserError, match="did not write.*config.json"):
        quick(out, model="ngram", overwrite=True)
    assert contents(out) == before


def test_a_run_with_no_such_list_resumes_and_keeps_a_copy_of_its_card(tmp_path):
    out = shutil.copytree(FIXTURES / "format-1" / "causal", tmp_path / "out")
    write(out, "README.md", "My notes")
    assert stored_formats.run("causal", out, steps=8, resume=True).resumed_from_step == 4
    assert (out / "before-resuming" / "README.md").read_text() == "My notes"
    assert (out / "expected.json").exists()


def test_a_picture_or_a_card_that_the_user_has_changed_is_theirs(out):
    write(out, "loss.png", "my own drawing")
    card = (out / "README.md").read_text(encoding="utf-8")
    write(out, "README.md", card.replace("## Data", "For my thesis.\n\n## Data"))
    with pytest.raises(UserError, match="README.md, loss.png"):
        quick(out, overwrite=True)
    (out / ".hf_lm_course.json").unlink()
    with pytest.raises(UserError, match="README.md"):
        quick(out, overwrite=True)


def test_ctrl_c_under_overwrite_keeps_the_good_model_and_the_new_run_resumes(out, tmp_path, monkeypatch):
    good = contents(out)
    log = run.Run.log

    def press_at_step_2(self, entry):
        log(self, entry)
        if entry["step"] == 2:
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch:
        patch.setattr(run.Run, "log", press_at_step_2)
        with pytest.raises(Interrupted, match="earlier work.*--resume"):
            quick(out, seed=1, steps=6, overwrite=True)
    assert contents(out) == good

    result = quick(out, seed=1, steps=6, resume=True)
    assert 2 <= result.resumed_from_step < 6
    assert result.path == str(out)
    quick(tmp_path / "whole", seed=1, steps=6)
    assert_same_weights(out, tmp_path / "whole")
    assert [entry["step"] for entry in run.read_metrics(out)] == [1, 2, 3, 4, 5, 6]


def test_a_run_that_diverges_under_overwrite_keeps_the_good_model(out):
    good = contents(out)
    with pytest.raises(Diverged):
        quick(out, overwrite=True, set={"learning_rate": 1e30})
    assert contents(out) == good
    with pytest.raises(UserError, match="learning_rate was 1e\\+30.*go back to the earlier one"):
        quick(out, resume=True, set={"learning_rate": 0.01})


def test_a_model_whose_longer_run_did_not_finish_says_so(out, caplog):
    evaluate(out, ["Le roi"])
    assert "has not finished" not in caplog.text
    record = run.read_record(out)
    del record["result"]
    write(out, "run.json", json.dumps(record))
    evaluate(out, ["Le roi"])
    assert "has not finished" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"set": {"hidden_size": 16}}, "hidden_size was 32 and is now 16"),
        ({"corpus": TEXTS[:-1]}, "corpus was"),
        ({"valid": ["Le roi"]}, "validation was"),
        ({"normalize": False}, "normalize was None and is now False"),
        ({"model": "rnn"}, "model was causal"),
    ],
)
def test_resuming_something_else_is_refused_with_the_difference(out, change, message):
    with pytest.raises(UserError, match=message):
        quick(out, resume=True, **change)


def test_a_tokenizer_is_known_by_more_than_its_vocabulary(tmp_path):
    borrowed = tmp_path / "tokenizer"
    tokenizer_for(TEXTS).save_pretrained(borrowed)
    quick(tmp_path / "out", tokenizer=borrowed)
    edit_json(borrowed / "tokenizer.json", normalizer={"type": "Lowercase"})
    with pytest.raises(UserError, match="tokenizer's rules"):
        quick(tmp_path / "out", tokenizer=borrowed, resume=True)


def test_a_run_resumes_with_the_settings_that_it_saved_not_the_presets(out):
    record = run.read_record(out)
    older_preset = {"learning_rate": 0.00123}
    edit_json(out / "run.json", values=record["values"] | older_preset, identity=record["identity"] | older_preset)
    assert quick(out, steps=6, resume=True).resumed_from_step == 4
    assert run.read_record(out)["values"]["learning_rate"] == 0.00123


@pytest.mark.parametrize("theirs", ['{"experiment": 3}', "[1, 2]", '{"format_version": "2"}', "null"])
def test_someone_elses_record_is_neither_resumed_nor_replaced(tmp_path, theirs):
    write(tmp_path, "run.json", theirs)
    with pytest.raises(UserError, match="run.json was not written by hf_lm_course"):
        quick(tmp_path, resume=True)
    with pytest.raises(UserError, match="did not write.*run.json"):
        quick(tmp_path, overwrite=True)


def test_a_damaged_record_gives_advice_that_works(out):
    write(out, "run.json", '{"format_ver')
    with pytest.raises(UserError, match="damaged.*--overwrite"):
        quick(out, resume=True)
    assert quick(out, overwrite=True).steps == 4


def test_a_finished_model_without_its_checkpoint_is_not_restarted(out):
    (out / "checkpoint" / "state.safetensors").unlink()
    with pytest.raises(UserError, match="no checkpoint to go on from"):
        quick(out, steps=20, resume=True)


def test_an_output_folder_inside_the_corpus_is_not_read_as_text(tmp_path):
    write(tmp_path, "a.txt", "\n".join(SENTENCES[:50]))
    quick(tmp_path / "model", corpus=tmp_path)
    assert quick(tmp_path / "model", corpus=tmp_path, resume=True).resumed_from_step == 4


def test_a_second_run_into_the_same_folder_is_refused(tmp_path):
    with run.open_run(tmp_path, RunOptions()), pytest.raises(UserError, match="Another run"):
        quick(tmp_path, overwrite=True)


def test_a_full_disk_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    save_file = run.save_file

    def fill_up(tensors, path, metadata):
        if json.loads(metadata["progress"])["step"] > 2:
            path.write_bytes(b"half")
            raise OSError(28, "No space left on device")
        save_file(tensors, path, metadata)

    with monkeypatch.context() as patch:
        patch.setattr(run, "save_file", fill_up)
        with pytest.raises(UserError, match="No space left.*--resume"):
            quick(tmp_path, save_every=2)
    assert quick(tmp_path, resume=True).resumed_from_step == 2


@posix_only
def test_saved_files_follow_the_umask(tmp_path):
    before = os.umask(0o027)
    try:
        quick(tmp_path)
    finally:
        os.umask(before)
    assert {stat.S_IMODE((tmp_path / name).stat().st_mode) for name in contents(tmp_path)} == {0o640}
