"""PEFT on our models, adapters as models, and `finetune --lora`."""

import json
import shutil

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file

import hf_lm_course
from hf_lm_course import UserError
from tests.support.helpers import PAIRS, SENTENCES, assert_same_weights, weights, write
from tests.support.stock_models import save_pair, stock_pair

TASK_TYPES = {"causal": "CAUSAL_LM", "rnn": "CAUSAL_LM", "seq2seq": "SEQ_2_SEQ_LM", "rnn-seq2seq": "SEQ_2_SEQ_LM"}


@pytest.mark.parametrize("family", TASK_TYPES)
def test_an_adapter_needs_no_targets_generates_and_loads_from_its_folder(trained, tmp_path, family):
    base = hf_lm_course.load(trained(family))
    [before] = hf_lm_course.score(base, "mange", context="Le roi")
    torch.manual_seed(0)
    settings = peft.LoraConfig(task_type=TASK_TYPES[family], init_lora_weights=False, lora_alpha=64)
    adapted = peft.get_peft_model(base.model, settings).eval()
    [after] = hf_lm_course.score((adapted, base.tokenizer), "mange", context="Le roi")
    assert after.log_prob != pytest.approx(before.log_prob, abs=0.01)

    inputs = base.tokenizer("Le roi", return_tensors="pt")
    ids = adapted.generate(**inputs, do_sample=False, max_new_tokens=6)[0]
    generated = hf_lm_course.generate((adapted, base.tokenizer), "Le roi", greedy=True, max_new_tokens=6)
    assert base.tokenizer.decode(ids, skip_special_tokens=True).endswith(generated.completion)

    adapted.save_pretrained(tmp_path)
    [loaded] = hf_lm_course.score(tmp_path, "mange", context="Le roi")
    assert loaded.log_prob == pytest.approx(after.log_prob, abs=1e-3)


def test_an_adapter_whose_base_has_gone_says_so(tmp_path):
    write(tmp_path, "adapter_config.json", '{"base_model_name_or_path": "./gone"}')
    with pytest.raises(UserError, match="is an adapter, and its base model does not load.*gone"):
        hf_lm_course.load(tmp_path)


@pytest.mark.parametrize(("family", "task"), [("causal", "complete"), ("masked", "classify")])
def test_lora_makes_a_change_of_low_rank_and_saves_it_both_ways(trained, tmp_path, family, task):
    rows = [("source", "target"), *PAIRS[:40]]
    if task == "classify":
        rows = [("text", "label"), *((text, str("roi" in text)) for text in SENTENCES[:40])]
    data = write(tmp_path, "data.tsv", "\n".join(map("\t".join, rows)))
    options = {"task": task, "lora": True, "set": {"lora_rank": 2}, "steps": 12, "out": tmp_path / "out"}
    result = hf_lm_course.finetune(trained(family), data, **options)
    assert result.epoch_losses[-1] < result.epoch_losses[0]
    before, after = weights(trained(family)), weights(result.path)
    assert after["model.embed_tokens.weight"].equal(before["model.embed_tokens.weight"])
    matrix = "model.layers.0.mlp.up.weight"
    assert torch.linalg.matrix_rank(after[matrix] - before[matrix], atol=1e-5) == 2

    whole, adapter = (hf_lm_course.load(folder) for folder in (tmp_path / "out", tmp_path / "out" / "adapter"))
    outputs = [each.model(**each.tokenizer("Le roi", return_tensors="pt")).logits for each in (whole, adapter)]
    torch.testing.assert_close(*outputs, atol=1e-5, rtol=0)
    hf_lm_course.finetune(trained(family), data, **options | {"lora": False, "set": {}, "overwrite": True})
    assert not (tmp_path / "out" / "adapter" / "adapter_config.json").exists()


def test_the_chat_template_marks_the_replies(trained):
    tokenizer = hf_lm_course.load(trained("causal")).tokenizer
    messages = [{"role": "user", "content": "Qui mange ?"}, {"role": "assistant", "content": "Le roi."}]
    found = tokenizer.apply_chat_template(messages, return_dict=True, return_assistant_tokens_mask=True)
    learnt = [token for token, counts in zip(found["input_ids"], found["assistant_masks"], strict=True) if counts]
    assert tokenizer.decode(learnt) == f"Le roi.{tokenizer.eos_token}"
    assert tokenizer.model_max_length == 32


def labelled(folder):
    rows = [("text", "label"), *((text, str("roi" in text)) for text in SENTENCES[:40])]
    return write(folder, "data.tsv", "\n".join(map("\t".join, rows)))


@pytest.fixture
def tuned(tmp_path):
    """A BERT, which has no pooler, in `base`; and a classifier with its adapter in `tuned`."""
    base = save_pair(*stock_pair("bert"), tmp_path / "base")
    hf_lm_course.finetune(base, labelled(tmp_path), task="classify", lora=True, steps=2, out=tmp_path / "tuned")
    return tmp_path / "tuned"


def logits_of(folder):
    loaded = hf_lm_course.load(folder)
    return loaded.model(**loaded.tokenizer("Le roi mange", return_tensors="pt")).logits


def test_an_adapter_holds_every_weight_that_was_new(tuned, tmp_path):
    alone = shutil.copytree(tuned / "adapter", tmp_path / "elsewhere" / "mine")
    for _ in range(3):
        torch.testing.assert_close(logits_of(alone), logits_of(tuned), atol=1e-5, rtol=0)


def test_an_adapter_knows_its_base_by_content(tuned, tmp_path):
    model, tokenizer = stock_pair("bert")
    model.bert.encoder.layer[0].output.dense.weight.data += 0.1
    save_pair(model, tokenizer, tmp_path / "base")
    with pytest.raises(UserError, match="trained on other weights"):
        hf_lm_course.load(tuned / "adapter")


def test_the_base_of_an_adapter_is_guarded_as_an_input(trained, tmp_path):
    base = shutil.copytree(trained("masked"), tmp_path / "base")
    options = {"task": "classify", "steps": 2}
    hf_lm_course.finetune(base, labelled(tmp_path), lora=True, out=tmp_path / "tuned", **options)
    with pytest.raises(UserError, match="input"):
        hf_lm_course.finetune(tmp_path / "tuned" / "adapter", labelled(tmp_path), out=base, overwrite=True, **options)
    assert_same_weights(base, trained("masked"))


def adapted_llama(folder, targets, added_tokens=()):
    """A Llama with tied embeddings under PEFT's own LoRA, saved as an adapter."""
    model, tokenizer = stock_pair("smollm")
    model.config.tie_word_embeddings = True
    model.tie_weights()
    model = type(model).from_pretrained(save_pair(model, tokenizer, folder / "base"))
    if tokenizer.add_tokens(list(added_tokens)):
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    settings = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=targets, init_lora_weights=False)
    adapted = peft.get_peft_model(model, settings).eval()
    adapted.save_pretrained(folder / "adapter", save_embedding_layers=bool(added_tokens))
    tokenizer.save_pretrained(folder / "adapter")
    return adapted(**tokenizer("Le roi mange", return_tensors="pt")).logits


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("targets", "added_tokens"), [(["lm_head"], []), (["embed_tokens"], []), (["q_proj"], ["<pad>"])]
)
def test_a_merged_adapter_gives_pefts_scores_and_keeps_them_when_imported(tmp_path, targets, added_tokens):
    expected = adapted_llama(tmp_path, targets, added_tokens)
    torch.testing.assert_close(logits_of(tmp_path / "adapter"), expected, atol=1e-4, rtol=0)
    hf_lm_course.import_model(tmp_path / "adapter", out=tmp_path / "ours")
    torch.testing.assert_close(logits_of(tmp_path / "ours"), expected, atol=1e-4, rtol=0)


def test_an_adapter_with_a_weight_that_finds_no_layer_is_refused(tmp_path):
    adapted_llama(tmp_path, ["q_proj"])
    file = tmp_path / "adapter" / "adapter_model.safetensors"
    saved = load_file(file)
    extra = {name.replace("layers.1.", "layers.7."): tensor.clone() for name, tensor in saved.items()}
    save_file(extra | saved, file)
    with pytest.raises(UserError, match="layers.7"):
        hf_lm_course.load(tmp_path / "adapter")


def test_a_config_that_names_no_architecture_scores(tmp_path):
    save_pair(*stock_pair("gpt2"), tmp_path)
    [expected] = hf_lm_course.score(tmp_path, "Le roi")
    config = json.loads((tmp_path / "config.json").read_bytes())
    del config["architectures"]
    write(tmp_path, "config.json", json.dumps(config))
    assert hf_lm_course.score(tmp_path, "Le roi")[0].log_prob == expected.log_prob
