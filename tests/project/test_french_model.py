"""`model:french`, which comes with the package."""

import json
import unicodedata

import pytest
import torch
import transformers

import hf_lm_course as lm
from hf_lm_course import UserError
from tests.support.helpers import SENTENCES, shared_data

FRENCH = "model:french"


def test_it_is_a_plain_folder_of_at_most_10_mb():
    folder = lm.model_folder(FRENCH)
    assert sum(file.stat().st_size for file in folder.iterdir()) <= 10_000_000
    for trust in (False, True):
        model = transformers.AutoModel.from_pretrained(folder, trust_remote_code=trust)
        assert model.dtype == torch.float32
    [written] = transformers.pipeline("text-generation", str(folder))("Le renard", max_new_tokens=5)
    assert len(written["generated_text"]) > len("Le renard")


def test_it_knows_french():
    result = lm.pairs(
        FRENCH, [("Les enfants sont partis.", "Les enfants est partis."), ("Elle dort.", "Elle dorment.")]
    )
    assert result.accuracy == 1


def test_texts_that_look_alike_get_one_score():
    text = "Il a été élevé à l'école."
    variants = [text, unicodedata.normalize("NFD", text), text.replace("'", "ʼ"), text.replace(" ", "\u00a0", 1)]
    assert len({round(scored.log_prob, 3) for scored in lm.score(FRENCH, variants)}) == 1


def test_it_exports_and_lends_its_tokenizer(tmp_path):
    exported = lm.export_model(FRENCH, format="stock", out=tmp_path / "stock")
    scores = [lm.score(model, "Le renard dort.")[0].log_prob for model in (FRENCH, exported.path)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)
    counted = lm.train(SENTENCES[:50], model="ngram", tokenizer=FRENCH, out=tmp_path / "ngram")
    assert len(lm.load(counted.path).tokenizer) == lm.load(FRENCH).model.config.vocab_size


def test_a_model_that_goes_on_from_it_carries_its_code(tmp_path):
    lm.train(SENTENCES[:20], from_=FRENCH, steps=1, out=tmp_path)
    assert "AutoModelForCausalLM" in json.loads((tmp_path / "config.json").read_bytes())["auto_map"]
    assert "auto_map" in json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    assert (tmp_path / "causal.py").exists()


@pytest.mark.slow
def test_it_learns_the_line_breaks_of_verse_and_stops_before_it_learns_them_by_heart(tmp_path):
    result = lm.train(shared_data("as_found/fables-latin1-crlf.txt"), from_=FRENCH, out=tmp_path)
    assert result.kept_step > 0.8 * result.steps
    written = "".join(sample.text for sample in lm.generate(tmp_path, samples=9, seed=0))
    assert written.count("\n") > 5 * written.count("\N{REPLACEMENT CHARACTER}")


def test_nothing_is_written_in_it():
    with pytest.raises(UserError, match="input"):
        lm.train(SENTENCES[:20], from_=FRENCH, steps=1, out=lm.model_folder(FRENCH) / "mine")


def test_an_unknown_name_is_refused():
    with pytest.raises(UserError, match="There is no model:klingon. The package has model:french"):
        lm.load("model:klingon")


@pytest.mark.release
def test_its_card_gives_its_figure():
    figure = lm.evaluate(FRENCH, shared_data("french/test")).bits_per_byte
    assert f"{figure:.4g}" in (lm.model_folder(FRENCH) / "README.md").read_text(encoding="utf-8")
