"""A text followed through a Transformer: the logit lens, and heads switched off."""

import copy
import json

import pytest
import torch

import hf_lm_course
from hf_lm_course import UserError
from tests.support.helpers import random_model, tokenizer_for
from tests.support.stock_models import CAUSAL, stock_pair

TEXT = "Le roi mange la"


def ours(**settings):
    return random_model("causal", **settings), tokenizer_for([TEXT], "word")


def probabilities(logits, guesses):
    return pytest.approx([logits.softmax(0)[guess.id].item() for guess in guesses], abs=1e-5)


@pytest.mark.parametrize("name", CAUSAL)
def test_each_depth_of_the_lens_is_the_model_cut_there(name):
    model, tokenizer = stock_pair(name)
    found = hf_lm_course.trace((model, tokenizer), TEXT)
    ids = torch.tensor([found.ids])
    whole = model(ids, output_hidden_states=True)
    assert [guess.probability for guess in found.prediction] == probabilities(whole.logits[0, -1], found.prediction)
    assert found.embedding.vector == pytest.approx(whole.hidden_states[0][0, -1].tolist(), abs=1e-5)

    config = copy.deepcopy(model.config)
    config.num_hidden_layers = 1
    shallow = type(model)(config).eval()
    shallow.load_state_dict(model.state_dict(), strict=False)
    logits = shallow(ids).logits[0, -1]
    first = found.layers[0]
    assert [guess.probability for guess in first.guesses] == probabilities(logits, first.guesses)
    assert first.final_rank == 1 + logits.argsort(descending=True).tolist().index(found.prediction[0].id)


@pytest.mark.parametrize(
    "settings",
    [{}, {"norm_placement": "post"}, {"norm_type": "batch"}, {"norm_type": "instance"}, {"mlp": "moe"}],
    ids=str,
)
def test_our_own_variants_give_the_figures_of_the_other_views(settings):
    pair = ours(**settings)
    found = hf_lm_course.trace(pair, TEXT)
    expected = hf_lm_course.next_tokens(pair, TEXT, count=5)
    assert [guess.token for guess in found.prediction] == [each.token for each in expected]
    assert [guess.probability for guess in found.prediction] == pytest.approx(
        [each.before for each in expected], abs=1e-5
    )
    assert found.layers[1].attention[1] == pytest.approx(hf_lm_course.attention(pair, TEXT).weights[1][1][-1], abs=1e-6)


def test_a_layer_adds_its_two_outputs_to_the_vector():
    found = hf_lm_course.trace(ours(), TEXT)
    first = found.layers[0]
    total = torch.tensor([found.embedding.vector, first.attention_output, first.mlp_output]).sum(0)
    assert first.vector == pytest.approx(total.tolist(), abs=1e-5)


SECOND_HEAD = slice(8, 16)


@pytest.mark.parametrize(
    ("name", "weights_of_the_head"),
    [
        ("ours", lambda model: model.model.layers[1].attention.output.weight[:, SECOND_HEAD]),
        ("gpt2", lambda model: model.transformer.h[1].attn.c_proj.weight[SECOND_HEAD]),
        ("smollm", lambda model: model.model.layers[1].self_attn.o_proj.weight[:, SECOND_HEAD]),
    ],
)
def test_a_head_switched_off_is_a_head_whose_weights_are_zero(name, weights_of_the_head):
    model, tokenizer = ours() if name == "ours" else stock_pair(name)
    found = hf_lm_course.trace((model, tokenizer), TEXT, heads_off=[(2, 2)])
    ids = torch.tensor([found.ids])
    assert [guess.probability for guess in found.intact] == probabilities(model(ids).logits[0, -1], found.intact)
    with torch.no_grad():
        weights_of_the_head(model).zero_()
        logits = model(ids).logits[0, -1]
    assert [guess.logit for guess in found.prediction] == pytest.approx(logits.topk(5).values.tolist(), abs=1e-5)
    assert found.shifts[0].altered == pytest.approx(float(logits.softmax(0)[found.intact[0].id]), abs=1e-6)
    assert found.prediction != found.intact


@pytest.mark.parametrize("name", ["ours", "gpt2"])
def test_someone_who_uses_the_model_in_the_middle_of_a_trace_sees_nothing_of_it(name):
    model, tokenizer = ours() if name == "ours" else stock_pair(name)
    ids = torch.tensor([[4, 5, 6]])
    before = model(ids).logits
    meanwhile = []

    def interrupt(module, inputs, output):
        if module is not model.get_input_embeddings():  # it is the twin's
            meanwhile.append(model(ids).logits)

    model.get_input_embeddings().register_forward_hook(interrupt)
    hf_lm_course.trace((model, tokenizer), TEXT, heads_off=[(1, 1)])
    assert len(meanwhile) == 2
    assert all(torch.allclose(logits, before, atol=1e-6) for logits in meanwhile)


def test_what_cannot_be_traced_is_refused(trained):
    for family in ("rnn", "ngram", "masked"):
        with pytest.raises(UserError, match="takes a causal Transformer"):
            hf_lm_course.trace(trained(family), TEXT)
    with pytest.raises(UserError, match="2 layers of 2 head"):
        hf_lm_course.trace(ours(), TEXT, heads_off=[(1, 3)])
    with pytest.raises(UserError, match="heads_off cannot be"):
        hf_lm_course.trace(ours(), TEXT, heads_off=(1, 2))
    with pytest.raises(UserError, match="at most"):
        hf_lm_course.trace(ours(), "la " * 40)


def test_the_command(trained, cli):
    arguments = ("explain", "trace", trained("causal"), "Le renard", "--heads-off", "1:1", "--heads-off", "2:1")
    assert json.loads(cli(*arguments, "--json"))["heads_off"] == [[1, 1], [2, 1]]
    assert "altered" in cli(*arguments)
    with pytest.raises(SystemExit, match="LAYER:HEAD"):
        cli(*arguments[:-1], "2")
