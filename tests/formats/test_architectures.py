"""GPT-2, BERT and Llama, into our classes and back; and ours into other stock architectures and GGUF."""

import json

import gguf
import pytest
import torch
import transformers
from torch.testing import assert_close

import hf_lm_course
from hf_lm_course import UserError, export_model, import_model
from hf_lm_course.formats.architectures import ARCHITECTURES
from tests.support.helpers import SENTENCES, matching, random_model, tokenizer_for

SHAPE = {
    "vocab_size": 300,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "bos_token_id": 2,
    "eos_token_id": 3,
}
IDS = torch.tensor([[2, 270, 9, 280, 11, 12]])


def stock(name, **settings):
    torch.manual_seed(0)
    model = getattr(transformers, ARCHITECTURES[name].model_class)(
        transformers.AutoConfig.for_model(name, **SHAPE | settings)
    )
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    return model.eval(), tokenizer_for(SENTENCES, vocab_size=300)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("gpt2", {}),
        ("gpt2", {"n_inner": 24, "tie_word_embeddings": False}),
        ("bert", {"intermediate_size": 24}),
        ("bert", {"intermediate_size": 24, "tie_word_embeddings": False}),
        ("llama", {"intermediate_size": 24, "num_key_value_heads": 2, "tie_word_embeddings": True}),
        ("llama", {"intermediate_size": 24, "attention_bias": True, "mlp_bias": True, "rope_theta": 50.0}),
    ],
)
def test_import_and_export_keep_the_logits(tmp_path, name, settings):
    original = stock(name, **settings)
    ours = hf_lm_course.load(import_model(original, out=tmp_path / "ours").path)
    back = hf_lm_course.load(export_model(ours, format=name, out=tmp_path / "back").path)
    assert (ours.family, type(back.model)) == (ARCHITECTURES[name].our_config.family, type(original[0]))
    inputs = {"token_type_ids": (IDS > 100).long()} if name == "bert" else {}
    for model in (ours.model, back.model):
        assert_close(model(IDS, **inputs).logits, original[0](IDS, **inputs).logits, atol=1e-4, rtol=0)


def test_our_masked_model_exports_without_token_types(tmp_path):
    model = random_model("masked", vocab_size=300, **ARCHITECTURES["bert"].fixed)
    export_model((model, tokenizer_for(SENTENCES, vocab_size=300, masked=True)), format="bert", out=tmp_path)
    assert_close(
        transformers.BertForMaskedLM.from_pretrained(tmp_path)(IDS).logits, model(IDS).logits, atol=1e-4, rtol=0
    )


def test_the_llama_preset_exports_with_no_custom_code(corpus, tmp_path, cli):
    cli("train", corpus, "--out", tmp_path / "ours", "--preset", "llama", "--steps", 8, "--set", "batch_size=2")
    assert json.loads(cli("export", tmp_path / "ours", "--format", "llama", "--out", tmp_path / "llama", "--json"))[
        "path"
    ]
    ours, theirs = (hf_lm_course.load(tmp_path / name) for name in ("ours", "llama"))
    assert not list((tmp_path / "llama").glob("*.py"))
    assert not any(
        "auto_map" in file.read_text() or "Course" in file.read_text()
        for file in matching(tmp_path / "llama", "*.json")
    )
    inputs = theirs.tokenizer("Le renard  mange l’œuf", return_tensors="pt")
    assert inputs.input_ids.tolist() == [ours.tokenizer("Le renard  mange l’œuf").input_ids]
    assert_close(theirs.model(**inputs).logits, ours.model(**inputs).logits, atol=1e-4, rtol=0)


def test_what_the_target_cannot_express_is_refused_by_name(trained, tmp_path):
    for family, format, message in [
        ("causal", "llama", "qk_norm=True"),
        ("causal", "gpt2", "norm_type=rms"),
        ("rnn", "llama", "causal Transformers"),
        ("causal", "arpa", "n-gram"),
    ]:
        with pytest.raises(UserError, match=message):
            export_model(trained(family), format=format, out=tmp_path / "out")
    with pytest.raises(UserError, match="scale_attn_by_inverse_layer_idx=True"):
        import_model(stock("gpt2", scale_attn_by_inverse_layer_idx=True), out=tmp_path / "out")
    with pytest.raises(UserError, match="rope_type=linear"):
        import_model(
            stock("llama", intermediate_size=8, rope_parameters={"rope_type": "linear", "factor": 2.0}),
            out=tmp_path / "out",
        )
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["openai-community/gpt2", "google-bert/bert-base-cased", "HuggingFaceTB/SmolLM2-135M-Instruct"]
)
def test_real_weights(tmp_path, name):
    original, ours = hf_lm_course.load(name), hf_lm_course.load(import_model(name, out=tmp_path).path)
    inputs = ours.tokenizer("The fox eats the hen, and the cow", return_tensors="pt")
    assert inputs.input_ids.tolist() == [original.tokenizer("The fox eats the hen, and the cow").input_ids]
    assert ours.family
    with torch.no_grad():
        assert_close(ours.model(**inputs).logits, original.model(**inputs).logits, atol=1e-3, rtol=0)
    if ours.objective == "causal":
        assert_close(
            *(loaded.model.generate(**inputs, do_sample=False, max_new_tokens=20) for loaded in (ours, original))
        )


@pytest.mark.parametrize(
    ("settings", "architecture"),
    [
        ({}, "apertus"),
        ({"gated_mlp": True, "hidden_act": "silu", "num_key_value_heads": 1}, "qwen3"),
        ({"qk_norm": False}, "arcee"),
        ({"qk_norm": False, "gated_mlp": True, "hidden_act": "silu"}, "llama"),
    ],
)
def test_stock_and_gguf_pick_the_architecture_that_holds_the_model(tmp_path, settings, architecture):
    ours = (random_model("causal", vocab_size=300, **settings), tokenizer_for(SENTENCES, vocab_size=300))
    assert export_model(ours, format="stock", out=tmp_path / "stock").format == architecture
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "stock")
    assert_close(theirs(IDS).logits, ours[0](IDS).logits, atol=1e-4, rtol=0)

    file = gguf.GGUFReader(export_model(ours, format="gguf", out=tmp_path / "a.gguf").path)
    assert file.fields["general.architecture"].contents() == architecture
    assert file.fields["tokenizer.ggml.tokens"].contents()[2] == ours[1].bos_token
    assert "<|start_header_id|>" in file.fields["tokenizer.chat_template"].contents()
    assert sum(int(tensor.n_elements) for tensor in file.tensors) == theirs.num_parameters()


@pytest.mark.parametrize("format", ["stock", "gguf"])
def test_what_no_architecture_holds_is_named(tmp_path, format):
    ours = (random_model("causal", vocab_size=300, mlp="moe"), tokenizer_for(SENTENCES, vocab_size=300))
    with pytest.raises(UserError, match="mlp=moe"):
        export_model(ours, format=format, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
