"""Every command that writes, with outputs that overlap its inputs, and stopped at any moment."""

import json
import os
import random
import shutil
import stat
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from filelock import FileLock

from hf_lm_course import UserError, export_model, import_model, load, train
from hf_lm_course.storage.outputs import is_output_folder, output_file, output_folder, recover
from tests.support.helpers import SENTENCES, contents, posix_only, write

TINY = "--preset tiny --steps 2 --set hidden_size=16"
# Each command, and the name of its output. The words that start with in/ are its inputs.
COMMANDS = {
    "train": (f"train in/corpus.txt --valid in/valid.txt --tokenizer in/causal {TINY}", "out"),
    "compare": ("compare in/corpus.txt --test in/valid.txt --models ngram,in/causal --preset tiny", "out"),
    "finetune": ("finetune in/causal in/labels.csv --task classify --valid none --steps 2", "out"),
    "train from": ("train in/corpus.txt --from in/causal --steps 2 --keep-every 1", "out"),
    "mix": ("mix in/causal in/ngram --valid in/valid.txt", "out"),
    "translate": ("translate in/seq2seq --file in/valid.txt --max-new-tokens 3", "out.txt"),
    "attention": ("explain attention in/causal Le", "out.svg"),
    "import": ("import in/ngram.arpa", "out"),
    "export a file": ("export in/ngram --format arpa", "out.arpa"),
    "export a folder": ("export in/llama --format llama", "out"),
    "tokenizer": ("tokenizer train in/texts --vocab-size 300", "out"),
    "score": ("score in/ngram --file in/valid.txt", "out.csv"),
    "correct": ("correct in/ngram --file in/valid.txt --words in/texts", "out.txt"),
    "rescore": ("rescore in/ngram in/lists.csv", "out.csv"),
    "plot": ("vectors plot in/word2vec roi reine renard", "out.png"),
    "space": ("space in/ngram --no-starters --words in/corpus.txt", "out"),
}
DISK_CALLS = ("replace", "rename", "unlink", "rmdir", "fsync")


@pytest.fixture(scope="module")
def sources(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    (folder / "texts").mkdir()
    write(folder, "corpus.txt", "\n".join(SENTENCES[:200]))
    write(folder, "texts/more.txt", "\n".join(SENTENCES[:100]))
    write(folder, "valid.txt", "\n".join(SENTENCES[200:203]))
    write(folder, "labels.csv", "text,label\nLe roi,one\nLes rois,many\n")
    write(folder, "lists.csv", "id,hypothesis,score\n1,Le roi,-1\n1,Le rois,-1\n")
    for family in ("ngram", "causal", "word2vec", "seq2seq"):
        shutil.copytree(trained(family), folder / family)
    export_model(trained("ngram"), format="arpa", out=folder / "ngram.arpa")
    train(SENTENCES[:50], out=folder / "llama", preset="llama", steps=1, valid="none", set={"hidden_size": 16})
    return folder


@pytest.fixture
def here(sources, tmp_path, monkeypatch):
    """The current folder, with a copy of the inputs in in/."""
    shutil.copytree(sources, tmp_path / "in")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def overlapping_outputs(source, name, rng):
    """Outputs that are `source`, hold it, link to it or lie in it, each under a new name if it takes one."""

    def fresh(with_folder=False):
        place = Path(f"place{rng.randrange(10**9)}")
        place.mkdir()
        if with_folder:
            (place / name).mkdir()
        return place / name

    some_file = source
    if source.is_dir():
        some_file = rng.choice(sorted(file for file in source.glob("[!.]*") if file.is_file()))
    symbolic = fresh()
    symbolic.symlink_to(source.resolve())
    through_a_link = fresh()
    through_a_link.symlink_to(source.parent.resolve())
    hard = fresh()
    hard.hardlink_to(some_file)
    holds_a_symbolic_link = fresh(with_folder=True)
    (holds_a_symbolic_link / "README.md").symlink_to(some_file.resolve())
    holds_a_hard_link = fresh(with_folder=True)
    (holds_a_hard_link / "tokenizer.json").hardlink_to(some_file)

    outputs = [source, source.resolve(), Path("in/texts/../..") / source, some_file, source.parent, Path()]
    outputs += [symbolic, through_a_link / source.name, hard, holds_a_symbolic_link, holds_a_hard_link]
    if (source / "config.json").exists():
        outputs += [source / name, symbolic / "deeper" / name]
    return outputs


@posix_only
@pytest.mark.parametrize("command", COMMANDS)
def test_an_output_that_overlaps_an_input_is_refused(cli, here, command):
    line, name = COMMANDS[command]
    rng = random.Random(command)
    before = contents(here / "in")
    inputs = [Path(word) for word in line.replace(",", " ").split() if word.startswith("in/")]
    if command == "correct":
        inputs.remove(Path("in/valid.txt"))  # a text may be corrected in place
    for source in inputs:
        for out in overlapping_outputs(source, name, rng):
            # Some commands look at the output's name first, and find nothing that they could write under it.
            with pytest.raises(SystemExit, match="input|holds a model|name of a|written as .(csv|svg)"):
                cli(*line.split(), "--out", out, "--overwrite")
    assert contents(here / "in") == before


@contextmanager
def before_disk_calls(action):
    """Call `action` just before each call that changes the disk."""
    busy = False

    def watched(call):
        def wrapper(*arguments, **keywords):
            nonlocal busy
            if not busy:
                busy = True
                try:
                    action()
                finally:
                    busy = False
            return call(*arguments, **keywords)

        return wrapper

    with pytest.MonkeyPatch.context() as patch:
        for name in DISK_CALLS:
            patch.setattr(os, name, watched(getattr(os, name)))
        yield


@contextmanager
def left_by_kills(folder, chance, rng):
    """Copies of a folder from random moments. Each is what a kill would have left, since no clean-up has run on it."""
    copies = []

    def take_copy():
        if rng.random() < chance:
            copies.append(shutil.copytree(folder, folder.with_name(f"killed{len(copies)}")))

    with before_disk_calls(take_copy):
        yield copies


def assert_old_or_new(out, old, new):
    if (out / "config.json").exists():  # other tools load it as it stands
        assert contents(out) in (old, new)
    recover(out)
    assert contents(out) in (old, new)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_kill_at_a_random_moment_leaves_the_old_result_or_the_new(cli, here, command):
    line, name = COMMANDS[command]
    out = here / "place" / name
    if out.suffix:
        out.parent.mkdir()
        out.write_text("the earlier result")
        chance = 1.0
    elif command == "tokenizer":
        cli("tokenizer", "train", "in/valid.txt", "--tokenizer", "char", "--out", out)
        chance = 1.0
    else:
        shutil.copytree(here / "in" / "word2vec", out)
        chance = 0.05 if command == "space" else 0.4
    if out.is_dir():
        write(out, "notes.txt", "mine")
    inputs = contents(here / "in")
    old = contents(out)

    with left_by_kills(out.parent, chance, random.Random(command)) as copies:
        cli(*line.split(), "--out", out, "--overwrite")
    new = contents(out)
    assert new != old
    assert new.get("notes.txt") == old.get("notes.txt")
    assert contents(here / "in") == inputs
    assert len(copies) >= 3
    for copy in copies:
        assert_old_or_new(copy / name, old, new)


def fill(folder, files, **options):
    with output_folder(folder, overwrite=True, **options) as scratch:
        for name, content in files.items():
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_bytes(content)


OLD = {"config.json": b"old", "weights": b"old", "stale/file": b"old"}
NEW = {"config.json": b"new", "weights": b"new", "fresh/file": b"new"}


@pytest.mark.parametrize("failure", [KeyboardInterrupt, PermissionError])
def test_an_error_at_any_step_of_a_swap_leaves_one_whole_result(tmp_path, failure):
    """PermissionError is what Windows gives for a file that another program has open."""
    outcomes = []
    for failing_step in range(40):
        out = tmp_path / str(failing_step)
        fill(out, OLD)
        steps = iter(range(1000))

        def fail_once(steps=steps, failing_step=failing_step):
            if next(steps) == failing_step:
                raise failure

        with suppress(failure), before_disk_calls(fail_once):
            fill(out, NEW)
        outcomes.append(contents(out))
        fill(out, NEW)
        assert contents(out) == NEW
    assert all(outcome in (OLD, NEW) for outcome in outcomes)
    assert outcomes[0] == OLD
    assert outcomes[-1] == NEW


def test_a_swap_that_cannot_even_be_undone_is_finished_later(tmp_path, monkeypatch):
    fill(tmp_path, OLD)
    replace = os.replace

    def fail_once_the_weights_have_left(origin, destination):
        if not (tmp_path / "weights").exists():
            raise OSError(5, "Input/output error")
        replace(origin, destination)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", fail_once_the_weights_have_left)
        with pytest.raises(OSError, match="Input/output"):
            fill(tmp_path, NEW)
    recover(tmp_path)
    assert contents(tmp_path) == NEW


def test_a_model_loads_after_a_kill_in_the_middle_of_a_swap(here):
    out = shutil.copytree(here / "in" / "word2vec", here / "place" / "out")
    with left_by_kills(out.parent, 1.0, random.Random(0)) as copies:
        import_model("in/ngram.arpa", out=out, overwrite=True)
    half_swapped = [copy / "out" for copy in copies if not (copy / "out" / "config.json").exists()]
    assert load(half_swapped[len(half_swapped) // 2]).family == "ngram"


@pytest.mark.release
@pytest.mark.parametrize("seed", range(4))
def test_a_real_kill_leaves_a_model_that_loads(here, seed):
    out = shutil.copytree(here / "in" / "word2vec", here / "out")
    line, _ = COMMANDS["train"]
    with subprocess.Popen([sys.executable, "-m", "hf_lm_course", *line.split(), "--out", out, "--overwrite"]) as child:
        while child.poll() is None and not list(out.glob(".*/loss.png")):
            time.sleep(0.001)
        time.sleep(random.Random(seed).uniform(0, 0.1))
        child.kill()
    assert load(out).family in ("word2vec", "causal")


@pytest.mark.parametrize("command", [command for command, (_, name) in COMMANDS.items() if name == "out"])
def test_a_busy_folder_is_refused(cli, here, command):
    line, _ = COMMANDS[command]
    (here / "out").mkdir()
    with FileLock(here / "out" / ".lock"), pytest.raises(SystemExit, match="Another run"):
        cli(*line.split(), "--out", "out", "--overwrite")


def test_only_our_own_unchanged_files_are_replaced(tmp_path):
    fill(tmp_path, OLD)
    write(tmp_path, "weights", "edited")
    write(tmp_path, "stale/file", "edited")
    with pytest.raises(UserError, match="changed since: weights\\."):
        fill(tmp_path, NEW)
    (tmp_path / "weights").unlink()
    fill(tmp_path, NEW)
    assert contents(tmp_path) == NEW | {"stale/file": b"edited"}


def test_a_downloaded_folder_cannot_name_files_outside_it(tmp_path):
    theirs = write(tmp_path, "run.json", "cut sh")
    out = tmp_path / "out"
    fill(out, OLD)
    write(out, ".hf_lm_course.swap", json.dumps({"source": ".x", "old": ["../run.json"], "new": []}))
    with pytest.raises(UserError, match="damaged"):
        recover(out)
    assert theirs.exists()


def test_another_tools_record_does_not_make_a_folder_ours(tmp_path, trained):
    write(tmp_path, "run.json", '{"name": "my experiment"}')
    write(tmp_path, "comparison.json", "[1, 2]")
    assert not is_output_folder(tmp_path)
    assert is_output_folder(trained("ngram"))


@posix_only
def test_a_named_file_keeps_its_mode_and_its_link(tmp_path):
    real = write(tmp_path, "real.txt", "old")
    real.chmod(0o640)
    link = tmp_path / "link.txt"
    link.symlink_to(real)
    with pytest.raises(UserError, match="--overwrite"), output_file(link):
        pass
    with output_file(link, overwrite=True) as scratch:
        scratch.write_text("new")
    assert link.is_symlink()
    assert real.read_text() == "new"
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


@posix_only
def test_an_output_that_a_corpus_links_to_is_refused(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "elsewhere").mkdir()
    book = write(tmp_path, "elsewhere/book.txt", "text")
    (tmp_path / "corpus" / "linked").symlink_to(book.parent)
    with pytest.raises(UserError, match="input"), output_file(book, inputs=[tmp_path / "corpus"], overwrite=True):
        pass
    with pytest.raises(UserError, match="input"):
        fill(book.parent, NEW, inputs=[tmp_path / "corpus"])


def test_a_loaded_model_still_guards_the_folder_that_it_came_from(here):
    loaded = load("in/llama")
    for model in (loaded, (loaded.model, loaded.tokenizer)):
        with pytest.raises(UserError, match="is the input"):
            export_model(model, format="llama", out="in/llama", overwrite=True)
