import json

import pytest
import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

from hf_lm_course import UserError, lecture_sizes, load, size
from hf_lm_course.families import FAMILIES
from hf_lm_course.families.size import size_of
from tests.support.helpers import random_model


@pytest.mark.parametrize("family", ["causal", "masked", "rnn", "word2vec"])
def test_it_counts_the_saved_models_exactly(trained, family, cli):
    found = json.loads(cli("size", trained(family), "--json"))
    assert found["parameters"] == sum(found["parts"].values()) == load(trained(family)).model.num_parameters()


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("causal", {"bias": True, "norm_type": "batch", "position_encoding": "learned", "tie_word_embeddings": True}),
        ("causal", {"gated_mlp": True, "num_key_value_heads": 1, "norm_placement": "post"}),
        ("masked", {"head_transform": True, "embedding_norm": True, "type_vocab_size": 2}),
        ("causal", {"mlp": "moe", "num_experts": 3, "position_encoding": "alibi"}),
        ("rnn", {"cell": "gru", "embedding_size": 8}),
    ],
)
def test_it_counts_every_variant_exactly(family, settings):
    model = random_model(family, num_hidden_layers=5, **settings)
    assert size_of(FAMILIES[family], model.config, 1, 1).parameters == model.num_parameters()


def test_the_lectures_figures():
    counted = {row["name"]: row["parameters"] for row in lecture_sizes()}
    for name, figure in {
        "gpt-2": 1.5e9,
        "bert-base": 110e6,
        "bert-large": 340e6,
        "gpt-3": 175e9,
        "llama-3": 405e9,
    }.items():
        assert counted[name] == pytest.approx(figure, rel=0.05)
    assert size("word2vec").parts == {"embeddings": 662_109 * 300, "head": 662_109 * 300}


def test_deepseek_has_the_total_and_the_active_weights_of_its_paper():
    found = size("DeepSeek-V3")
    assert found.parameters == pytest.approx(671e9, rel=0.07)
    assert found.active_parameters == pytest.approx(37e9, rel=0.07)


def test_a_token_meets_only_its_experts():
    dense = size(preset="tiny")
    mixture = size(preset="tiny", set={"mlp": "moe", "num_experts": 8, "num_experts_per_tok": 1})
    routers = 2 * 8 * 64
    assert mixture.parts["mlp"] == 8 * dense.parts["mlp"] + routers
    assert mixture.active_parameters == dense.parameters + routers
    assert mixture.flops_per_token[64] == dense.flops_per_token[64] + 2 * routers


def test_setting_a_presets_own_width_changes_nothing():
    assert size(preset="tiny", set={"hidden_size": 64}).parameters == size(preset="tiny").parameters == 192_832
    assert size(model="rnn", set={"hidden_size": 320}).parameters == size(model="rnn").parameters


@pytest.mark.parametrize(
    ("model_type", "head"),
    [
        ("lm_course_causal", "SequenceClassification"),
        ("lm_course_masked", "TokenClassification"),
        ("bert", "SequenceClassification"),
        ("gpt2", "SequenceClassification"),
        ("gpt2", "CausalLM"),
    ],
)
def test_it_counts_a_classifier_with_its_own_head(tmp_path, model_type, head):
    shape = {"vocab_size": 50, "hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "num_labels": 5}
    config = transformers.AutoConfig.for_model(model_type, **shape)
    model = getattr(transformers, f"AutoModelFor{head}").from_config(config)
    model.save_pretrained(tmp_path)
    found = size(tmp_path)
    assert found.parameters == sum(found.parts.values()) == model.num_parameters()


@pytest.mark.parametrize("name", ["word2vec", "gpt-2", "lecture"])
def test_a_folder_comes_before_an_example_of_its_name(tmp_path, monkeypatch, cli, name):
    monkeypatch.chdir(tmp_path)
    model = random_model("rnn")
    model.save_pretrained(name)
    assert json.loads(cli("size", name, "--json"))["parameters"] == model.num_parameters()


def test_flops_match_pytorchs_count_and_only_attention_grows_with_context():
    model = random_model("masked")
    with FlopCounterMode(display=False) as counter:
        model(torch.randint(24, (1, 32)), output_attentions=True)
    assert size_of(FAMILIES["masked"], model.config, 1, 32).flops_per_token[32] == counter.get_total_flops() / 32
    assert len(set(size(model="rnn").flops_per_token.values())) == 1


def test_refusals():
    with pytest.raises(UserError, match="depends on its corpus"):
        size(model="ngram")
    with pytest.raises(UserError, match="no setting 'hiden_size'"):
        size("gpt-3", set={"hiden_size": 8})


def test_a_named_model_takes_no_preset():
    with pytest.raises(UserError, match="shape of its own"):
        size("gpt-2", preset="large")
