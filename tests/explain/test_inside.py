import json
import math
from itertools import product

import pytest
import torch
import transformers

import hf_lm_course
from hf_lm_course import UserError
from tests.support.helpers import CAUSAL_FAMILIES, random_model, tokenizer_for, written_model
from tests.support.stock_models import stock_pair


@pytest.fixture
def garden_path(tmp_path):
    unigrams = {"<s>": (0, 0), "a": (0.2, 0), "b": (0.2, 0), "c": (0.2, 0), "d": (0.2, 0), "</s>": 0.2}
    return written_model(tmp_path, unigrams, {"<s> a": 0.6, "<s> b": 0.4, "a c": 0.55, "a d": 0.45, "b d": 1.0})


def test_the_next_token_before_and_after(garden_path):
    found = hf_lm_course.next_tokens(garden_path, count=2, temperature=0.5)
    assert [each.token for each in found] == [" a", " b"]
    assert [(each.before, each.after) for each in found] == [
        pytest.approx((0.6, 36 / 52)),
        pytest.approx((0.4, 16 / 52)),
    ]


def test_the_beam_tree_by_hand(garden_path):
    tree = hf_lm_course.beam_tree(garden_path, beams=2, max_new_tokens=2)
    second = [
        (tree.nodes[node.parent].token + node.token, round(math.exp(node.log_prob), 2), node.fate, node.chosen)
        for node in tree.nodes
        if node.step == 2
    ]
    assert second[:3] == [(" b d", 0.4, "kept", True), (" a c", 0.33, "kept", False), (" a d", 0.27, "pruned", False)]


@pytest.mark.parametrize("family", CAUSAL_FAMILIES)
@pytest.mark.parametrize("beams", [1, 2, 4])
def test_the_traced_search_returns_what_generate_returns(trained, family, beams):
    loaded = hf_lm_course.load(trained(family))
    tree = hf_lm_course.beam_tree(loaded, "Le", beams=beams, max_new_tokens=9)
    inputs = loaded.tokenizer("Le", return_tensors="pt")
    found = loaded.model.generate(**inputs, do_sample=False, num_beams=beams, max_new_tokens=9, length_penalty=0.0)
    stock = found[0, inputs.input_ids.shape[1] :]
    assert "".join(node.token for node in tree.nodes if node.chosen) == loaded.tokenizer.decode(stock)
    assert tree.completion == hf_lm_course.generate(loaded, "Le", greedy=True, beams=beams, max_new_tokens=9).completion


def test_exhaustive_search_matches_brute_force(garden_path):
    found = hf_lm_course.exhaustive_search(garden_path, max_new_tokens=2)
    assert (found.greedy, found.best) == (" a c", " b d")
    model = random_model("causal", vocab_size=10)
    rows = torch.tensor([[2, *tokens] for tokens in product(range(10), repeat=3)])
    steps = model(rows).logits[:, :-1].log_softmax(-1).gather(2, rows[:, 1:, None])[..., 0]
    is_after_eos = (rows[:, :-1] == 3).cumsum(1) > 0
    totals = steps.masked_fill(is_after_eos, 0).sum(1)
    found = hf_lm_course.exhaustive_search((model, tokenizer_for(["a b c"], "word")))
    assert found.best_log_prob == pytest.approx(totals.max().item(), abs=1e-5)


def test_influence_and_bias_by_hand(garden_path, tmp_path):
    model = written_model(
        tmp_path,
        {"<s>": 0, "il": (0.25, 0), "elle": (0.25, 0), "roi": 0.25, "reine": 0.25},
        {"il roi": 0.8, "il reine": 0.2, "elle roi": 0.1, "elle reine": 0.9},
    )
    found = hf_lm_course.influence(model, "il elle")
    assert found.prediction == " reine"
    assert dict(found.sways) == pytest.approx({" il": 0, " elle": math.log(0.9 / 0.2)}, abs=1e-5)
    leanings = hf_lm_course.probe_bias(model, "il", "elle", ["reine", "roi"])
    assert [(each.completion, each.log2_ratio) for each in leanings] == [
        ("roi", pytest.approx(3)),
        ("reine", pytest.approx(math.log2(2 / 9))),
    ]


def test_attention_and_positions(trained, cli):
    found = hf_lm_course.attention(trained("causal"), "Le renard")
    assert (found.tokens[1:], found.weights[1][0][0]) == (["Le", " renard"], [1, 0, 0])
    sinusoids = hf_lm_course.position_table("sinusoidal", length=3, width=2)
    assert sinusoids.rows[2] == pytest.approx([math.sin(2), math.cos(2)])
    rope = json.loads(cli("explain", "positions", trained("causal"), "--json"))
    assert rope["rows"][3][0] == pytest.approx(math.cos(3))
    alibi = hf_lm_course.position_table((random_model("causal", position_encoding="alibi"), None))
    assert alibi.rows[3] == pytest.approx([-3 / 16, -3 / 256])  # the slopes of two heads
    with pytest.raises(UserError, match="has no attention"):
        hf_lm_course.attention(trained("rnn"), "Le")


def test_a_stock_models_attention_leaves_it_as_it_was():
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=300, n_embd=8, n_layer=1, n_head=2))
    assert hf_lm_course.attention((model, tokenizer_for(["a"])), "a").weights[0][1][0] == [1, 0]
    assert model.config._attn_implementation == "sdpa"


def test_a_masked_model_fills_one_mask_at_a_time(trained):
    drafts = hf_lm_course.sample_masked(trained("masked"), "Le", length=3, seed=0)
    assert [draft.count("[MASK]") for draft in drafts] == [2, 1, 0]
    assert " mangent" in dict(hf_lm_course.fill_mask(trained("masked"), "Les vaches [MASK] de l'herbe."))


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        (["next"], "after"),
        (["beams"], "pruned"),
        (["search"], "explored"),
        (["attention"], "1.000"),
        (["influence"], "nats lost"),
        (["bias", "La"], "log2_ratio"),
    ],
)
def test_the_commands_print(trained, cli, command, shown):
    assert shown in cli("explain", command[0], trained("causal"), "Le", *command[1:])


def uniform_attention(module, query, key, value, attention_mask, **options):
    weights = query.new_full((*query.shape[:3], key.shape[2]), 1 / key.shape[2])
    return (weights @ value).transpose(1, 2), weights


def hidden_attention(*inputs, **options):
    return uniform_attention(*inputs, **options)[0], None


@pytest.mark.parametrize("name", ["llama", "bert", "ours"])
def test_an_attention_function_that_is_registered_is_the_one_shown(name):
    transformers.AttentionInterface.register("uniform", uniform_attention)
    transformers.AttentionInterface.register("hidden", hidden_attention)
    if name == "ours":
        model = random_model("causal")
        tokenizer = tokenizer_for(["Le roi"], "word")
    else:
        model, tokenizer = stock_pair(name)
    model.set_attn_implementation("uniform")
    found = hf_lm_course.attention((model, tokenizer), "Le roi")
    assert found.weights[1][0][0] == pytest.approx([1 / len(found.tokens)] * len(found.tokens))
    model.set_attn_implementation("hidden")
    with pytest.raises(UserError, match="returns no weights"):
        hf_lm_course.attention((model, tokenizer), "Le roi")


def test_bias_finds_the_words_of_a_character_model(tmp_path):
    texts = ["il est roi", "elle est reine"] * 5
    hf_lm_course.train(texts, out=tmp_path, model="ngram", tokenizer="char", set={"order": 8}, valid="none")
    leanings = {leaning.completion: leaning for leaning in hf_lm_course.probe_bias(tmp_path, "il est", "elle est")}
    assert leanings["roi"].first > 0.5
    assert leanings["reine"].second > 0.5
    assert leanings["roi"].log2_ratio > 0 > leanings["reine"].log2_ratio


def test_influence_runs_only_on_the_tokens_that_the_model_can_see():
    model = random_model("causal", max_position_embeddings=4)
    tokenizer = tokenizer_for(["a b c d e"], "word")
    passes = []
    model.register_forward_hook(lambda module, inputs, output: passes.append(len(output.logits)))
    found = hf_lm_course.influence((model, tokenizer), "a b c d e " * 400)
    assert sum(passes) == 5

    ids = tokenizer("a b c d e").input_ids[1:]
    log_prob, token = model(torch.tensor([ids[1:]])).logits[0, -1].log_softmax(0).max(0)
    shortened = torch.tensor([ids[:place] + ids[place + 1 :] for place in range(5)])
    expected = log_prob - model(shortened).logits[:, -1].log_softmax(-1)[:, token]
    assert [loss for _, loss in found.sways] == pytest.approx([0] * 1995 + expected.tolist(), abs=1e-5)


@pytest.mark.parametrize(
    ("family", "function", "options"),
    [
        ("rnn", "influence", {"prompt": "Le roi " * 1000}),
        ("rnn", "exhaustive_search", {"max_new_tokens": 10**6}),
        ("rnn", "beam_tree", {"max_new_tokens": 10**6}),
        ("word2vec", "sample_masked", {"length": 10**6}),
    ],
)
def test_a_view_that_would_take_too_long_is_refused_at_once(trained, family, function, options):
    with pytest.raises(UserError, match="at most"):
        getattr(hf_lm_course, function)(trained(family), **options)
