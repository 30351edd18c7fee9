"""`score`: the log-probability of texts, tokens and words."""

import math

import pandas as pd
import pytest
import torch

import hf_lm_course
from hf_lm_course import LanguageModel, UserError, evaluate, score
from hf_lm_course.tokenization.build import assemble, wrap
from tests.support.helpers import FAMILIES, written_model

GOOD = "Les vaches mangent de l'herbe."


def test_a_words_probability_includes_its_end(tmp_path):
    """After the token ` a`, the word goes on with `b` six times in ten, and ends four times."""
    tokenizer = wrap(assemble("bpe", [" ", "a", "b", " a"], [(" ", "a")]), "bpe")
    words = [f"w{index}" for index in range(7, len(tokenizer))]  # as many tokens, so that the ids are the same
    b, a = words[-2:]
    unigrams = {"<s>": (0, 0), "</s>": 0} | dict.fromkeys(words, (0, 0))
    model = written_model(tmp_path, unigrams, {f"<s> {a}": 1, f"{a} {b}": 0.6, f"{a} {a}": 0.3, f"{a} </s>": 0.1}).model
    (found,) = score(LanguageModel(model, tokenizer), " a a")
    assert [math.exp(word.log_prob) for word in found.words] == pytest.approx([0.4, 0.3 / 0.4 * 0.4])
    assert math.exp(found.end_log_prob) == pytest.approx(0.1 / 0.4)


@pytest.mark.parametrize("family", FAMILIES)
def test_score_agrees_with_eval_and_adds_up(trained, family):
    texts = [GOOD, "Le roi", "  roi  . " if family == "word2vec" else "  œuf  🙂 "]
    found = score(trained(family), texts)
    whole = evaluate(trained(family), texts)
    assert -sum(each.log_prob for each in found) / whole.tokens == pytest.approx(
        whole.loss or whole.pseudo_loss, abs=1e-4
    )
    assert [word.text for word in found[1].words] == ["Le", "roi"]
    assert all(each.text[word.start : word.end] == word.text for each in found for word in each.words)
    assert found[1].log_prob == pytest.approx(score(trained(family), "Le roi", batch_size=1)[0].log_prob, abs=1e-4)


def test_a_context_is_read_and_not_scored(trained):
    whole = score(trained("causal"), GOOD)[0]
    for context in ("Les vaches", "Les vaches "):
        (rest,) = score(trained("causal"), "mangent de l'herbe.", context=context)
        assert [word.log_prob for word in rest.words] == pytest.approx(
            [word.log_prob for word in whole.words[2:]], abs=1e-4
        )


def test_no_token_spans_the_end_of_the_context(trained):
    (found,) = score(trained("causal"), "d", context="Le renar", separator="", no_eos=True)
    assert [token.text for token in found.tokens] == ["d"]
    assert found.log_prob < 0


@pytest.mark.slow
def test_a_words_probability_under_gpt2():
    gpt2 = hf_lm_course.load("openai-community/gpt2")
    (found,) = score(gpt2, "The cat", no_eos=True)
    with torch.no_grad():
        after = gpt2.model(torch.tensor([[50256, 464, 3797]])).logits[0].softmax(-1)
    opens = [
        token.startswith(("Ġ", "Ċ", "ĉ", "č", "Âł", "<|end"))
        for token in gpt2.tokenizer.convert_ids_to_tokens(range(50257))
    ]
    expected = after[1, 3797] * after[2, opens].sum() / after[1, opens].sum()
    assert found.words[1].log_prob == pytest.approx(math.log(expected), abs=1e-3)


def test_an_unknown_word_is_a_word_of_its_own(corpus, tmp_path):
    hf_lm_course.train(corpus, out=tmp_path, model="ngram", tokenizer="word")
    text = "Le zorglub mange une xyzzy qwerty"
    assert [word.text for word in score(tmp_path, text)[0].words] == text.split()


def test_words_are_those_of_the_text_under_a_word_tokenizer_too(trained):
    (found,) = score(trained("word2vec"), GOOD)
    assert [token.text for token in found.tokens][-3:] == ["l'", "herbe", "."]
    assert [word.text for word in found.words] == GOOD.split()


def test_a_data_frame_gives_its_column_and_not_its_header(trained):
    frame = pd.DataFrame({"item": [1, 2], "sentence": [GOOD, "Le roi"]})
    assert score(trained("ngram"), frame, column="sentence", by="sentence")["sentence"].tolist() == [GOOD, "Le roi"]


def test_a_lone_surrogate_is_refused(trained):
    with pytest.raises(UserError, match="not valid Unicode"):
        hf_lm_course.chat(trained("ngram")).reply("Le \ud83d")
    with pytest.raises(UserError, match="not valid Unicode"):
        hf_lm_course.generate(trained("ngram"), "Le \udce9")


def test_a_masked_model_refuses_one_very_long_line_at_once(trained):
    line = " ".join([GOOD] * 5000)
    for function in (score, evaluate):
        with pytest.raises(UserError, match="20,000 tokens at most"):
            function(trained("masked"), [line])


@pytest.mark.release
def test_smollm_reads_a_plain_text_with_no_mark_of_chat_before_it():
    smollm = hf_lm_course.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    prompt = "The capital of France is"
    inputs = smollm.tokenizer(prompt, return_tensors="pt").to(smollm.model.device)
    expected = smollm.model(**inputs).logits[0, -1].softmax(0).max().item()
    assert expected == pytest.approx(0.47, abs=0.01)
    assert hf_lm_course.next_tokens(smollm, prompt)[0].before == pytest.approx(expected, abs=1e-4)
    assert math.exp(score(smollm, "Paris", context=prompt, no_eos=True)[0].log_prob) == pytest.approx(
        expected, abs=1e-4
    )
    assert hf_lm_course.generate(smollm, prompt, greedy=True, max_new_tokens=1).completion == " Paris"
