"""Absurd sizes are refused at once, a long line takes little memory, and size is more than a count of rows."""

import tracemalloc

import pytest

import hf_lm_course as lm
from hf_lm_course import UserError
from hf_lm_course.applications import score
from hf_lm_course.options import FinetuneOptions
from hf_lm_course.tasks.finetuning.labelling import Classify
from hf_lm_course.tasks.finetuning.settings import choose_values
from tests.support.helpers import SENTENCES, random_model, tokenizer_for, write


@pytest.mark.parametrize("decode", [lm.generate, lm.translate])
def test_beams_have_a_limit(decode):
    with pytest.raises(UserError, match="beams.*1000"):
        decode("no-model", "Le roi", beams=100_000)


@pytest.mark.parametrize(
    ("model", "setting", "limit"), [("ngram", "order", 1000), ("causal", "num_experts", 1024)], ids=str
)
def test_orders_and_experts_have_a_limit(tmp_path, model, setting, limit):
    with pytest.raises(UserError, match=f"{setting} must be at most {limit}"):
        lm.train(SENTENCES[:9], out=tmp_path, model=model, steps=1, set={setting: limit + 1})


def test_ranks_have_a_limit(trained, tmp_path):
    data = write(tmp_path, "a.csv", "text,label\na,1\nb,2\n")
    with pytest.raises(UserError, match="lora_rank.*4096"):
        lm.finetune(trained("causal"), data, task="classify", lora=True, set={"lora_rank": 4097}, out=tmp_path / "out")


@pytest.mark.parametrize("depth", [200, 100_000])
def test_nesting_has_a_limit(trained, tmp_path, depth):
    path = write(tmp_path, "a.jsonl", f'{{"text": "Le roi", "notes": {"[" * depth}{"]" * depth}}}\n')
    with pytest.raises(UserError, match="line 1"):
        lm.evaluate(trained("ngram"), path)


def peak_bytes(work):
    """Of Python's objects and NumPy's arrays."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_a_long_line_makes_no_object_for_each_token(trained, cli, tmp_path):
    line = " ".join(SENTENCES * 25)
    path = write(tmp_path, "line.txt", line)
    model = trained("ngram")
    commands = [["filter", model, path, "--max-bits-per-byte", 9], ["score", model, "--file", path, "--by", "sentence"]]
    for command in commands:
        assert peak_bytes(lambda command=command: cli(*command)) < 30 * len(line)


def test_a_very_long_text_gets_the_score_that_its_details_would_give(trained, monkeypatch):
    text = " ".join(SENTENCES[:20])
    [detailed] = lm.score(trained("causal"), text)
    monkeypatch.setattr(score, "LONGEST_DETAILED_TEXT", 100)
    [whole] = lm.score(trained("causal"), text, by="sentence")
    assert whole.log_prob == pytest.approx(detailed.log_prob)
    assert (whole.word_count, whole.token_count) == (len(detailed.words), len(detailed.tokens))
    with pytest.raises(UserError, match="--by sentence"):
        lm.score(trained("causal"), text)


def test_large_tables_do_not_make_a_large_model():
    def learning_rate(**settings):
        loaded = lm.load((random_model("causal", vocab_size=400, **settings), tokenizer_for(SENTENCES, vocab_size=400)))
        values = choose_values(loaded, Classify.tuning, FinetuneOptions(), {})
        return loaded.model.num_parameters(), values["learning_rate"]

    parameters, rate = learning_rate(ngram_embeddings=True, ngram_rows=1_400_000)
    assert parameters > 20_000_000
    assert rate == learning_rate()[1]
