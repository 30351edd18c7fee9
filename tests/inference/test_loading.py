"""Folders whose parts do not belong together, and models that a caller is still training."""

import json
import shutil

import pytest
import torch
import transformers

import hf_lm_course
from hf_lm_course import UserError, load
from hf_lm_course.inference import loading
from tests.support.helpers import SENTENCES, random_model, tokenizer_for
from tests.support.stock_models import STOCK, save_pair, stock_pair
from tests.support.stored_formats import FIXTURES


@pytest.fixture
def folder(trained, tmp_path):
    return shutil.copytree(trained("causal"), tmp_path / "model")


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text(encoding="utf-8")) | changes), encoding="utf-8")


def test_another_tokenizer_of_the_same_size_is_refused(folder):
    size = len(load(folder).tokenizer)
    other = tokenizer_for([text[::-1] for text in SENTENCES] + SENTENCES[:300], vocab_size=size)
    assert len(other) == size
    other.save_pretrained(folder)
    with pytest.raises(UserError, match="not the one that its model was saved with"):
        load(folder)


def test_added_tokens_do_not_make_a_tokenizer_another(folder):
    loaded = load(folder)
    loaded.tokenizer.add_tokens(["zorglub"])
    loaded.model.resize_token_embeddings(len(loaded.tokenizer), mean_resizing=False)
    copy = load(save_pair(loaded.model, loaded.tokenizer, folder.with_name("resized")))
    assert [token.text for token in hf_lm_course.score(copy, "zorglub", no_eos=True)[0].tokens] == ["zorglub"]


def test_a_folder_that_recorded_no_vocabulary_is_checked_by_size(tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1" / "ngram", tmp_path / "model")
    tokenizer_for(["a b"], "word").save_pretrained(folder)
    with pytest.raises(UserError, match="it has 9 tokens, and the model has 290"):
        load(folder)


@pytest.mark.parametrize(
    ("model", "tokenizer", "message"),
    [
        ("llama", "gpt2", "it has 440 tokens"),
        ("gpt2", "llama", "it has 256 tokens"),
        ("roberta", "gpt2", "ordinary token"),
    ],
)
def test_a_stock_model_with_anothers_tokenizer_is_refused(tmp_path, model, tokenizer, message):
    network, _ = stock_pair(model)
    network.config.eos_token_id = 3
    with pytest.raises(UserError, match=message):
        load(save_pair(network, STOCK[tokenizer][1](), tmp_path))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_hidden_layers": 1}, "fewer layers"),
        ({"num_hidden_layers": 9}, "lacks some of its weights"),
        ({"hidden_size": 64}, "does not fit its weights"),
        ({"hidden_size": "32"}, "hidden_size must be of type int, not '32'"),
        ({"qk_norm": "false"}, "qk_norm must be of type bool"),
        ({"max_position_embeddings": None}, "max_position_embeddings must be of type int"),
        ({"architectures": 5}, "Cannot load"),
    ],
)
def test_an_edited_config_is_refused(folder, changes, message):
    edit_config(folder, **changes)
    with pytest.raises(UserError, match=message):
        load(folder)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("gpt2", {"n_layer": 1}, "fewer layers"),
        ("bert", {"num_hidden_layers": 1}, "fewer layers"),
        ("llama", {"hidden_size": "16"}, "hidden_size"),
    ],
)
def test_an_edited_stock_config_is_refused(tmp_path, name, changes, message):
    edit_config(save_pair(*stock_pair(name), tmp_path), **changes)
    with pytest.raises(UserError, match=message):
        load(tmp_path)


@pytest.mark.parametrize("file", ["tokenizer.json", "tokenizer_config.json", "config.json"])
@pytest.mark.parametrize("content", ["", "[]"])
def test_an_emptied_file_is_named(folder, file, content):
    (folder / file).write_text(content)
    with pytest.raises(UserError, match=file):
        hf_lm_course.score(folder, "Le roi")


@pytest.mark.parametrize("content", ["[1, 2]", '{"experiment": 7}', "not JSON"])
def test_someone_elses_run_json_is_ignored(folder, content, monkeypatch):
    warnings = []
    monkeypatch.setattr(loading, "warn", lambda note, **arguments: warnings.append(note))
    (folder / "run.json").write_text(content)
    assert load(folder).is_causal
    assert warnings == []


def test_an_encoder_with_a_next_token_head_is_not_causal():
    model, tokenizer = stock_pair("bert")
    with pytest.raises(UserError, match="takes a causal"):
        hf_lm_course.score((transformers.BertLMHeadModel(model.config), tokenizer), "Le roi")


def test_a_pair_whose_tokenizer_is_too_large_is_refused():
    with pytest.raises(UserError, match="has only 24 tokens"):
        hf_lm_course.score((random_model("causal"), tokenizer_for(SENTENCES)), "Le roi")


def test_a_model_that_prefers_the_cpu_stays_there(trained, monkeypatch):
    monkeypatch.setattr(loading, "pick_device", lambda name: torch.device("meta"))
    assert load(trained("ngram")).model.device.type == "cpu"
    assert load(trained("causal")).model.device.type == "meta"
    assert load(trained("ngram"), device="cuda").model.device.type == "meta"


CALLS = {
    "score": lambda pair: hf_lm_course.score(pair, "a b"),
    "evaluate": lambda pair: hf_lm_course.evaluate(pair, ["a b"]),
    "pairs": lambda pair: hf_lm_course.pairs(pair, [("a b", "b a")]),
    "attention": lambda pair: hf_lm_course.attention(pair, "a b"),
    "position_table": hf_lm_course.position_table,
    "load": lambda pair: load(pair).context,
}
CAUSAL_CALLS = CALLS | {
    "generate": lambda pair: hf_lm_course.generate(pair, "a", seed=0).text,
    "beams": lambda pair: hf_lm_course.generate(pair, "a", beams=2, max_new_tokens=5).text,
    "chat": lambda pair: hf_lm_course.chat(pair, seed=0).reply("a").text,
    "next_tokens": hf_lm_course.next_tokens,
    "beam_tree": hf_lm_course.beam_tree,
    "exhaustive_search": hf_lm_course.exhaustive_search,
    "influence": lambda pair: hf_lm_course.influence(pair, "a b"),
    "probe_bias": lambda pair: hf_lm_course.probe_bias(pair, "a", "b"),
}
MASKED_CALLS = CALLS | {
    "fill_mask": lambda pair: hf_lm_course.fill_mask(pair, "a [MASK]"),
    "sample_masked": lambda pair: hf_lm_course.sample_masked(pair, seed=0),
}


@pytest.mark.parametrize(("family", "calls"), [("causal", CAUSAL_CALLS), ("masked", MASKED_CALLS)])
def test_a_pair_runs_in_eval_mode_and_comes_back_in_its_own(family, calls):
    tokenizer = tokenizer_for(["a b c d"], "word")
    model = random_model(family, vocab_size=len(tokenizer), dropout=0.5)
    for name, call in calls.items():
        expected = call((model.eval(), tokenizer))
        model.train()
        model.base_model.layers[0].eval()  # as if it were frozen
        modes = [module.training for module in model.modules()]
        assert call((model, tokenizer)) == expected, name
        assert [module.training for module in model.modules()] == modes, name
