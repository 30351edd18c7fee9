import json

import pytest
import torch
from helpers import random_model
from torch.utils.flop_counter import FlopCounterMode

from hf_lm_course import UserError, lecture_sizes, load, size
from hf_lm_course.inference.size import count_parameters, size_of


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
        ("rnn", {"cell": "gru", "embedding_size": 8}),
    ],
)
def test_it_counts_every_variant_exactly(family, settings):
    model = random_model(family, num_hidden_layers=5, **settings)
    assert sum(count_parameters(model.config).values()) == model.num_parameters()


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
    assert "experts" in size("DeepSeek-V3").note
    assert "cross-attention" in size("transformer-base").note


def test_flops_match_pytorchs_count_and_only_attention_grows_with_context():
    model = random_model("masked")
    with FlopCounterMode(display=False) as counter:
        model(torch.randint(24, (1, 32)), output_attentions=True)
    assert size_of(model.config, 1, 32).flops_per_token[32] == counter.get_total_flops() / 32
    assert len(set(size(model="rnn").flops_per_token.values())) == 1


def test_refusals():
    with pytest.raises(UserError, match="depends on its corpus"):
        size(model="ngram")
    with pytest.raises(UserError, match="no setting 'hiden_size'"):
        size("gpt-3", set={"hiden_size": 8})


def test_a_named_model_takes_no_preset():
    with pytest.raises(UserError, match="shape of its own"):
        size("gpt-2", preset="large")
