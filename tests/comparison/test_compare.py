import csv
import io
import json
import random
import re
import shutil
import textwrap

import pytest

import hf_lm_course
from hf_lm_course import UserError, compare, evaluate, train
from hf_lm_course.common.errors import Interrupted
from hf_lm_course.comparison import runs as compare_runs
from hf_lm_course.corpus.sketch import MOST_HASHES, Sketch
from hf_lm_course.training.run import read_record
from tests.support.helpers import FAMILIES, SENTENCES, matching, write

QUICK = {"preset": "tiny", "steps": 8, "set": {"hidden_size": 16}}


def test_all_five_families_on_one_split(cli, tmp_path):
    corpus = write(tmp_path, "<b>corpus.txt", "\n".join(SENTENCES))
    test = write(tmp_path, "test.txt", "\n".join(SENTENCES[9:0:-1]))
    out = tmp_path / "out"
    rows = json.loads(cli("compare", corpus, "--out", out, "--test", test, "--preset", "tiny", "--steps", 8, "--json"))
    assert sorted(row["name"] for row in rows) == sorted(FAMILIES)
    ranked = sorted(evaluate(row["path"], test).bits_per_byte for row in rows[:3])
    assert [row["bits_per_byte"] for row in rows] == [*ranked, None, None]
    assert all(row["pseudo_perplexity"] for row in rows[3:])
    assert [row["name"] for row in rows if row["lossy"]] == ["word2vec"]
    assert len({read_record(out / family)["identity"]["corpus"] for family in FAMILIES}) == 1
    assert json.loads((out / "results.json").read_text()) == rows
    table = csv.DictReader(io.StringIO((out / "results.csv").read_text(encoding="utf-8-sig")))
    assert [row["name"] for row in table] == [row["name"] for row in rows]
    page = (out / "results.html").read_text()
    assert "<svg" in page
    assert "&lt;b&gt;corpus" in page
    assert not re.search(r'(src|href)="[^#]', page)  # it needs no other file


def test_ablations_over_seeds_with_a_run_that_diverges(corpus, tmp_path):
    rows = compare(
        corpus, out=tmp_path, vary={"learning_rate": [1e30, 0.02], "tokenizer": "char,bpe"}, seeds=2, **QUICK
    )
    assert [row.note for row in rows] == ["", "", "diverged", "diverged"]
    assert [bool(row.spread) for row in rows] == [True, True, False, False]
    assert {row.runs for row in rows} == {2}
    assert rows[0].name == "causal learning_rate=0.02 tokenizer=bpe"


def test_models_already_trained_and_unknown_words(trained, corpus, tmp_path):
    rows = compare(corpus, out=tmp_path, models=["ngram", trained("rnn")], tokenizer="word", test=["Le dragon mange."])
    assert [(row.name, row.unknown_rate, row.note) for row in rows] == [
        (str(trained("rnn")), 0, ""),
        ("ngram", 0.2, "has unknown tokens"),
    ]


def test_trained_models_are_ranked_on_the_validation_text(trained, corpus, tmp_path):
    (row,) = compare(corpus, out=tmp_path, models=[trained("rnn")], valid=["Le dragon"])
    assert row.bits_per_byte == evaluate(trained("rnn"), ["Le dragon"]).bits_per_byte


def test_an_interrupted_comparison_resumes(corpus, tmp_path, monkeypatch):
    options = QUICK | {"models": "ngram,rnn,causal"}
    measure = compare_runs.measure
    measured = []

    def stop_at_the_second(loaded, *arguments):
        measured.append(loaded.name)
        if len(measured) == 2:
            raise Interrupted
        return measure(loaded, *arguments)

    whole = compare(corpus, out=tmp_path / "whole", **options)
    monkeypatch.setattr(compare_runs, "measure", stop_at_the_second)
    with pytest.raises(Interrupted):
        compare(corpus, out=tmp_path / "cut", **options)
    with pytest.raises(UserError, match="--resume"):
        compare(corpus, out=tmp_path / "cut", **options)
    with pytest.raises(UserError, match="steps was 8"):
        compare(corpus, out=tmp_path / "cut", resume=True, **options | {"steps": 9})
    resumed = compare(corpus, out=tmp_path / "cut", resume=True, **options)
    assert [(row.name, row.bits_per_byte) for row in resumed] == [(row.name, row.bits_per_byte) for row in whole]
    assert len(measured) == 4  # the n-gram was not done again


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vary": "norm_typ=rms"}, "Did you mean 'norm_type'"),
        ({"vary": "norm_type=rms,nope"}, "norm_type must be one of"),
        ({"vary": "tokenizer=bpe,chr"}, "Did you mean 'char'"),
        ({"vary": "hidden_size=64,50"}, "must be even"),
        ({"models": "causl"}, "Did you mean 'causal'"),
        ({"models": "ngram", "set": "cell=gru"}, "None of ngram"),
        ({"models": "causal,./missing"}, "missing"),
        ({"valid": "none"}, "no held-out text"),
    ],
)
def test_mistakes_are_found_before_any_training(corpus, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        compare(corpus, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_trained_model_is_flagged_where_it_may_know_the_held_out_blocks(trained, corpus, tmp_path):
    notes = {row.name: row.note for row in compare(corpus, out=tmp_path, models=["ngram", trained("ngram")])}
    assert not notes["ngram"]
    assert "may have trained on this text" in notes[str(trained("ngram"))]


def count_orders(out, orders="2,3", **options):
    return compare(SENTENCES[:200], out=out, models="ngram", vary={"order": orders}, preset="tiny", **options)


def without_hashes(out):
    record = read_record(out, "comparison.json")
    del record["identity"]["hashes of the tokenizers"]
    for result in record["runs"].values():
        del result["hash"]
    write(out, "comparison.json", json.dumps(record))
    for manifest in matching(out, "**/.hf_lm_course.json"):
        manifest.unlink()


@pytest.mark.parametrize("has_no_hashes", [False, True])
def test_a_baseline_that_was_replaced_is_measured_again(trained, corpus, tmp_path, has_no_hashes):
    baseline = shutil.copytree(trained("ngram"), tmp_path / "baseline")
    options = {"out": tmp_path / "out", "models": [baseline], "test": SENTENCES[5:0:-1]}
    (before,) = compare(corpus, **options)
    if has_no_hashes:
        without_hashes(tmp_path / "out")
    train(SENTENCES[:50], out=baseline, model="ngram", tokenizer="char", set={"order": 1}, overwrite=True)
    (after,) = compare(corpus, resume=True, **options)
    assert after.bits_per_byte == evaluate(baseline, SENTENCES[5:0:-1]).bits_per_byte > 2 * before.bits_per_byte


@pytest.mark.parametrize("has_no_hashes", [False, True])
def test_a_row_whose_model_was_replaced_is_refused_and_a_missing_one_is_trained_again(tmp_path, has_no_hashes):
    before = count_orders(tmp_path)
    row = tmp_path / "ngram_order=2"
    train(["something else"], out=row, model="ngram", overwrite=True)
    if has_no_hashes:
        without_hashes(tmp_path)
    with pytest.raises(UserError, match="ngram_order=2 no longer holds"):
        count_orders(tmp_path, resume=True)
    shutil.rmtree(row)
    after = count_orders(tmp_path, resume=True)
    assert [row.bits_per_byte for row in after] == [row.bits_per_byte for row in before]


def test_overwriting_removes_the_old_rows_and_leaves_the_users_files(tmp_path):
    count_orders(tmp_path)
    notes = write(tmp_path, "ngram_order=2/notes.txt", "mine")
    rows = count_orders(tmp_path, "1,4", overwrite=True)
    assert all(evaluate(row.path, ["Le roi"]).tokens for row in rows)
    assert not (tmp_path / "ngram_order=3").exists()
    assert [file.name for file in notes.parent.glob("[!.]*")] == ["notes.txt"]


def test_someone_elses_record_is_refused(tmp_path):
    write(tmp_path, "comparison.json", '{"runs": [1, 2]}')
    with pytest.raises(UserError, match="comparison.json was not written by hf_lm_course"):
        count_orders(tmp_path, resume=True)


def words_at_random(seed, lines):
    rng = random.Random(seed)
    words = ["".join(rng.choices("abcdefghé", k=4)) for _ in range(300)]
    return [" ".join(rng.choices(words, k=15)) for _ in range(lines)]


def test_a_model_that_has_read_the_test_is_unranked_and_so_is_its_mixture(tmp_path):
    training, valid, test = (words_at_random(seed, 60) for seed in range(3))
    rewrapped = textwrap.wrap(" ".join(test[:30]).replace("a", "A"), 50)
    honest, cheat, mixture = (str(tmp_path / name) for name in ("honest", "cheat", "mixture"))
    first = hf_lm_course.train(training, valid=valid, model="ngram", out=honest)
    second = hf_lm_course.train(training + rewrapped, valid=valid, model="ngram", tokenizer=honest, out=cheat)
    hf_lm_course.mix([honest, cheat], valid=valid, out=mixture)

    rows = hf_lm_course.compare(test, models=f"{cheat},{mixture},{honest}", out=tmp_path / "ranking")
    assert [(row.name, row.bits_per_byte is None) for row in rows] == [(honest, False), (cheat, True), (mixture, True)]
    assert re.fullmatch(r"has read about [45]\d% of the test", rows[1].note)
    seconds = [first.train_seconds, second.train_seconds, first.train_seconds + second.train_seconds]
    assert [row.train_seconds for row in rows] == pytest.approx(seconds)

    [tuned] = hf_lm_course.compare(valid, models=honest, out=tmp_path / "tuned")
    assert tuned.bits_per_byte
    assert tuned.note == "was tuned on this text"
    [new] = hf_lm_course.compare(training + test, valid=valid, test=test, models="ngram", out=tmp_path / "new")
    assert (new.bits_per_byte, new.note) == (None, "has read about 100% of the test")


def test_a_sketch_of_a_long_text_still_finds_a_small_part_of_it():
    long, other = words_at_random(0, 20_000), words_at_random(1, 200)
    sketch = Sketch.of(long)
    assert len(sketch.hashes) == MOST_HASHES
    assert Sketch.of(long[5000:5200]).share_within(sketch) == 1
    assert Sketch.of(other).share_within(sketch) == 0
    assert sketch == Sketch.of(long[:9000]) | Sketch.of(long[8999:])
