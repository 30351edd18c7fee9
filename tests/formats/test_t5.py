"""T5, into our encoder-decoder and back, and as a stock model under our tools."""

import pytest
import torch
import transformers
from torch.testing import assert_close

import hf_lm_course
from hf_lm_course import UserError, export_model, import_model
from hf_lm_course.formats.architectures import ARCHITECTURES
from tests.support.helpers import SENTENCES, random_model, shared_data, tokenizer_for

# Long enough to reach the wide buckets of distances, in both directions.
INPUTS = {"input_ids": torch.arange(10, 40)[None], "decoder_input_ids": torch.arange(50, 75)[None]}
PREFIX = "translate English to French: "


@pytest.mark.parametrize(
    "settings",
    [
        {"tie_word_embeddings": True, "hidden_act": "relu"},
        {"tie_word_embeddings": False, "hidden_act": "gelu_new", "gated_mlp": True, "attention_head_size": 6},
    ],
)
def test_export_and_import_keep_the_logits(tmp_path, settings):
    shape = {"vocab_size": 300, "num_decoder_layers": 1, "relative_attention_num_buckets": 8}
    ours = random_model("seq2seq", **ARCHITECTURES["t5"].fixed | shape | settings)
    tokenizer = tokenizer_for(SENTENCES, vocab_size=300, masked=True)
    assert export_model((ours, tokenizer), format="stock", out=tmp_path / "t5").format == "t5"
    stock = transformers.T5ForConditionalGeneration.from_pretrained(tmp_path / "t5")
    back = hf_lm_course.load(import_model(tmp_path / "t5", out=tmp_path / "back").path)
    for model in (stock, back.model):
        assert_close(model(**INPUTS).logits, ours(**INPUTS).logits, atol=1e-4, rtol=0)


def test_a_model_that_t5_cannot_hold_is_told_why(trained, tmp_path):
    with pytest.raises(UserError, match="position_encoding.*needs relative.*--preset t5"):
        export_model(trained("seq2seq"), format="t5", out=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_a_published_t5_imports_with_its_logits_and_its_text(tmp_path, name):
    stock = hf_lm_course.load(name)
    ours = hf_lm_course.load(import_model(stock, out=tmp_path).path)
    assert hf_lm_course.size(name).parameters == stock.model.num_parameters()
    texts = ["The house is wonderful.", "A man in an orange hat is staring at something across the street."]
    batch = stock.tokenizer([PREFIX + text for text in texts], padding=True, return_tensors="pt")
    written = stock.model.generate(**batch, max_new_tokens=24)
    assert_close(ours.model.generate(**batch, max_new_tokens=24), written)
    with torch.no_grad():
        expected = stock.model(**batch, decoder_input_ids=written).logits
        assert_close(ours.model(**batch, decoder_input_ids=written).logits, expected, atol=1e-3, rtol=0)

    for loaded in (stock, ours):
        translations = hf_lm_course.translate(loaded, texts, prefix=PREFIX, max_new_tokens=24).translations
        assert translations == stock.tokenizer.batch_decode(written, skip_special_tokens=True)
    guesses = [hf_lm_course.fill_mask(loaded, "The dog [MASK] in the park.", count=2) for loaded in (stock, ours)]
    assert dict(guesses[0]) == pytest.approx(dict(guesses[1]), abs=1e-3)
    alignments = [hf_lm_course.attention(loaded, PREFIX + texts[0]).select() for loaded in (stock, ours)]
    assert_close(*map(torch.tensor, alignments), atol=1e-3, rtol=0)


@pytest.mark.release
def test_stock_t5_scores_its_known_bleu_on_multi30k():
    files = {"file": shared_data("multi30k/test.en.xz"), "reference": shared_data("multi30k/test.fr.xz")}
    assert hf_lm_course.translate("google-t5/t5-small", prefix=PREFIX, **files).bleu == pytest.approx(34.1, abs=0.1)
