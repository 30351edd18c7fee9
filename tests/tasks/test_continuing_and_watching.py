"""Going on from a model, other budgets, watching a run, and what a comparison concludes."""

import json

import pytest
import torch
import transformers

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.comparison.statistics import is_within_noise, scaling_laws
from hf_lm_course.comparison.table import Contender
from hf_lm_course.training.run import read_metrics
from tests.support.helpers import SENTENCES, SMALL, assert_same_weights, tokenizer_for, weights, write

TINY = {"preset": "tiny", "set": SMALL["causal"]}
NEW_TEXT = ["The quick fox jumps over the dog."] * 40


@pytest.mark.parametrize("family", ["causal", "rnn", "masked"])
def test_training_goes_on_from_a_model_and_leaves_it_alone(trained, tmp_path, family):
    before = weights(trained(family))
    hf_lm_course.train(NEW_TEXT, from_=trained(family), out=tmp_path, steps=25, valid="none")
    old, new = (hf_lm_course.score(model, NEW_TEXT[0])[0].log_prob for model in (trained(family), tmp_path))
    assert new > old + 20
    assert hf_lm_course.score(tmp_path, SENTENCES[0])[0].log_prob > old  # it still knows its French
    torch.testing.assert_close(weights(trained(family)), before, atol=0, rtol=0)


def test_a_stock_model_goes_on_as_a_stock_model(cli, tmp_path):
    config = transformers.GPT2Config(vocab_size=300, n_embd=16, n_layer=1, n_head=2, bos_token_id=2, eos_token_id=3)
    transformers.GPT2LMHeadModel(config).save_pretrained(tmp_path / "gpt2")
    tokenizer_for(SENTENCES, vocab_size=300).save_pretrained(tmp_path / "gpt2")
    command = ["train", write(tmp_path, "a.txt", "\n".join(NEW_TEXT)), "--from", tmp_path / "gpt2", "--steps", 20]
    cli(*command, "--out", tmp_path / "new")
    assert type(hf_lm_course.load(tmp_path / "new").model) is transformers.GPT2LMHeadModel
    old, new = (hf_lm_course.evaluate(tmp_path / name, NEW_TEXT[:1]).loss for name in ("gpt2", "new"))
    assert new < old
    with pytest.raises(SystemExit, match="input is never written over"):
        cli(*command, "--out", tmp_path / "gpt2", "--overwrite")
    with pytest.raises(SystemExit, match="leave out --vocab-size"):
        cli(*command, "--out", tmp_path / "other", "--vocab-size", 400)


def test_a_counted_model_cannot_go_on(trained, tmp_path):
    with pytest.raises(UserError, match="takes a Transformer or an RNN"):
        hf_lm_course.train(NEW_TEXT, from_=trained("ngram"), out=tmp_path)


def test_budgets_in_tokens_and_in_words(tmp_path):
    assert hf_lm_course.train(SENTENCES, out=tmp_path / "a", tokens=2000, **TINY).steps == 4  # of 16 x 32 tokens
    words = len(" ".join(SENTENCES).split())
    by_words = hf_lm_course.train(SENTENCES, out=tmp_path / "b", words=words, valid="none", **TINY)
    by_epochs = hf_lm_course.train(SENTENCES, out=tmp_path / "c", epochs=1, valid="none", **TINY)
    assert by_words.steps == pytest.approx(by_epochs.steps, abs=1)


def test_watching_a_run_keeps_models_draws_curves_and_changes_nothing(corpus, tmp_path):
    order = [("Le roi mange.", "mange roi Le."), ("La vache dort.", "vache dort La.")]
    pairs = write(tmp_path, "order.tsv", "\n".join(map("\t".join, [("good", "bad"), *order])))
    seen = []

    def callback(snapshot):
        seen.append(snapshot.step)
        pairs.unlink(missing_ok=True)  # they are read once
        return {"mine": hf_lm_course.score(snapshot.model, "Le roi")[0].log_prob + torch.rand(()).item()}

    options = {"steps": 20, "preset": "tiny", "set": SMALL["causal"] | {"dropout": 0.1}}
    result = hf_lm_course.train(
        corpus, out=tmp_path / "a", keep_every="log", track=pairs, callbacks=callback, **options
    )
    hf_lm_course.train(corpus, out=tmp_path / "b", **options)
    assert_same_weights(tmp_path / "a", tmp_path / "b")
    assert [folder.name for folder in sorted((tmp_path / "a").glob("step-*"))] == [f"step-{2**n:06}" for n in range(5)]
    curve = {entry["step"]: entry for entry in read_metrics(tmp_path / "a") if "mine" in entry}
    assert list(curve) == seen == [0, 1, 2, 4, 5, 8, 10, 15, 16, 20]
    assert curve[16]["pairs/order.tsv"] == hf_lm_course.pairs(tmp_path / "a" / "step-000016", order).accuracy
    assert result.metrics["pairs/order.tsv"] == 1
    assert (tmp_path / "a" / "tracked.png").exists()

    hf_lm_course.train(corpus, out=tmp_path / "a", overwrite=True, **options)
    assert not list((tmp_path / "a").glob("step-*/model.safetensors"))  # they would pass for the new run's


def test_compare_gives_settings_tokens_flops_and_a_law(corpus, cli, tmp_path):
    flags = ["--vary", "hidden_size=8,16,32", "--preset", "tiny", "--steps", 6, "--seeds", 2]
    assert "Scaling law of causal" in cli("compare", corpus, "--out", tmp_path, *flags)
    for row in json.loads((tmp_path / "results.json").read_bytes()):
        assert row["name"] == f"causal hidden_size={row['settings']['hidden_size']}"
        assert row["tokens"] == 6 * 16 * 64
        assert 2 < row["flops"] / row["tokens"] / row["parameters"] < 6  # the embeddings cost no arithmetic
    assert (tmp_path / "scaling.png").exists()


def test_the_law_finds_a_known_exponent():
    rows = [Contender("", "", bits_per_byte=9 * size**-0.1, parameters=size, series="a") for size in (10, 500, 9000)]
    [law] = scaling_laws(rows)
    assert (law.coefficient, law.exponent) == pytest.approx((9, 0.1))
    assert scaling_laws(rows[:2]) == []


@pytest.mark.parametrize(("gap", "expected"), [(0.022, True), (0.024, False)])
@pytest.mark.parametrize("diverged", [0, 2])
def test_noise_is_judged_by_students_t(gap, expected, diverged):
    """With 3 sound runs each and a spread of 0.01, the limit is 2.776 x 0.01 x sqrt(2 / 3) = 0.0227."""
    runs = {"runs": 3 + diverged, "diverged_runs": diverged}
    rows = [Contender("", "", bits_per_byte=mean, spread=0.01, **runs) for mean in (1, 1 + gap)]
    assert is_within_noise(*rows) == expected
