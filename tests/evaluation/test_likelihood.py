"""Scoring, against probabilities set by hand and the chain rule."""

import json
import math

import numpy as np
import pytest
import torch
import transformers

import hf_lm_course
from hf_lm_course import LanguageModel, UserError, evaluate
from hf_lm_course.inference import causal_scores
from hf_lm_course.inference.causal_scores import causal_log_probs
from hf_lm_course.inference.masked_scores import pseudo_log_probs
from hf_lm_course.tokenization.build import assemble, wrap
from hf_lm_course.tokenization.ids import TokenStream, encode
from tests.support.helpers import CAUSAL_FAMILIES, SENTENCES, random_model, tokenizer_for, write, written_model


@torch.no_grad()
def chain_rule(model, ids):
    """log P(token | those before it) for each token but the first, with a pass for each."""
    log_probs = []
    for place in range(1, len(ids)):
        logits = model(torch.tensor([ids[:place]])).logits[0, -1]
        log_probs.append(logits.log_softmax(0)[ids[place]].item())
    return log_probs


@pytest.mark.parametrize("batch_size", [1, 2, 32])
@pytest.mark.parametrize("window", [None, 8])  # the n-gram's own route, and the general one
def test_perplexity_is_a_mean_over_tokens_not_batches(tmp_path, batch_size, window):
    model = written_model(tmp_path, {"<s>": 0, "a": 1 / 2, "b": 1 / 8})
    stream = TokenStream.of([model.tokenizer(text).input_ids for text in ("a", "b b b")])
    assert math.exp(-causal_log_probs(model, stream, batch_size, window).sum() / 4) == pytest.approx(5.657, abs=1e-3)


@pytest.mark.parametrize("stride", [1, 2, 3, 4])
def test_the_sliding_window_scores_each_token_once(tmp_path, stride):
    model = written_model(tmp_path, {"<s>": 0, "a": 1 / 2, "b": 1 / 4, "c": 1 / 4})
    scores = causal_log_probs(
        model, TokenStream.of([model.tokenizer("a a a a b c").input_ids]), window=4, stride=stride
    )
    assert np.count_nonzero(scores) == 6
    assert math.exp(-scores.sum() / 6) == pytest.approx(2.520, abs=1e-3)


def test_a_stride_of_one_gives_every_token_a_full_window():
    model = random_model("causal", max_position_embeddings=5)
    ids = list(range(2, 20))
    scores = causal_log_probs(LanguageModel(model, tokenizer_for(["a"])), TokenStream.of([ids]), stride=1)
    assert scores[1:] == pytest.approx(
        [chain_rule(model, ids[max(0, k - 5) : k + 1])[-1] for k in range(1, len(ids))], abs=1e-4
    )


def test_an_rnn_carries_its_state_through_long_documents(monkeypatch):
    monkeypatch.setattr(causal_scores, "CARRIED_WINDOW", 4)
    model = random_model("rnn")
    texts = [list(range(2, 21)), [2, 9, 8, 7, 6, 3], [2, 3]]
    scores = causal_log_probs(LanguageModel(model, None), TokenStream.of(texts))
    assert scores == pytest.approx([score for ids in texts for score in [0, *chain_rule(model, ids)]], abs=1e-4)


def test_bytes_are_not_characters(tmp_path):
    result = evaluate(
        written_model(tmp_path, {"<s>": 0, "été": 2**-9, "</s>": 1 / 2}), write(tmp_path, "a.txt", "été\r\n")
    )
    assert (result.bytes, result.tokens) == (5, 2)
    assert result.bits_per_byte == pytest.approx(2.0)


def test_a_model_with_unknown_words_is_unranked(tmp_path):
    result = evaluate(written_model(tmp_path, {"<s>": 0, "a": 0.25, "<unk>": 0.25, "</s>": 0.5}), ["a z a"])
    assert (result.bits_per_byte, result.unknown_rate) == (None, 0.25)
    assert result.perplexity == pytest.approx(128 ** (1 / 4))


@pytest.mark.parametrize("family", CAUSAL_FAMILIES)
def test_eval_is_the_chain_rule_from_bos_to_eos(trained, family, cli, tmp_path):
    loaded = hf_lm_course.load(trained(family))
    texts = ["Le", "La", SENTENCES[0]]
    scores = [
        chain_rule(loaded.model, [*loaded.tokenizer(text).input_ids, loaded.tokenizer.eos_token_id]) for text in texts
    ]
    result = json.loads(cli("eval", trained(family), write(tmp_path, "a.txt", "\n".join(texts)), "--json"))
    assert result["tokens"] == sum(map(len, scores))
    assert result["loss"] == pytest.approx(-sum(map(sum, scores)) / result["tokens"], abs=1e-4)
    assert 0 > scores[0][0] != scores[1][0] < 0


def test_padding_that_shares_the_id_of_eos_hides_no_target():
    tokenizer = tokenizer_for(["a b c"], "word")
    tokenizer.pad_token = tokenizer.eos_token
    model = random_model("causal", pad_token_id=3)
    result = evaluate((model, tokenizer), ["a", "a b c"])
    expected = [score for text in ("a", "a b c") for score in chain_rule(model, [*tokenizer(text).input_ids, 3])]
    assert result.tokens == 6
    assert result.loss == pytest.approx(-np.mean(expected), abs=1e-5)


def test_pseudo_likelihood_masks_the_later_pieces_of_a_word():
    merges = [("r", "e"), ("n", "a"), ("na", "r"), ("nar", "d")]
    tokenizer = wrap(assemble("bpe", [*"renad.", *map("".join, merges)], merges), "bpe", masked=True)
    model = random_model("masked", vocab_size=len(tokenizer))
    re, nard, stop = encode(tokenizer, ["renard."])[0]
    mask = tokenizer.mask_token_id
    scores = pseudo_log_probs(LanguageModel(model, tokenizer), TokenStream.of([[2, re, nard, stop, 3]]))
    logits = model(torch.tensor([[2, mask, mask, stop, 3], [2, re, mask, stop, 3], [2, re, nard, mask, 3]])).logits
    assert scores == pytest.approx(
        [0, *logits.log_softmax(-1)[[0, 1, 2], [1, 2, 3], [re, nard, stop]].tolist(), 0], abs=1e-5
    )


@pytest.mark.parametrize("family", ["masked", "word2vec"])
def test_pseudo_perplexity_is_named_as_such_and_takes_long_documents(trained, family):
    result = evaluate(trained(family), [*SENTENCES[:20], " ".join(SENTENCES[:10])])
    assert (result.perplexity, result.bits_per_byte) == (None, None)
    assert 1 < result.pseudo_perplexity < 30  # the words' frequencies alone give about 50


def test_cbow_is_not_scored_on_the_words_that_it_left_out(trained):
    result = evaluate(trained("word2vec"), ["Le renard mange la poule zzz ."])
    assert (result.tokens, result.unknown_rate) == (6, 1 / 7)
    assert result.pseudo_perplexity < 30


def test_impossible_windows_are_refused(trained):
    for options, message in [
        ({"window": 999}, "cannot exceed the 32"),
        ({"window": 4, "stride": 5}, "would be skipped"),
    ]:
        with pytest.raises(UserError, match=message):
            evaluate(trained("causal"), ["a"], **options)


@pytest.mark.slow
def test_eval_on_gpt2_is_the_chain_rule():
    gpt2 = hf_lm_course.load("openai-community/gpt2")
    texts = ["The fox eats the hen.", "Un été <|endoftext|>"]
    framed = [[50256, *gpt2.tokenizer(text, split_special_tokens=True).input_ids, 50256] for text in texts]
    nats = -sum(sum(chain_rule(gpt2.model, ids)) for ids in framed)
    result = evaluate(gpt2, texts)
    assert (result.tokens, result.unknown_rate, result.lossy) == (sum(map(len, framed)) - 2, 0, False)
    assert result.bits_per_byte == pytest.approx(nats / math.log(2) / len("".join(texts).encode()), abs=1e-4)


@pytest.mark.parametrize("options", [{"window": 2}, {"window": 999}, {"stride": 4}])
def test_a_masked_model_refuses_windows_that_mean_nothing(trained, options):
    with pytest.raises(UserError, match=f"--{min(options)}"):
        evaluate(trained("masked"), ["Le roi aime la reine."], **options)


def test_a_stock_model_with_no_stated_context_reads_a_long_text_whole():
    torch.manual_seed(0)
    config = transformers.BloomConfig(vocab_size=12, hidden_size=8, n_layer=1, n_head=1, initializer_range=1.0)
    model = transformers.BloomForCausalLM(config).eval()
    tokenizer = tokenizer_for(["a b c d e"], "word")
    text = "a " * 200 + "b c " * 100
    ids = torch.tensor([[*tokenizer(text).input_ids, tokenizer.eos_token_id]])
    assert evaluate((model, tokenizer), [text]).loss == pytest.approx(model(ids, labels=ids).loss.item(), abs=1e-5)


def test_a_window_whose_logits_cannot_fit_is_refused():
    model = random_model("causal", vocab_size=200_000, hidden_size=4, max_position_embeddings=10**6)
    stream = TokenStream.of([[2] * 10**6])
    with pytest.raises(UserError, match="smaller --window"):
        causal_log_probs(LanguageModel(model, tokenizer_for(["a"])), stream)
