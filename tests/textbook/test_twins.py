"""Each textbook file is the oracle of its tuned twin, with which it shares its weights or its counts."""

import ast
import doctest
import importlib
import json
import math
import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch

import hf_lm_course
from hf_lm_course import textbook
from hf_lm_course.models.word2vec import Word2VecConfig, Word2VecModel
from hf_lm_course.textbook import (
    attention,
    bahdanau,
    bpe,
    cost,
    decoding,
    encoder_decoder,
    gpt,
    ngram,
    objectives,
    probability,
    rnn,
    tokens,
    training,
    word2vec,
)
from hf_lm_course.training.word2vec_kernel import compile_kernel
from tests.support.helpers import ROOT, SENTENCES, random_model, weights

FILES = sorted(Path(textbook.__file__).parent.glob("[a-z]*.py"))
IDS = torch.tensor([[2, 7, 9, 7, 23, 11, 5], [2, 8, 8, 8, 12, 20, 3]])
# The settings under which our Transformer is the textbook's.
GPT2 = {
    "norm_type": "layer",
    "position_encoding": "learned",
    "hidden_act": "gelu",
    "gated_mlp": False,
    "qk_norm": False,
    "bias": True,
    "hidden_size": 16,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 32,
}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_file_stands_alone_is_short_and_its_examples_hold(path):
    source = path.read_text(encoding="utf-8")
    imports = [ast.unparse(node) for node in ast.walk(ast.parse(source)) if type(node) in (ast.Import, ast.ImportFrom)]
    assert not [line for line in imports if line.startswith("from .") or "hf_lm_course" in line]
    assert len(source.splitlines()) <= 120
    assert doctest.testmod(importlib.import_module(f"hf_lm_course.textbook.{path.stem}")).failed == 0
    assert path.name in (ROOT / "docs" / "textbook.md").read_text(encoding="utf-8")


def test_the_same_words_are_unknown_as_to_our_tokenizer():
    texts = ["la poule voit la vache.", "la poule dort."]
    ours = hf_lm_course.train_tokenizer(texts, tokenizer="word")
    vocabulary = tokens.build_vocabulary(tokens.words(" ".join(texts)), size=100)
    ids = tokens.encode(tokens.words("la louve dort!"), vocabulary)
    assert tokens.decode(ids, vocabulary) == ours.tokenize("la louve dort!") == ["la", "[UNK]", "dort", "[UNK]"]


def test_the_units_are_those_of_evaluate(trained):
    text = "Le garçon fatigué habite dans le château."
    [score] = hf_lm_course.score(trained("ngram"), text)
    given = [math.exp(token.log_prob) for token in score.tokens]
    ours = hf_lm_course.evaluate(trained("ngram"), [text])
    assert probability.loss(given) == pytest.approx(ours.loss)
    assert probability.perplexity(given) == pytest.approx(ours.perplexity)
    assert probability.bits_per_byte(given, text) == pytest.approx(ours.bits_per_byte)
    assert probability.entropy([0.5, 0.25, 0.25, 0]) == 1.5


def test_the_envelope_agrees_with_size():
    ours = hf_lm_course.size("gpt-3")
    parameters = cost.parameters(vocab_size=50_257, width=12_288, layers=96)
    assert parameters == pytest.approx(ours.parameters, rel=1e-3)
    memory = sum(ours.memory[use] for use in ("weights", "gradients", "optimizer"))
    assert cost.training_bytes(parameters) == pytest.approx(memory, rel=1e-3)
    with_weights, between_tokens = cost.block_operations(length=6 * 768, width=768)
    assert with_weights == between_tokens


def test_bert_hides_the_shares_of_its_paper():
    ids = [7] * 40_000
    inputs, targets = objectives.masked_example(ids, mask_id=-1, vocab_size=10**6, rng=random.Random(0))
    chosen = [token for token, target in zip(inputs, targets, strict=True) if target == 7]
    assert len(chosen) / len(ids) == pytest.approx(0.15, abs=0.01)
    assert chosen.count(-1) / len(chosen) == pytest.approx(0.8, abs=0.02)
    assert chosen.count(7) / len(chosen) == pytest.approx(0.1, abs=0.02)


def test_bpe_learns_our_tokenizers_merges_and_encodes_alike():
    texts = [*SENTENCES[:150], "aaaaa  aaa, 1999 fois_2 !", "L’œuf\t: « oui »"]
    ours = hf_lm_course.train_tokenizer(texts, tokenizer="bpe", vocab_size=400)
    saved = json.loads(ours.backend_tokenizer.to_str())["model"]
    reserved = len(ours.all_special_ids) + 256  # our tokenizer also has a token for each byte
    merges = bpe.learn_merges(texts, 400 - reserved)
    assert len(merges) > 50
    assert [tuple(pair) for pair in saved["merges"]] == merges
    for text in [*texts[-2:], *SENTENCES[:20], "renardes   aaaa regardaient "]:
        pieces = bpe.encode(text, merges)
        assert ours.tokenize(text) == pieces
        assert bpe.decode(pieces) == text


@pytest.mark.parametrize("order", [1, 2, 4])
def test_kneser_ney_gives_our_ngrams_probabilities(tmp_path, order):
    rng = random.Random(0)
    words = [f"w{rank}" for rank in range(300)]
    zipf = [1 / (1 + rank) for rank in range(300)]  # many rare words, so that the discounts can be estimated
    sentences = [rng.choices(words, zipf, k=rng.randint(1, 9)) for _ in range(320)]
    texts = [" ".join(sentence) for sentence in sentences]
    hf_lm_course.train(
        texts[:300], out=tmp_path, model="ngram", tokenizer="whitespace", valid="none", set={"order": order}
    )
    ours = hf_lm_course.load(tmp_path)
    plain = ngram.KneserNey(sentences[:300], order)
    assert plain.discounts[1][1] != 0.5
    assert np.allclose(ours.model.config.discounts, [plain.discounts[n][1:] for n in range(1, order + 1)])
    expected = [plain.log_probability(sentence) for sentence in sentences[280:]]
    assert [score.log_prob for score in hf_lm_course.score(ours, texts[280:])] == pytest.approx(expected, rel=1e-5)
    context = ("w0", "w1", "w0")[: order - 1]
    assert sum(plain.probability(word, context) for word in plain.vocabulary) == pytest.approx(1)


@pytest.mark.parametrize("sources", [[4], [4, 6, 8]], ids=["skipgram", "cbow"])
def test_word2vec_has_the_loss_and_the_step_of_our_model_and_our_kernel(sources):
    target = 5
    noise = [1, 5, 2, 3, 3]  # one is the target itself, and one repeats
    before = np.random.default_rng(0).normal(0, 0.5, (2, 9, 16)).astype(np.float32)
    after = before.copy()
    loss = word2vec.loss(*before, sources, target, noise)
    word2vec.sgd_step(*after, sources, target, noise, rate=0.1)

    model = Word2VecModel(Word2VecConfig(vocab_size=9, hidden_size=16))
    matrices = {"embed_tokens.weight": torch.tensor(before[0]), "output.weight": torch.tensor(before[1])}
    model.load_state_dict(matrices, strict=False)
    example = {"targets": torch.tensor([target]), "negatives": torch.tensor([noise])}
    our_loss = model(torch.tensor([sources]), torch.ones(1, len(sources)), **example).loss
    our_loss.backward()
    assert our_loss.item() == pytest.approx(loss, rel=1e-5)
    assert np.allclose(before[0] - 0.1 * len(sources) * model.embed_tokens.weight.grad.numpy(), after[0], atol=1e-6)
    assert np.allclose(before[1] - 0.1 * model.output.weight.grad.numpy(), after[1], atol=1e-6)

    # Only the first word has a window, so this text holds one example.
    cbow = len(sources) > 1
    words = np.int32([target, *sources])
    reaches = np.int32([len(sources)] + [0] * len(sources))
    guesses = np.uint32([[target, *noise]] * len(words) * (1 if cbow else 2))
    kernel_result = compile_kernel(16, 6)(*before, words, np.zeros_like(words), reaches, guesses, cbow, 0.1)
    assert kernel_result == (pytest.approx(loss, rel=1e-5), 1)
    assert np.allclose(before, after, atol=1e-6)


@pytest.mark.parametrize("examples_of", [word2vec.cbow_examples, word2vec.skipgram_examples])
def test_word2vec_brings_together_the_words_that_share_their_neighbours(examples_of):
    sentences = [[0, 1, 2], [0, 3, 2], [4, 5, 6], [4, 7, 6]]
    examples = [example for sentence in sentences for example in examples_of(sentence, window=1)]
    vectors = word2vec.train(examples, vocab_size=8, epochs=100)
    assert word2vec.cosine(vectors[1], vectors[3]) > 0.9 > word2vec.cosine(vectors[1], vectors[5])


@pytest.mark.parametrize(("name", "cell"), [("elman", rnn.ElmanCell), ("gru", rnn.GRUCell), ("lstm", rnn.LSTMCell)])
def test_the_cells_give_our_rnns_logits(name, cell):
    ours = random_model("rnn", cell=name, num_hidden_layers=1)
    saved = ours.state_dict()
    plain = rnn.RecurrentLanguageModel(24, 16, cell(16))
    shared = {"embed_tokens.weight": saved["model.embed_tokens.weight"]}
    gates = [gate for gate, _ in plain.cell.named_children()]  # in the order in which PyTorch stacks them
    for kind in ("weight", "bias"):
        shared[f"lm_head.{kind}"] = saved[f"lm_head.{kind}"]
        for layer, stack in [("from_input", "ih"), ("from_state", "hh")]:
            for gate, rows in zip(gates, saved[f"model.cells.{kind}_{stack}_l0"].split(16), strict=True):
                shared[f"cell.{gate}.{layer}.{kind}"] = rows
    plain.load_state_dict(shared)
    torch.testing.assert_close(ours(IDS).logits, plain(IDS))


@pytest.mark.parametrize("positions", ["none", "sinusoidal", "rope"])
@pytest.mark.parametrize(("family", "mask"), [("causal", attention.causal_mask), ("masked", attention.full_mask)])
def test_attention_gives_what_our_first_block_adds(family, mask, positions):
    ours = random_model(family, position_encoding=positions, qk_norm=False, norm_type="layer", num_hidden_layers=1)
    saved = ours.state_dict()
    saved["model.layers.0.mlp.output.weight"].zero_()  # so that the block is its attention alone
    plain = attention.MultiHeadAttention(16, heads=2, rotary=positions == "rope")
    query, key, value = saved["model.layers.0.attention.qkv.weight"].chunk(3)
    output = saved["model.layers.0.attention.output.weight"]
    plain.load_state_dict({"query.weight": query, "key.weight": key, "value.weight": value, "output.weight": output})

    x = saved["model.embed_tokens.weight"][IDS[0]]
    if positions == "sinusoidal":
        x = x + attention.sinusoidal_positions(*x.shape)
    x = x + plain(ours.model.layers[0].attention_norm(x[None])[0], mask(len(x)))
    torch.testing.assert_close(ours.model(IDS[:1]).last_hidden_state, ours.model.final_norm(x[None]))


def plain_gpt(saved):
    plain = gpt.GPT(vocab_size=len(saved["lm_head.weight"]), context=32, width=16, heads=2, layers=2)
    renamed = {}
    for name, weight in saved.items():
        renamed[name.removeprefix("model.").replace("positions.table", "embed_positions")] = weight
    plain.load_state_dict(renamed)
    return plain


def test_the_gpt_gives_our_transformers_logits_and_loss():
    ours = random_model("causal", **GPT2)
    plain = plain_gpt(ours.state_dict())
    result = ours(IDS, labels=IDS)
    torch.testing.assert_close(result.logits, plain(IDS))
    torch.testing.assert_close(result.loss, training.next_token_loss(plain, IDS))


def test_the_loop_reaches_the_model_that_train_does(tmp_path):
    """The corpus fits in one row, so that row is every batch."""
    text = "le roi aime la reine"
    loop = {"learning_rate": 0.01, "warmup_steps": 2, "cooldown": 0.5, "max_grad_norm": 0.8, "weight_decay": 0.0}
    settings = GPT2 | loop | {"optimizer": "adamw", "zero_init": False}
    options = {"model": "causal", "preset": "small", "tokenizer": "char", "valid": "none"}
    # A step this small leaves the initial weights as they are.
    hf_lm_course.train([text], out=tmp_path / "start", steps=1, set=settings | {"learning_rate": 1e-30}, **options)
    hf_lm_course.train([text], out=tmp_path / "end", steps=8, set=settings, **options)

    ours = hf_lm_course.load(tmp_path / "end")
    batch = torch.tensor([[*ours.tokenizer(text).input_ids, ours.tokenizer.eos_token_id]])
    plain = plain_gpt(weights(tmp_path / "start"))
    losses = training.train(plain, [batch] * 8, **loop)
    assert losses[-1] < losses[0] - 1
    torch.testing.assert_close(ours.model(batch).logits, plain(batch), atol=1e-3, rtol=0)


def test_adamw_decays_as_pytorchs_does():
    torch.manual_seed(0)
    theirs = torch.randn(5, requires_grad=True)
    plain = theirs.detach().clone()
    their_optimizer = torch.optim.AdamW([theirs], lr=0.1, betas=(0.9, 0.99), weight_decay=0.3)
    plain_optimizer = training.AdamW([plain], weight_decay=0.3)
    for gradient in torch.randn(4, 5):
        theirs.grad = gradient
        their_optimizer.step()
        plain_optimizer.step([gradient], rate=0.1)
    torch.testing.assert_close(plain, theirs.detach())


def test_a_random_batch_holds_stretches_of_the_text():
    torch.manual_seed(0)
    batch = training.random_batch(torch.arange(5), batch_size=30, length=3)
    assert set(map(tuple, batch.tolist())) == {(0, 1, 2, 3), (1, 2, 3, 4)}


@pytest.mark.parametrize(
    ("options", "decoder", "arguments"),
    [
        ({"greedy": True}, decoding.greedy, {}),
        ({}, decoding.sample, {}),
        ({"temperature": 0.5}, decoding.sample, {"temperature": 0.5}),
        ({"top_k": 3}, decoding.sample, {"k": 3}),
        ({"top_p": 0.6}, decoding.sample, {"p": 0.6}),
        ({"temperature": 2, "top_k": 6, "top_p": 0.8}, decoding.sample, {"temperature": 2, "k": 6, "p": 0.8}),
        ({"beams": 2}, decoding.beam_search, {"width": 2}),
        ({"beams": 4}, decoding.beam_search, {"width": 4}),
    ],
    ids=["greedy", "sampling", "temperature", "top-k", "top-p", "all three", "2 beams", "4 beams"],
)
def test_the_decoders_write_what_generate_does(options, decoder, arguments):
    tokenizer = hf_lm_course.train_tokenizer(["a b c d e f g h i j k l m n o p q"], tokenizer="whitespace")
    model = random_model("causal", vocab_size=len(tokenizer), **GPT2)
    model.lm_head.weight.data *= 3  # a model that is surer of itself writes longer texts under beam search
    plain = plain_gpt(model.state_dict())

    @torch.no_grad()
    def next_logits(ids):
        return plain(torch.tensor([ids]))[0, -1]

    for seed, prompt in enumerate(["a", "b c", "q", "h h d", "k"]):
        ours = hf_lm_course.generate((model, tokenizer), prompt, max_new_tokens=6, seed=seed, **options)
        prompt_ids = tokenizer(prompt).input_ids
        torch.manual_seed(seed)
        ids = decoder(next_logits, prompt_ids, tokenizer.eos_token_id, 6, **arguments)
        assert ours.new_tokens == len(ids) - len(prompt_ids)
        assert ours.text.replace("[UNK]", " ").split() == tokenizer.decode(ids, skip_special_tokens=True).split()


def test_bahdanaus_translator_is_our_recurrent_one():
    ours = random_model("rnn-seq2seq", cell="gru", attention="additive", num_hidden_layers=1)
    plain = bahdanau.Translator(vocab_size=24, width=16)
    renamings = {
        r"^model\.": "",
        r"decoder\.attention\.combine": "combine",
        r"decoder\.cells": "decoder_cell",
        r"decoder\.(attention|bridge)": r"\1",
        r"ward_cells": "ward_cell",
        r"(\.rnn|\.layers)?\.(weight|bias)_(ih|hh)_l0": r".\2_\3",
    }
    state = {}
    for name, weight in ours.state_dict().items():
        for pattern, replacement in renamings.items():
            name = re.sub(pattern, replacement, name)
        state[name] = weight
    plain.load_state_dict(state)
    logits, alignment = plain(IDS[0], IDS[1, :5])
    found = ours(input_ids=IDS[:1], decoder_input_ids=IDS[1:, :5], output_attentions=True)
    torch.testing.assert_close(found.logits[0], logits, atol=1e-5, rtol=0)
    torch.testing.assert_close(found.cross_attentions[0][0, 0], alignment, atol=1e-5, rtol=0)


def test_the_transformer_of_2017_is_our_encoder_decoder():
    original = {"norm_placement": "post", "position_encoding": "sinusoidal", "hidden_act": "relu"}
    ours = random_model("seq2seq", **GPT2 | original | {"tie_word_embeddings": True})
    plain = encoder_decoder.Transformer(vocab_size=24, width=16, heads=2, layers=2)
    stacked = {"qkv": ["query", "key", "value"], "key_value": ["key", "value"]}
    state = {}
    for name, weight in ours.model.state_dict().items():
        *path, module, kind = name.replace(".layers", "").split(".")
        parts = stacked.get(module, [module])
        for part, piece in zip(parts, weight.chunk(len(parts)), strict=True):
            state[".".join([*path, part, kind])] = piece
    plain.load_state_dict(state)
    found = ours(input_ids=IDS[:1], decoder_input_ids=IDS[1:, :5]).logits[0]
    torch.testing.assert_close(found, plain(IDS[0], IDS[1, :5]), atol=1e-4, rtol=0)
