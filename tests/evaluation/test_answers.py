"""Exact answers, sums, and chatting with knowledge."""

import io
import json

import pytest

import hf_lm_course
from hf_lm_course.corpus.sums import with_steps
from hf_lm_course.evaluation.answers import is_exact
from tests.support.helpers import SENTENCES, write, written_model


def rows_of(name):
    return [json.loads(line) for line in hf_lm_course.corpus_file(name).read_text(encoding="utf-8").splitlines()]


def test_no_test_sum_is_in_training_in_either_order():
    def terms(split):
        return {frozenset(row["prompt"].removesuffix("=").split("+")) for row in rows_of(f"sample:sums@{split}")}

    assert terms("train").isdisjoint(terms("test") | terms("valid"))


def test_the_three_writings_give_the_same_sums():
    assert with_steps(58, 67) == "8+7+0=15 5+6+1=12 #### 125"
    writings = [rows_of(f"sample:sums{writing}@longer") for writing in ("", "-reversed", "-steps")]
    for plain, backwards, steps in zip(*writings, strict=True):
        assert int(plain["answer"]) == sum(map(int, plain["prompt"][:-1].split("+"))) > 2000
        assert backwards["answer"][::-1] == plain["answer"]
        assert is_exact(steps["answer"], plain["answer"])


def test_greedy_any_and_majority(cli, tmp_path):
    """After any prompt, this bigram model says `oui` three times out of four, and else `non`."""
    unigrams = {"<s>": 0, "<unk>": 1e-9, "</s>": 1e-9, "q": 1e-9, "oui": 7.5e-4, "non": 2.5e-4}
    model = written_model(tmp_path, unigrams, {"oui </s>": 1, "non </s>": 1})
    table = write(tmp_path, "a.csv", "Question;Réponse\nq;oui\nq;non\nq;jamais\nq;non\n")
    model.model.save_pretrained(tmp_path / "model")
    model.tokenizer.save_pretrained(tmp_path / "model")
    found = json.loads(cli("eval", tmp_path / "model", table, "--samples", 64, "--json"))
    assert found == {"examples": 4, "exact_match": 0.25, "samples": 64, "pass_at_n": 0.75, "majority": 0.25}
    assert "25.0%" in hf_lm_course.evaluate(model, table).picture()


@pytest.mark.parametrize("filler", ["", " ".join(SENTENCES[:60])], ids=["short", "too long"])
def test_chat_puts_what_search_finds_in_the_prompt_and_shows_it(cli, tmp_path, monkeypatch, filler):
    corpus = write(tmp_path, "facts.csv", f"text\nLe roi dort.\nUn dragon {filler}\n")
    talk = hf_lm_course.chat("model:french", knowledge=corpus, max_new_tokens=3)
    prompts = []
    hook = talk.loaded.model.register_forward_pre_hook(
        lambda _, ids, named: prompts.append(named.get("input_ids", ids and ids[0])), with_kwargs=True
    )
    with hook:
        talk.reply("Un dragon ?")
    assert talk.loaded.tokenizer.decode(prompts[0][0]).count("Un dragon") == 2
    assert talk.messages[0]["content"] == "Un dragon ?"
    assert "from document 2" in talk.picture()
    monkeypatch.setattr("sys.stdin", io.StringIO("Un dragon ?\nzzz\n"))
    printed = cli("chat", "model:french", "--knowledge", corpus, "--max-new-tokens", 3)
    assert "[Document 2] Un dragon" in printed
    assert "No passage" in printed
