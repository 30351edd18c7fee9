"""Our models in the stock tools: Auto classes, pipelines, Trainer and remote code."""

import json
import os
import shutil

import pytest
import torch
import transformers

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.models import CONFIGS
from tests.support.helpers import CAUSAL_FAMILIES, FAMILIES, SENTENCES, SMALL, random_model, run_python

LOADER = """
import json, sys
remote = sys.argv[1] == "remote"
if remote:
    sys.modules["hf_lm_course"] = None  # importing it now fails
else:
    import hf_lm_course
import transformers
found = {}
for folder, head in json.loads(sys.argv[2]).items():
    options = {"trust_remote_code": True} if remote else {}
    model = getattr(transformers, head).from_pretrained(folder, **options)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **options)
    inputs = tokenizer("Le renard mange l'herbe.", return_tensors="pt")
    transformers.AutoModel.from_pretrained(folder, **options)(**inputs)
    tied = hasattr(model, "lm_head") and model.lm_head.weight is model.model.embed_tokens.weight
    found[folder] = [model(**inputs).logits.tolist(), tied]
print(json.dumps(found))
"""


@pytest.mark.slow
@pytest.mark.parametrize("how", ["package", "remote"])
def test_a_saved_model_gives_the_same_logits_in_a_new_process(trained, corpus, tmp_path, how):
    folders = [trained(family) for family in FAMILIES]
    for family, settings in [
        ("causal", {"position_encoding": "sinusoidal", "norm_type": "batch"}),
        ("masked", {"position_encoding": "learned"}),
        ("rnn", {}),
    ]:
        folders.append(tmp_path / family)
        hf_lm_course.train(
            corpus,
            out=folders[-1],
            model=family,
            preset="tiny",
            steps=3,
            set=SMALL[family] | settings | {"tie_word_embeddings": True},
        )
    models = {str(folder): hf_lm_course.load(folder) for folder in folders}
    heads = {
        folder: "AutoModelForCausalLM" if loaded.is_causal else "AutoModelForMaskedLM"
        for folder, loaded in models.items()
    }
    found = json.loads(
        run_python(
            "-c",
            LOADER,
            how,
            json.dumps(heads),
            cwd=tmp_path,
            env=os.environ | {"HF_MODULES_CACHE": str(tmp_path / "code")},
        )
    )
    for folder, loaded in models.items():
        expected = loaded.model(**loaded.tokenizer("Le renard mange l'herbe.", return_tensors="pt")).logits
        torch.testing.assert_close(torch.tensor(found[folder][0]), expected)
        assert found[folder][1] == folder.startswith(str(tmp_path))


@pytest.mark.parametrize("family", FAMILIES)
def test_saving_and_loading_keeps_the_outputs(trained, family, tmp_path):
    loaded, ids = hf_lm_course.load(trained(family)), torch.tensor([[2, 20, 21, 22]])
    loaded.model.save_pretrained(tmp_path)
    torch.testing.assert_close(type(loaded.model).from_pretrained(tmp_path)(ids).logits, loaded.model(ids).logits)
    for head in CONFIGS[family].auto_classes.keys() - {"AutoConfig"}:
        assert getattr(transformers, head).from_pretrained(tmp_path)(ids)[0].isfinite().all()


@pytest.mark.parametrize("family", CAUSAL_FAMILIES)
def test_text_generation(trained, family):
    pipe = transformers.pipeline("text-generation", trained(family))
    text = pipe("Les vaches mangent", do_sample=False, max_new_tokens=20)[0]["generated_text"]
    assert text == hf_lm_course.generate(trained(family), "Les vaches mangent", greedy=True, max_new_tokens=20).text
    assert text.endswith(".")


@pytest.mark.parametrize("family", ["masked", "word2vec"])
def test_fill_mask_and_feature_extraction(trained, family):
    guesses = transformers.pipeline("fill-mask", trained(family))("La vache [MASK] de l'herbe.")
    assert "La vache mange de l'herbe." in [guess["sequence"] for guess in guesses]
    vectors = transformers.pipeline("feature-extraction", trained(family))("Le renard")
    assert torch.tensor(vectors).shape == (1, 4, SMALL[family]["hidden_size"])


@pytest.mark.parametrize("family", ["causal", "rnn", "masked"])
def test_it_trains_under_the_stock_trainer(trained, family, tmp_path):
    loaded = hf_lm_course.load(trained(family))
    transformers.set_seed(0)
    rows = [loaded.tokenizer(text) for text in SENTENCES[:64]]
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=30, learning_rate=1e-2, gradient_accumulation_steps=2, use_cpu=True, report_to=[]
    )
    collator = transformers.DataCollatorForLanguageModeling(loaded.tokenizer, mlm=family == "masked")
    trainer = transformers.Trainer(type(loaded.model)(loaded.model.config), arguments, collator, rows, rows)
    before = trainer.evaluate()["eval_loss"]
    assert trainer.train().training_loss < before  # twice as high if accumulation were not divided out
    assert trainer.evaluate()["eval_loss"] < before - 1


@pytest.mark.parametrize("family", ["causal", "masked"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_sequence_heads_ignore_padding(trained, family, side):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(trained(family), num_labels=3)
    tokenizer = transformers.AutoTokenizer.from_pretrained(trained(family), padding_side=side)
    together = model(
        **tokenizer(["Le roi", SENTENCES[0]], padding=True, return_tensors="pt"), labels=torch.tensor([0, 2])
    )
    torch.testing.assert_close(together.logits[0], model(**tokenizer("Le roi", return_tensors="pt")).logits[0])
    torch.testing.assert_close(together.loss, torch.nn.functional.cross_entropy(together.logits, torch.tensor([0, 2])))


def test_loading_in_bfloat16_does_not_round_an_ngram(trained):
    model = transformers.AutoModelForCausalLM.from_pretrained(trained("ngram"), dtype=torch.bfloat16)
    assert torch.equal(model.log_probs, hf_lm_course.load(trained("ngram")).model.log_probs)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.safetensors", lambda data: data[:1000], "cut short"),
        ("tokenizer.json", lambda data: data[:1000], "cut short"),
        ("config.json", lambda data: data[:100], "cut short"),
        (
            "config.json",
            lambda data: data.replace(b'"format_version": 1', b'"format_version": 99'),
            "format 99.*upgrade",
        ),
        (
            "config.json",
            lambda data: data.replace(b'"num_hidden_layers": 2', b'"num_hidden_layers": 3'),
            "lacks some of its weights",
        ),
        ("config.json", lambda data: data.replace(b"lm_course_causal", b"stranger"), "--trust-remote-code"),
    ],
)
def test_a_damaged_or_foreign_folder_is_refused(trained, tmp_path, file, damage, message):
    folder = shutil.copytree(trained("causal"), tmp_path / "model")
    (folder / file).write_bytes(damage((folder / file).read_bytes()))
    with pytest.raises(UserError, match=message) as caught:
        hf_lm_course.load(folder)
    assert str(folder) in str(caught.value)


def test_help_imports_nothing_heavy():
    script = "import sys\nfrom hf_lm_course.cli import main\nmain(['train', '--help'])\nprint(sorted(sys.modules))"
    printed = run_python("-c", script)
    assert "--sample-by" in printed
    assert not any(f"'{name}'" in printed for name in ("torch", "transformers", "numpy", "datasets", "pydantic"))


@pytest.mark.parametrize("kind", ["word", "whitespace"])
def test_the_pipeline_joins_words_to_the_prompt_as_we_do(tmp_path, kind):
    hf_lm_course.train(["Il dort bien."] * 5, out=tmp_path, model="ngram", tokenizer=kind)
    pipe = transformers.pipeline("text-generation", str(tmp_path), do_sample=False, max_new_tokens=5)
    for prompt in ("Il", "Il dort bien" if kind == "word" else "Il dort"):
        assert pipe(prompt)[0]["generated_text"] == "Il dort bien."
    assert pipe.tokenizer.decode(pipe.tokenizer("Il dort").input_ids, skip_special_tokens=True) == "Il dort"


def test_an_ngram_as_assistant_leaves_the_greedy_text_as_it_is(trained):
    model = hf_lm_course.load(trained("causal")).model
    options = {"inputs": torch.tensor([[2]]), "do_sample": False, "max_new_tokens": 12}
    assisted = model.generate(assistant_model=hf_lm_course.load(trained("ngram")).model, **options)
    assert assisted.tolist() == model.generate(**options).tolist()


def test_an_rnn_says_that_it_cannot_assist():
    options = {"assistant_model": random_model("rnn"), "do_sample": False, "min_new_tokens": 9, "max_new_tokens": 9}
    with pytest.raises(ValueError, match="cannot do assisted generation"):
        random_model("causal").generate(torch.tensor([[2]]), **options)


@pytest.mark.parametrize("family", ["word2vec", "rnn", "causal", "masked"])
def test_a_resized_vocabulary_saves_and_loads_with_the_old_vectors(trained, family, tmp_path):
    model = hf_lm_course.load(trained(family)).model
    before = model.get_input_embeddings().weight.clone()
    model.resize_token_embeddings(len(before) + 3, mean_resizing=False)
    model.save_pretrained(tmp_path)
    again = type(model).from_pretrained(tmp_path)
    assert torch.equal(again.get_input_embeddings().weight[: len(before)], before)
    assert again(torch.tensor([[2, len(before) + 2]])).logits.shape[-1] == len(before) + 3


@pytest.mark.parametrize(("field", "value"), [("bias", "false"), ("hidden_size", "16"), ("norm_type", ["rms"])])
def test_a_field_of_the_wrong_type_is_refused(field, value):
    with pytest.raises(ValueError, match=f"{field} must be of type"):
        CONFIGS["causal"](**{field: value})
