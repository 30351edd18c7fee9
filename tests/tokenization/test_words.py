"""Words follow Unicode, and no text looks cheaper for the bytes that a tokenizer drops."""

import pytest

import hf_lm_course as lm
from hf_lm_course.evaluation.pairs import as_prose
from tests.support.helpers import SENTENCES, tokenizer_for, write
from tests.support.stock_models import stock_pair

PERSIAN = "می\u200cخواهم کتاب\u200cها را"


@pytest.mark.parametrize("text", [PERSIAN, "मैं हिंदी बोलता", "e\u0301te\u0301 impor\u00adtant ici"])
def test_marks_and_joiners_belong_to_their_word(text):
    assert tokenizer_for([text], "word").tokenize(text) == text.split()
    assert len(lm.WordList([text]).counts) == 3


def test_a_case_change_that_would_not_come_back_is_not_made():
    assert as_prose("ﬁn de l' e\u0301te\u0301") == "ﬁn de l'e\u0301te\u0301."
    assert as_prose("ǆep") == "ǅep."


def test_a_script_with_no_spaces_can_be_tagged(tmp_path):
    sentences = [[("国王", "NOUN"), ("吃", "VERB")], [("看", "VERB"), ("苹果", "NOUN")]] * 20
    conllu = "\n".join(
        "".join(f"{n}\t{word}\t_\t{tag}\t_\t_\t0\t_\t_\tSpaceAfter=No\n" for n, (word, tag) in enumerate(sentence, 1))
        for sentence in sentences
    )
    data = write(tmp_path, "zh.conllu", conllu)
    texts = ["".join(word for word, _ in sentence) for sentence in sentences]
    lm.train(texts, out=tmp_path / "base", model="masked", preset="tiny", steps=1, set={"hidden_size": 32})
    result = lm.finetune(tmp_path / "base", data, task="tag", test=data, steps=40, out=tmp_path / "tagger")
    assert result.metrics["accuracy"] == 1


@pytest.mark.parametrize("filler", [" " * 60, "\u200b" * 60])
def test_dropped_bytes_make_no_text_cheaper(filler):
    model = stock_pair("bert-decoder")
    clean = SENTENCES[0]
    padded = clean.replace(" ", f" {filler}", 1)
    assert lm.evaluate(model, [padded]).bits_per_byte == pytest.approx(lm.evaluate(model, [clean]).bits_per_byte)
