"""The assignments' solutions, against peers: our n-gram, PyTorch's autograd, a stock Llama, and the textbook."""

import inspect
import math

import numpy as np
import pytest
import torch
from transformers import LlamaConfig, LlamaForCausalLM

import hf_lm_course
from hf_lm_course.exercises import EXERCISES
from hf_lm_course.exercises.assignments import autodiff, gpt, ngram, post_training
from hf_lm_course.exercises.assignments.given import TableModel, with_test_weights
from hf_lm_course.lessons.sources import CHAPTERS
from hf_lm_course.textbook import dpo, grpo
from hf_lm_course.textbook import ngram as textbook_ngram

SIZES = {
    "vocab_size": 300,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
}
LLAMAS_NAMES = {
    "embed_tokens": "model.embed_tokens",
    "blocks": "model.layers",
    "attention_norm": "input_layernorm",
    "mlp_norm": "post_attention_layernorm",
    "attention": "self_attn",
    "norm": "model.norm",
    **{name: f"{name[0]}_proj" for name in ("query", "key", "value", "output")},
    **{name: f"{name}_proj" for name in ("gate", "up", "down")},
}


@pytest.mark.parametrize("name", [name for name in CHAPTERS if name.startswith("assignment")])
def test_an_assignment_asks_for_150_to_300_lines(name):
    sources = [inspect.getsource(EXERCISES[step].solution) for step in CHAPTERS[name].exercises]
    assert 150 <= sum(source.count("\n") for source in sources) <= 300


def test_the_tokenizer_learns_the_lectures_merges_and_loses_nothing():
    corpus = ["hug"] * 10 + ["pug"] * 5 + ["pun"] * 12 + ["bun"] * 4 + ["hugs"] * 5
    tokenizer = ngram.ByteTokenizer(ngram.learn_bpe(corpus, 259))
    assert [tokenizer.decode([token]) for token in (256, 257, 258)] == ["ug", "un", "hug"]
    text = "L’œuf\u202f:  « oui »\t_1 🦊\n"
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_kneser_ney_is_the_textbooks():
    documents = np.random.default_rng(0).zipf(1.6, (200, 12)).clip(max=40).tolist()
    peer = textbook_ngram.KneserNey([list(map(str, document)) for document in documents], order=3)
    model = ngram.KneserNeyModel(documents, 3, vocab_size=len(peer.vocabulary) - 1)
    for history, context in [([ngram.BOS], ("<s>",)), ([ngram.BOS, 7, 1, 2], ("1", "2"))]:
        for token, word in [(1, "1"), (9, "9"), (ngram.EOS, "</s>")]:
            assert model.probability(token, history) == pytest.approx(peer.probability(word, context))


def test_the_engine_trains_as_pytorch_does():
    rng = np.random.default_rng(0)
    contexts, targets = autodiff.make_windows(rng.integers(5, size=41).tolist(), 3)
    weights = autodiff.initial_weights(5, 3, 4, 6, rng)
    twin = {name: torch.tensor(node.value, requires_grad=True) for name, node in weights.items()}
    optimizer = torch.optim.AdamW(twin.values(), lr=0.1, weight_decay=0.01)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 9)
    expected = []
    for _ in range(9):
        hidden = torch.tanh(twin["table"][contexts].flatten(1) @ twin["W"] + twin["b"])
        loss = torch.nn.functional.cross_entropy(hidden @ twin["U"] + twin["c"], torch.tensor(targets))
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(twin.values(), 1.0)
        optimizer.step()
        schedule.step()
        expected.append(loss.item())
    assert autodiff.fit(weights, [(contexts, targets)] * 9, 0.1) == pytest.approx(expected, abs=1e-4)


def test_the_gpt_is_a_llama():
    model = with_test_weights(gpt.MyGPTForCausalLM(gpt.MyGPTConfig(**SIZES))).eval()
    llama = LlamaForCausalLM(LlamaConfig(**SIZES, eos_token_id=None)).eval()
    renamed = {
        ".".join(LLAMAS_NAMES.get(part, part) for part in name.split(".")): weight
        for name, weight in model.state_dict().items()
    }
    llama.load_state_dict(renamed)
    ids = torch.tensor([[5, 9, 2, 7]])
    torch.testing.assert_close(model(ids, labels=ids).loss, llama(ids, labels=ids).loss)
    expected = llama.generate(ids, do_sample=False, max_new_tokens=8)[0, 4:].tolist()
    assert gpt.greedy_with_cache(model, ids[0].tolist(), 8) == expected


def test_the_gpt_keeps_the_rules():
    tokenizer = hf_lm_course.train_tokenizer(["le renard mange la poule"], tokenizer="char")
    model = with_test_weights(gpt.MyGPTForCausalLM(gpt.MyGPTConfig(**SIZES)))
    assert [verdict.message for verdict in hf_lm_course.check((model, tokenizer)) if not verdict.passed] == []


def test_dpo_and_grpo_are_the_textbooks():
    torch.manual_seed(0)
    model, reference = TableModel(torch.randn(4, 4)), TableModel(torch.randn(4, 4))
    as_functions = (lambda ids: model.table[ids], lambda ids: reference.table[ids])
    prompts, chosen, rejected = [[1], [2, 3]], [[2, 0], [0]], [[3], [1, 1, 0]]
    gains = [post_training.answer_gains(model, reference, prompts, answers) for answers in (chosen, rejected)]
    expected = dpo.dpo_loss(*as_functions, list(map(dpo.Pair, prompts, chosen, rejected)), 0.3)
    torch.testing.assert_close(post_training.preference_loss(*gains, 0.3), expected)

    groups = [grpo.Group([1], chosen, [1, 0]), grpo.Group([2, 3], rejected, [0.5, 2])]
    loss = post_training.grpo_loss(model, reference, [group._asdict() for group in groups], 0)
    expected = grpo.grpo_loss(*as_functions, groups, 0)
    torch.testing.assert_close(post_training.kl_estimate(*gains), grpo.drift(*gains))
    torch.testing.assert_close(torch.autograd.grad(loss, model.table), torch.autograd.grad(expected, model.table))


def test_the_measures_by_hand():
    assert post_training.lipogram_reward("Un chat, un blé.") == 2 / 5
    assert post_training.pass_at_k(4, 1, 2) == 0.5
    assert post_training.distinct_share([[1, 2, 1, 2], [3]], 2) == 2 / 3
    uniform = TableModel(torch.zeros(4, 4))
    assert post_training.sft_loss(uniform, [[1], [2, 3]], [[2, 0], [0]]).item() == pytest.approx(math.log(4))
