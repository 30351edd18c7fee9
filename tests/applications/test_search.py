import json

import numpy as np
import pytest
import torch

import hf_lm_course
from hf_lm_course import UserError, embed, search
from tests.support.helpers import SENTENCES, write
from tests.support.stock_models import save_pair, stock_pair

PASSAGES = ["Les Éléphants vivent en Afrique.", "Le renard mange la poule.", "La poule pond un œuf."]


def test_bm25_ignores_case_accents_and_plurals_and_gives_no_stranger(cli, tmp_path):
    corpus = write(tmp_path, "a.txt", "\n".join(PASSAGES))
    [found] = json.loads(cli("search", "elephant ?", "--corpus", corpus, "--json"))
    assert (found["text"], found["document"]) == (PASSAGES[0], 1)
    assert [passage.text for passage in search("renard poule", PASSAGES)] == PASSAGES[1:]
    assert "No passage" in cli("search", "zèbre", "--corpus", corpus)
    with pytest.raises(UserError, match="query is empty"):
        search(" ", PASSAGES)


def test_a_long_document_gives_a_passage():
    [found] = search("zèbre", [" ".join(SENTENCES[:200]) + " Un zèbre passe."], top=1)
    assert "zèbre" in found.text
    assert len(found.text) < 1100


@pytest.mark.parametrize("family", ["word2vec", "causal", "masked", "rnn", "seq2seq"])
def test_a_texts_vector_is_its_own_whatever_the_batch(trained, family):
    texts = [SENTENCES[0], " ".join(SENTENCES[:30]), " ".join(SENTENCES[:29] + SENTENCES[40:41]), ""]
    together = embed(trained(family), texts)
    np.testing.assert_allclose(together, np.concatenate([embed(trained(family), text) for text in texts]), atol=1e-4)
    assert not np.allclose(together[1], together[2])  # their ends differ
    index = hf_lm_course.search_index(list(dict.fromkeys(SENTENCES[:40])), model=trained(family))
    [found] = search(SENTENCES[7], index, top=1)
    assert (found.text, found.score) == (SENTENCES[7], pytest.approx(1, abs=1e-4))


@pytest.mark.parametrize("pooling", [{"pooling_mode_cls_token": True}, {"pooling_mode": "cls"}])
def test_a_sentence_encoder_is_pooled_as_its_config_says(tmp_path, pooling):
    model, tokenizer = stock_pair("bert")
    save_pair(model, tokenizer, tmp_path)
    kinds = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in kinds.items()]
    write(tmp_path, "modules.json", json.dumps(modules))
    (tmp_path / "1_Pooling").mkdir()
    write(tmp_path / "1_Pooling", "config.json", json.dumps(pooling))
    with torch.no_grad():
        first = model.base_model(**tokenizer(SENTENCES[0], return_tensors="pt")).last_hidden_state[0, 0]
    np.testing.assert_allclose(embed(tmp_path, SENTENCES[:2])[0], first / first.norm(), atol=1e-5)


def test_an_ngram_has_no_vectors(trained):
    with pytest.raises(UserError, match="has no vectors"):
        embed(trained("ngram"), "Le roi.")
