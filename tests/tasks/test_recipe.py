"""From options to a run: presets, `--set`, devices and borrowed tokenizers."""

import json
import logging

import pytest
import torch
import transformers

import hf_lm_course
from hf_lm_course import UserError, evaluate, families, generate, load, size, train
from hf_lm_course.families.values import resolve_values
from hf_lm_course.options import TrainOptions
from hf_lm_course.tasks.pretraining import preset_choice, recipe
from hf_lm_course.tasks.pretraining.recipe import on_its_device
from tests.support.helpers import FAMILIES, SENTENCES, SMALL


def quick(corpus, out, model="causal", set=None, **options):
    budget = {} if {"epochs", "minutes"} & options.keys() else {"steps": 12}
    return train(corpus, out=out, model=model, preset="tiny", set=SMALL[model] | (set or {}), **budget | options)


def test_a_setting_that_the_optimiser_never_reads_gets_a_note(corpus, tmp_path, caplog):
    quick(corpus, tmp_path, set={"optimizer": "adamw", "momentum": 0.5})
    assert "do nothing: momentum" in caplog.text


@pytest.mark.parametrize("shape", [{"type_vocab_size": -1}, {"hidden_size": 10**10}])
def test_a_shape_that_torch_refuses_gets_a_message(corpus, tmp_path, shape):
    with pytest.raises(UserError, match="shape is impossible"):
        quick(corpus, tmp_path, set=shape)


@pytest.mark.parametrize(("family", "expected"), [("causal", "[CLS] le roi"), ("masked", "[CLS] le roi [SEP]")])
def test_a_borrowed_tokenizer_frames_text_for_our_family(tmp_path, family, expected):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "le", "roi"]
    transformers.BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(tmp_path / "bert")
    quick(["le roi"] * 9, tmp_path / "out", family, tokenizer=tmp_path / "bert")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "out")
    assert tokenizer.decode(tokenizer("le roi").input_ids) == expected


@pytest.mark.parametrize("name", FAMILIES)
def test_every_preset_is_a_possible_model_whose_settings_all_exist(name):
    family = families.FAMILIES[name]
    for preset_name, preset in family.presets.items():
        assert preset.model.keys() <= family.config_fields().keys()
        assert preset.training.keys() <= family.training_fields().keys()
        assert resolve_values(family, preset_name, ()).items() >= preset.model.items()


def test_the_shortest_speedrun_stops_before_it_learns_its_text_by_heart(corpus, tmp_path):
    small = {"hidden_size": 8, "intermediate_size": 8, "ngram_rows": 64, "batch_size": 1}
    result = hf_lm_course.train(corpus, out=tmp_path, preset="speedrun-micro", minutes=5, valid="none", set=small)
    assert len(result.epoch_losses) == 1


@pytest.fixture
def machine_of_100_gflops(monkeypatch):
    monkeypatch.setattr(preset_choice, "operations_per_second", lambda device: 1e11)


@pytest.mark.usefixtures("machine_of_100_gflops")
@pytest.mark.parametrize(
    ("minutes", "corpus_bytes", "preset"),
    [(0.1, 3e7, "tiny"), (10, 3e7, "small"), (600, 2e7, "base"), (600, 1e4, "tiny")],
)
def test_more_time_and_more_text_buy_a_larger_model(caplog, minutes, corpus_bytes, preset):
    caplog.set_level(logging.INFO, "hf_lm_course")
    assert preset_choice.choose_preset(TrainOptions(minutes=minutes), corpus_bytes) == preset
    assert f"chose the preset {preset}" in caplog.text


@pytest.mark.usefixtures("machine_of_100_gflops")
def test_the_speedrun_fits_its_size_to_the_minutes_and_keeps_it_on_resuming(monkeypatch):
    monkeypatch.setattr(preset_choice, "operations_per_second", lambda device: 1e11)

    def chosen(saved=None, **options):
        return preset_choice.agreed_preset(TrainOptions(**options), 3e7, saved)

    assert chosen(preset="speedrun", minutes=0.1) == "speedrun-tiny"
    assert chosen(preset="speedrun", minutes=1) == "speedrun-micro"
    assert chosen(preset="speedrun", minutes=10) == "speedrun-small"
    assert chosen(preset="speedrun", minutes=10, saved="speedrun-mini") == "speedrun-mini"
    assert chosen(preset="speedrun-tiny", minutes=10) == "speedrun-tiny"
    assert chosen(preset="speedrun", steps=10) == "speedrun"
    assert chosen(preset="tiny", saved="mini") == "tiny"  # which the run then refuses as a change


def test_a_long_text_gets_a_larger_vocabulary_which_resuming_keeps(corpus, tmp_path, monkeypatch):
    def saved_size(**options):
        train(corpus, out=tmp_path, set={"hidden_size": 16}, valid="none", **options)
        return json.loads((tmp_path / "run.json").read_text())["values"]["bpe_size"]

    assert saved_size(steps=1) == 4096
    monkeypatch.setattr(recipe, "LONG_TEXT_BYTES", 1000)
    assert saved_size(steps=2, resume=True) == 4096
    assert saved_size(steps=1, overwrite=True) == 8192


def test_gpt2_124m_has_the_published_count():
    assert size(preset="gpt2-124m").parameters == 124_439_808


def test_a_preset_that_would_not_fit_in_memory_is_not_chosen(monkeypatch):
    options = TrainOptions(minutes=1e6)
    monkeypatch.setattr(preset_choice, "total_memory", lambda device, cap: 80e9)
    assert preset_choice.choose_preset(options, 1e9) == "gpt2"
    monkeypatch.setattr(preset_choice, "total_memory", lambda device, cap: 16e9)
    assert preset_choice.choose_preset(options, 1e9) == "large"


@pytest.mark.parametrize("accelerator", ["cuda", "mps"])
@pytest.mark.parametrize(
    ("options", "on_cpu"),
    [
        ({"model": "ngram"}, True),
        ({"model": "word2vec"}, True),
        ({"model": "word2vec", "set": ("negatives=0",)}, False),
        ({"model": "causal"}, False),
        ({"model": "rnn", "device": "cpu"}, True),
    ],
)
def test_each_family_trains_where_it_is_best(monkeypatch, accelerator, options, on_cpu):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda check_available: torch.device(accelerator))
    assert on_its_device(TrainOptions(**options)).device == ("cpu" if on_cpu else accelerator)


def test_positions_that_were_never_trained_are_never_used(corpus, tmp_path):
    quick(corpus, tmp_path, set={"sequence_length": 8, "position_encoding": "learned"})
    loaded = load(tmp_path)
    loaded.model.model.positions.table.weight.data[8:] = torch.nan
    assert evaluate(loaded, [" ".join(SENTENCES[:5])]).loss < 10
    lengths = {"min_new_tokens": 20, "max_new_tokens": 20}
    assert generate(loaded, seed=0, **lengths).new_tokens == 20
    assert loaded.model.generate(torch.tensor([[2]]), **lengths).shape == (1, 21)


def test_a_run_resumes_with_its_own_settings_after_the_presets_change(corpus, tmp_path, monkeypatch):
    quick(corpus, tmp_path)
    presets = families.FAMILIES["causal"].presets
    monkeypatch.setitem(presets, "tiny", presets["mini"])
    assert quick(corpus, tmp_path, steps=14, resume=True).resumed_from_step == 12


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "hiden_size=8"], "no setting 'hiden_size'. Did you mean 'hidden_size'"),
        (["--set", "hidden_size"], "KEY=VALUE"),
        (["--set", "hidden_size=big"], "hidden_size cannot be 'big'"),
        (["--set", "hidden_size=31"], r"hidden_size \(31\) must be a multiple of num_attention_heads"),
        (["--set", "hidden_size=12", "--set", "num_attention_heads=4"], "must be even"),
        (["--set", "norm_type=rsm"], "norm_type must be one of"),
        (["--set", "hidden_size=1000000"], "would need about"),
        (["--set", "learning_rate=nan"], "learning_rate cannot be"),
        (["--model", "ngram", "--set", "smoothing=None"], "use smoothing=mle"),
        (["--model", "casual"], "Did you mean 'causal'"),
        (["--set", "mlp=moe", "--set", "num_experts=1"], "cannot exceed num_experts"),
        (["--preset", "tinny"], "Did you mean 'tiny'"),
        (["--tokenizer", "bpee"], "Did you mean 'bpe'"),
        (["--set", "batch_size=0"], "batch_size cannot be '0'"),
        (["--track", "nowhere"], "nowhere"),
        (["--device", "tpu"], "no device 'tpu'"),
    ],
)
def test_a_mistake_gets_one_sentence_and_leaves_nothing_behind(cli, corpus, tmp_path, arguments, message):
    with pytest.raises(SystemExit, match=message):
        cli("train", corpus, "--out", tmp_path / "out", *arguments)
    assert not (tmp_path / "out").exists()


def test_a_misspelt_flag_is_refused(cli, corpus, tmp_path, capsys):
    with pytest.raises(SystemExit) as caught:
        cli("train", corpus, "--out", tmp_path, "--stpes", 3)
    assert caught.value.code != 0
    assert "--stpes" in capsys.readouterr().err
