"""What the Hub and the stock tools expect of a model: its card's metadata, its ids, its heads and its adapter."""

import json

import pytest
import torch
import transformers
from huggingface_hub import ModelCard

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.corpus.languages import languages_of
from hf_lm_course.formats.card_metadata import Metadata, front_matter
from hf_lm_course.inference import loading
from tests.support.helpers import PAIRS, SENTENCES, tokenizer_for, write

LABELLED = "text\tlabel\n" + "".join(f"{text}\t{'ab'[index % 2]}\n" for index, text in enumerate(SENTENCES[:40]))
PAIRED = "source\ttarget\n" + "".join(f"{source}\t{target}\n" for source, target in PAIRS[:40])


def metadata_of(folder):
    return ModelCard.load(folder / "README.md").data


def test_a_card_has_its_language_its_licence_and_its_results(tmp_path):
    valid = write(tmp_path, "a: [b] #c.txt", "\n".join(SENTENCES[:20]))
    result = hf_lm_course.train(SENTENCES[20:300], valid=valid, model="ngram", out=tmp_path / "model")
    data = metadata_of(tmp_path / "model")
    assert (data.language, data.license, data.base_model) == (["fr"], "unknown", None)
    figures = {each.metric_type: each.metric_value for each in data.eval_results}
    assert figures["perplexity"] == pytest.approx(result.valid.perplexity, abs=1e-4)
    assert {each.dataset_name for each in data.eval_results} == {"a: [b] #c.txt"}


def test_a_tuned_model_inherits_a_licence_and_names_only_a_base_of_the_hub(tmp_path, monkeypatch):
    hf_lm_course.finetune(
        "model:french", write(tmp_path, "a.tsv", LABELLED), task="classify", steps=1, out=tmp_path / "b"
    )
    data = metadata_of(tmp_path / "b")
    assert (data.license, data.base_model, data.eval_results[0].metric_type) == ("apache-2.0", None, "accuracy")

    base = hf_lm_course.load(tmp_path / "b")
    base.model.name_or_path = "owner/name"
    monkeypatch.setattr("hf_lm_course.formats.card_metadata.cached_file", lambda *_: tmp_path / "b" / "README.md")
    assert "base_model: owner/name" in front_matter(Metadata(base=base), "text-classification", "A model")


@pytest.mark.parametrize(
    ("text", "languages"),
    [
        ("Elle est partie dans la nuit avec une valise.", ["fr"]),
        ("She left in the night with a suitcase.", ["en"]),
        ("Sie ist in der Nacht mit dem Koffer gegangen.", ["de"]),
        ("Hän lähti yöllä matkalaukun kanssa.", []),
    ],
)
def test_a_language_is_named_only_if_it_is_known(text, languages):
    assert languages_of([text]) == languages


@pytest.mark.parametrize("family", ["causal", "masked", "rnn", "seq2seq"])
def test_a_bare_config_has_our_tokenizers_special_ids(family):
    config = transformers.AutoConfig.for_model(f"lm_course_{family}")
    tokenizer = tokenizer_for(SENTENCES, vocab_size=320)
    for name in ("pad_token_id", "bos_token_id", "eos_token_id"):
        assert getattr(config, name) == getattr(tokenizer, name)


def test_a_stored_config_with_no_padding_id_keeps_none(tmp_path):
    transformers.AutoConfig.for_model("lm_course_causal", pad_token_id=None).save_pretrained(tmp_path)
    assert transformers.AutoConfig.from_pretrained(tmp_path).pad_token_id is None


@pytest.mark.parametrize("family", ["causal", "rnn"])
@pytest.mark.parametrize("head", ["Sequence", "Token"])
def test_a_classification_head_keeps_the_backbone_and_ignores_padding(trained, family, head):
    auto_class = getattr(transformers, f"AutoModelFor{head}Classification")
    model = auto_class.from_pretrained(trained(family), num_labels=3)
    base = hf_lm_course.load(trained(family), device="cpu").model
    torch.testing.assert_close(model.model.state_dict(), base.model.state_dict())
    ids = torch.tensor([[2, 9, 8, 0]])
    labels = torch.tensor([1] if head == "Sequence" else [[0, 1, 2, -100]])
    padded = model(ids, ids != 0, labels=labels)
    alone = model(ids[:, :3], labels=labels[..., :3])
    torch.testing.assert_close(padded.loss, alone.loss)


@pytest.mark.parametrize(
    ("family", "task", "data", "head"),
    [
        ("causal", "complete", PAIRED, "CausalLM"),
        ("seq2seq", "complete", PAIRED, "Seq2SeqLM"),
        ("masked", "classify", LABELLED, "SequenceClassification"),
    ],
    ids=["causal", "seq2seq", "classifier"],
)
def test_an_adapter_opens_with_the_stock_classes(trained, tmp_path, family, task, data, head):
    import peft

    out = tmp_path / "tuned"
    hf_lm_course.finetune(trained(family), write(tmp_path, "a.tsv", data), task=task, lora=True, steps=12, out=out)
    inputs = {"input_ids": torch.tensor([[2, 9, 8]])}
    if family == "seq2seq":
        inputs["decoder_input_ids"] = inputs["input_ids"]
    expected = hf_lm_course.load(out, device="cpu").model(**inputs).logits
    auto_classes = [getattr(peft, f"AutoPeftModelFor{head}")]
    if task != "classify":  # transformers' own loader leaves out the layers that were learnt whole
        auto_classes.append(getattr(transformers, f"AutoModelFor{head}"))
    for auto_class in auto_classes:
        logits = auto_class.from_pretrained(out / "adapter").eval()(**inputs).logits
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)


def test_a_missing_library_is_not_called_a_damaged_file(tmp_path):
    with pytest.raises(UserError, match="library that is missing.*sentencepiece"), loading.reading(tmp_path):
        raise ImportError("\nIt requires the sentencepiece library.")


def test_an_adapter_of_model_french_opens_with_the_stock_class_and_on_another_machine(tmp_path):
    hf_lm_course.finetune(
        "model:french",
        write(tmp_path, "a.tsv", PAIRED),
        task="complete",
        valid="none",
        lora=True,
        steps=2,
        out=tmp_path / "out",
    )
    adapter = tmp_path / "out" / "adapter"
    ids = torch.tensor([[2, 9, 8]])
    expected = transformers.AutoModelForCausalLM.from_pretrained(adapter)(ids).logits
    config = json.loads((adapter / "adapter_config.json").read_text(encoding="utf-8"))
    write(adapter, "adapter_config.json", json.dumps(config | {"base_model_name_or_path": str(tmp_path / "elsewhere")}))
    torch.testing.assert_close(hf_lm_course.load(adapter, device="cpu").model(ids).logits, expected, atol=1e-3, rtol=0)
