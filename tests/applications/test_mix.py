import json
import math
import shutil

import numpy as np
import pytest
import torch
import transformers

import hf_lm_course
from hf_lm_course import UserError, evaluate, load, mix
from hf_lm_course.applications.mix import fit_weights
from tests.support.helpers import SENTENCES, random_model, run_python, tokenizer_for

VALID = SENTENCES[:20]
TOKENIZER = tokenizer_for(SENTENCES, "char")
IDS = {"vocab_size": len(TOKENIZER), "bos_token_id": 2, "eos_token_id": 3, "pad_token_id": 0}


@pytest.fixture(scope="module")
def members(tmp_path_factory):
    folder = tmp_path_factory.mktemp("members")
    torch.manual_seed(0)
    gpt2 = transformers.GPT2Config(**IDS, n_embd=16, n_layer=1, n_head=2, n_positions=24, initializer_range=0.3)
    models = {
        "causal": random_model("causal", **IDS, tie_word_embeddings=True),
        "rnn": random_model("rnn", **IDS),
        "gpt2": transformers.GPT2LMHeadModel(gpt2),
    }
    for name, model in models.items():
        model.save_pretrained(folder / name)
        TOKENIZER.save_pretrained(folder / name)
    hf_lm_course.train(SENTENCES[20:40], out=folder / "ngram", model="ngram", tokenizer=folder / "rnn", valid="none")
    return {name: folder / name for name in ["ngram", *models]}


@pytest.fixture(scope="module")
def mixed(members, tmp_path_factory):
    """A mixture of all four, in which each counts."""
    out = tmp_path_factory.mktemp("mixed")
    mix(list(members.values()), valid=VALID, out=out)
    config = json.loads((out / "config.json").read_text())
    (out / "config.json").write_text(json.dumps(config | {"weights": [0.1, 0.2, 0.3, 0.4]}))
    return out


def test_em_finds_the_peak_that_calculus_gives():
    # 3 log(0.1 + 0.8 w) + log(0.9 - 0.8 w) peaks at w = 13/16. No model can give the last token.
    probabilities = np.array([[0.9, 0.1]] * 3 + [[0.1, 0.9], [0, 0]])
    with np.errstate(divide="ignore"):
        assert fit_weights(np.log(probabilities) - 800) == pytest.approx([13 / 16, 3 / 16], abs=1e-4)


def test_it_is_the_weighted_sum_of_its_members(members, mixed):
    ids = TOKENIZER("Le renard mange", return_tensors="pt").input_ids
    parts = [load(folder).model(ids).logits.softmax(-1) for folder in members.values()]
    expected = 0.1 * parts[0] + 0.2 * parts[1] + 0.3 * parts[2] + 0.4 * parts[3]
    model = transformers.AutoModelForCausalLM.from_pretrained(mixed)
    output = model(ids, labels=ids)
    torch.testing.assert_close(output.logits.exp(), expected)
    torch.testing.assert_close(output.loss, -expected[0, :-1].gather(1, ids[0, 1:, None]).log().mean())
    assert [verdict.message for verdict in hf_lm_course.check(mixed) if not verdict.passed] == []


@pytest.mark.parametrize("beams", [1, 3])
def test_generation_goes_past_the_context_and_needs_neither_cache_nor_batch(mixed, beams):
    model = load(mixed).model
    prompts = ["Le renard mange", "La"]
    options = {"do_sample": False, "num_beams": beams, "max_new_tokens": 12, "min_new_tokens": 12}
    batch = model.generate(**TOKENIZER(prompts, return_tensors="pt", padding=True, padding_side="left"), **options)
    for row, prompt in zip(batch, prompts, strict=True):
        alone = model.generate(**TOKENIZER(prompt, return_tensors="pt"), use_cache=False, **options)
        assert row[-12:].tolist() == alone[0, -12:].tolist()


@pytest.mark.parametrize("other", ["rnn", "causal"])
def test_the_command_reports_what_eval_then_measures(cli, members, tmp_path, other):
    text = tmp_path / "valid.txt"
    text.write_text("\n".join([*VALID, " ".join(VALID)]), encoding="utf-8")  # the last is longer than any window
    copies = [shutil.copytree(members[name], tmp_path / name) for name in ("ngram", other)]
    result = json.loads(cli("mix", *copies, "--valid", text, "--out", tmp_path / "mix", "--json"))
    alone = [evaluate(copy, text).bits_per_byte for copy in copies]
    for copy in copies:
        shutil.rmtree(copy)
    together = evaluate(result["path"], text).bits_per_byte
    assert [member["bits_per_byte"] for member in result["members"]] == pytest.approx(alone)
    assert result["mixture"]["bits_per_byte"] == pytest.approx(together)
    assert together < min(alone) + 1e-6
    assert math.isclose(sum(result["weights"]), 1)


def test_what_cannot_be_mixed_is_refused(members, tmp_path):
    causal = load(members["causal"]).model
    normalising = tokenizer_for(SENTENCES, "char", normalize=True)
    assert normalising.get_vocab() == TOKENIZER.get_vocab()
    for other, message in [
        ([], "two models or more"),
        ([(causal, normalising)], "differ in their folding"),
        ([(causal, tokenizer_for(["abc"], "char"))], "differ in their vocabularies"),
        ([(random_model("masked", **IDS), TOKENIZER)], "takes a causal"),
    ]:
        with pytest.raises(UserError, match=message):
            mix([members["ngram"], *other], valid=VALID, out=tmp_path / "mix")
    with pytest.raises(UserError, match="input"):
        mix([members["ngram"], members["rnn"]], valid=VALID, out=members["rnn"], overwrite=True)
    both = mix([members["ngram"], members["rnn"]], valid=VALID, out=tmp_path / "both").path
    with pytest.raises(UserError, match="fine-tuned"):
        hf_lm_course.finetune(both, [{"source": "a", "target": "b"}] * 9, task="complete", out=tmp_path / "mix")
    assert not (tmp_path / "mix").exists()


@pytest.mark.slow
def test_it_runs_without_this_package(mixed, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_MODULES_CACHE", str(tmp_path))
    script = (
        "import sys; sys.modules['hf_lm_course'] = None; from transformers import pipeline;"
        "pipe = pipeline('text-generation', sys.argv[1], trust_remote_code=True);"
        "print(ascii(pipe('Le', max_new_tokens=8, do_sample=False)[0]['generated_text']))"
    )
    expected = hf_lm_course.generate(mixed, "Le", max_new_tokens=8, greedy=True).text
    assert run_python("-c", script, mixed, cwd=tmp_path).strip() == ascii(expected)
