"""Several paragraphs and several samples."""

import json

import pytest

from hf_lm_course import UserError, generate
from tests.support.helpers import CAUSAL_FAMILIES, written_model


@pytest.mark.parametrize("family", CAUSAL_FAMILIES)
def test_paragraphs_go_on_across_documents_and_past_the_context(trained, family):
    pieces = []
    result = generate(trained(family), "Le roi", paragraphs=12, seed=0, stream=pieces.append)
    paragraphs = result.text.split("\n\n")
    assert len(paragraphs) == 12
    assert len(set(paragraphs)) > 6
    assert sum(paragraph[0] in "LUD" and paragraph.endswith(".") for paragraph in paragraphs) >= 10
    assert result.text == "Le roi" + result.completion == "Le roi" + "".join(pieces)
    assert paragraphs[0] == generate(trained(family), "Le roi", seed=0).text


def test_the_limit_on_tokens_holds_for_each_paragraph(tmp_path):
    endless = written_model(tmp_path, {"<s>": 0, "</s>": 0, "a": 1})
    result = generate(endless, paragraphs=2, max_new_tokens=3)
    assert (result.text, result.new_tokens, result.finished) == ("a a a\n\na a a", 6, False)


def test_samples_differ_repeat_and_start_with_the_single_one(trained, cli):
    command = ["generate", trained("causal"), "Le", "--seed", 3]
    texts = [sample["text"] for sample in json.loads(cli(*command, "--samples", 4, "--json"))]
    assert len(set(texts)) > 2
    assert texts[0] == json.loads(cli(*command, "--json"))["text"]
    assert cli(*command, "--samples", 4) == "\n\n---\n\n".join(texts) + "\n"


def test_what_cannot_give_several_is_refused(trained):
    with pytest.raises(UserError, match="always finds the same text"):
        generate(trained("causal"), greedy=True, samples=2)
    with pytest.raises(UserError, match="Leave out --paragraphs"):
        generate(trained("seq2seq"), "Le roi", paragraphs=2)
