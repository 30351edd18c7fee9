"""Pairs are put to a model as its tokenizer, its config and its training say."""

import pytest
import torch
import transformers

import hf_lm_course as lm
from hf_lm_course import UserError
from hf_lm_course.evaluation.translation import translation_scores
from tests.support.helpers import PAIRS, SENTENCES, SMALL, write
from tests.support.stock_models import sentencepiece, stock_pair


def nllb(target_language):
    letters = sorted(set("".join(SENTENCES[:99]).replace(" ", "▁")))
    tokens = ["<s>", "<pad>", "</s>", "<unk>", *letters]
    languages = ["eng_Latn", "fra_Latn", "deu_Latn"]
    tokenizer = transformers.NllbTokenizer(
        vocab={token: index for index, token in enumerate(tokens)},
        merges=[],
        extra_special_tokens=languages,
        src_lang="eng_Latn",
        tgt_lang=target_language,
    )
    sizes = dict.fromkeys(["encoder_layers", "decoder_layers", "encoder_attention_heads", "decoder_attention_heads"], 1)
    config = transformers.M2M100Config(
        vocab_size=len(tokenizer), d_model=16, encoder_ffn_dim=16, decoder_ffn_dim=16, init_std=0.5, **sizes
    )
    torch.manual_seed(0)
    return transformers.M2M100ForConditionalGeneration(config).eval(), tokenizer


@pytest.mark.parametrize("beams", [1, 2])
def test_decoding_starts_from_the_target_language(beams):
    model, tokenizer = nllb("fra_Latn")
    read = []
    model.model.decoder.embed_tokens.register_forward_hook(lambda _, ids, __: read.append(int(ids[0][0, -1])))
    lm.translate((model, tokenizer), "Le roi", max_new_tokens=4, beams=beams)
    assert tokenizer.convert_tokens_to_ids("fra_Latn") in read


def test_a_score_follows_a_change_of_either_language():
    model, tokenizer = nllb("fra_Latn")
    for source_language, target_language in [("eng_Latn", "fra_Latn"), ("deu_Latn", "eng_Latn")]:
        tokenizer.src_lang = source_language
        tokenizer.tgt_lang = target_language
        batch = tokenizer("Le roi", text_target="La reine", return_tensors="pt")
        log_probs = model(**batch).logits[0].log_softmax(-1).gather(1, batch["labels"].T)
        [found] = lm.score((model, tokenizer), "La reine", context="Le roi")
        assert found.log_prob == pytest.approx(log_probs[1:].sum().item(), abs=1e-3)  # the language is given


def test_a_model_of_several_languages_needs_one():
    with pytest.raises(UserError, match="tgt_lang"):
        lm.translate(nllb(None), "Le roi")


@pytest.fixture
def t5():
    tokenizer = sentencepiece(False, "$A </s>", pad_token="<pad>")
    tasks = {"translation": {"prefix": "translate English to French: "}}
    shape = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2, "vocab_size": len(tokenizer)}
    ids = {"pad_token_id": 3, "decoder_start_token_id": 3, "eos_token_id": 2}
    config = transformers.T5Config(task_specific_params=tasks, **shape | ids)
    return transformers.T5ForConditionalGeneration(config).eval(), tokenizer


def test_t5_without_a_task_is_refused(t5):
    with pytest.raises(UserError, match="--prefix: 'translate English to French: '"):
        lm.translate(t5, "The cat.")
    with pytest.raises(UserError, match="--prefix"):
        lm.evaluate(t5, ["The cat."], target=["Le roi."])


def test_unknown_tokens_are_named_on_both_sides(t5, caplog):
    options = {"prefix": "translate English to French: "}
    lm.translate(t5, "The dose is < 5 mg.", max_new_tokens=2, **options)
    assert "<" in caplog.text
    lm.evaluate(t5, ["The cat"], target=["Le roi €"], **options)
    assert "€" in caplog.text


def test_a_stock_models_auxiliary_loss_has_its_own_coefficient(tmp_path):
    def router_after_a_step(coefficient):
        _, tokenizer = stock_pair("smollm")
        shape = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "vocab_size": len(tokenizer)}
        heads = {"num_attention_heads": 2, "num_key_value_heads": 2, "max_position_embeddings": 32}
        routing = {"output_router_logits": coefficient is not None, "router_aux_loss_coef": coefficient or 0.0}
        torch.manual_seed(0)
        model = transformers.MixtralForCausalLM(transformers.MixtralConfig(**shape | heads | routing))
        result = lm.train(SENTENCES[:50], from_=(model, tokenizer), out=tmp_path / str(coefficient), steps=2)
        return lm.load(result.path).model.model.layers[0].mlp.gate.weight

    without = router_after_a_step(None)
    torch.testing.assert_close(router_after_a_step(0.0), without, atol=1e-8, rtol=0)
    assert not router_after_a_step(1.0).equal(without)


def test_a_model_remembers_its_direction(tmp_path):
    forwards = write(tmp_path, "a.tsv", "\n".join(map("\t".join, [("en", "fr"), *PAIRS[:30]])))
    backwards = write(tmp_path, "b.tsv", "\n".join(f"{b}\t{a}" for a, b in [("en", "fr"), *PAIRS[:30]]))
    out = tmp_path / "model"
    lm.train(forwards, out=out, model="seq2seq", preset="tiny", set=SMALL["seq2seq"], steps=5)
    assert lm.evaluate(out, backwards).loss == lm.evaluate(out, forwards).loss
    assert lm.translate(out, file=backwards).translations == lm.translate(out, file=forwards).translations


def test_a_line_of_two_sentences_is_translated_whole(trained):
    sentences = [PAIRS[0][0], PAIRS[1][0]]
    apart = lm.translate(trained("seq2seq"), sentences).translations
    assert lm.translate(trained("seq2seq"), " ".join(sentences)).translations == [" ".join(apart)]


def test_pairs_that_were_scored_in_part_are_not_ranked(tmp_path):
    long_pair = tuple(" ".join([side] * 8) for side in PAIRS[0])
    options = {"models": "seq2seq", "preset": "tiny", "steps": 2, "vary": {"max_position_embeddings": [32, 256]}}
    whole, cut = lm.compare(PAIRS[:50], out=tmp_path, test=[long_pair, PAIRS[1]], **options)
    assert "256" in whole.name
    assert whole.bits_per_byte > 0
    assert cut.bits_per_byte is None
    assert "only in part" in cut.note


@pytest.mark.parametrize("text", ["国王在森林里吃苹果。", "王様は森でりんごを食べる。", "พระราชากินแอปเปิ้ลในป่า"])
def test_a_perfect_translation_scores_100_in_a_script_with_no_spaces(text):
    assert translation_scores([text], [text]).bleu == pytest.approx(100)


def test_a_gguf_of_a_model_of_pairs_says_how_to_prompt_it(tmp_path, caplog):
    lm.train(SENTENCES[:50], out=tmp_path / "base", preset="llama", steps=1, set={"hidden_size": 32})
    data = write(tmp_path, "a.tsv", "\n".join(map("\t".join, [("source", "target"), *PAIRS[:20]])))
    lm.finetune(tmp_path / "base", data, task="complete", steps=1, out=tmp_path / "tuned")
    lm.export_model(tmp_path / "tuned", format="gguf", out=tmp_path / "a.gguf")
    assert '--prompt "SOURCE<|end_of_text|>"' in caplog.text
