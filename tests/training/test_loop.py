"""The training loop, through `train`."""

import json
import math
import signal
from itertools import count
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch
from accelerate import tracking
from accelerate.utils import LoggerType

from hf_lm_course import UserError, evaluate, train
from hf_lm_course.common.errors import Diverged, Interrupted
from hf_lm_course.models import CausalConfig, RNNConfig
from hf_lm_course.models.attention import SelfAttention
from hf_lm_course.options import RunOptions
from hf_lm_course.training import loop, run, trackers
from hf_lm_course.training.optimizer import MuonAdamW, rate_factor
from hf_lm_course.training.precision import quickest_safe_precision
from hf_lm_course.training.settings import TrainingSettings
from tests.support.helpers import (
    SENTENCES,
    SMALL,
    assert_same_weights,
    matching,
    shared_data,
    weights,
)


def quick(corpus, out, model="causal", set=None, **options):
    budget = {} if {"epochs", "minutes"} & options.keys() else {"steps": 12}
    return train(corpus, out=out, model=model, preset="tiny", set=SMALL[model] | (set or {}), **budget | options)


@pytest.fixture
def ctrl_c_at_step_7(monkeypatch):
    agree = loop.Loop.agree

    def press(self, seconds, stop):
        if self.progress.step == 6:
            signal.raise_signal(signal.SIGINT)
        return agree(self, seconds, stop)

    return lambda: monkeypatch.setattr(loop.Loop, "agree", press)


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("causal", {"dropout": 0.2, "norm_type": "batch"}),
        ("causal", {"optimizer": "adamw", "tie_word_embeddings": True, "gradient_accumulation_steps": 2}),
        ("causal", {"softmax_samples": 32, "ngram_embeddings": True, "ngram_rows": 99, "value_embeddings": True}),
        ("causal", {"averaging": 0.5, "embedding_decay": 1, "tie_word_embeddings": True}),
        ("rnn", {"softmax_samples": 32}),
        ("masked", {"dropout": 0.2}),
        ("rnn", {"dropout": 0.2, "gradient_accumulation_steps": 2}),
        ("word2vec", {}),
        ("word2vec", {"optimizer": "adamw"}),
    ],
)
def test_ctrl_c_saves_and_resuming_gives_the_same_weights(corpus, tmp_path, ctrl_c_at_step_7, family, settings):
    quick(corpus, tmp_path / "whole", family, settings)
    ctrl_c_at_step_7()
    with pytest.raises(Interrupted, match="step 7.*--resume"):
        quick(corpus, tmp_path / "cut", family, settings)
    assert quick(corpus, tmp_path / "cut", family, settings, resume=True).resumed_from_step == 7
    assert_same_weights(tmp_path / "whole", tmp_path / "cut")
    assert [entry["step"] for entry in run.read_metrics(tmp_path / "cut")] == list(range(1, 13))


def test_a_generator_trains_the_same_model_as_a_list_and_the_seed_decides(tmp_path):
    sentences = SENTENCES[:200]
    quick(sentences, tmp_path / "list", epochs=2, valid="none")
    quick(iter(sentences), tmp_path / "generator", epochs=2, valid="none")
    quick(sentences, tmp_path / "other", epochs=2, valid="none", seed=1)
    assert_same_weights(tmp_path / "list", tmp_path / "generator")
    assert not torch.equal(weights(tmp_path / "list")["lm_head.weight"], weights(tmp_path / "other")["lm_head.weight"])


def test_the_rate_warms_up_holds_and_falls_to_zero():
    settings = TrainingSettings(warmup_steps=3, cooldown=0.5)
    assert [rate_factor(step, step / 10, settings) for step in range(11)] == pytest.approx(
        [0.25, 0.5, 0.75, 1, 1, 1, 0.8, 0.6, 0.4, 0.2, 0]
    )


def test_a_run_leaves_its_metrics_curve_and_card(trained):
    folder = trained("causal")
    entries = run.read_metrics(folder)
    vocab_size = len(weights(folder)["lm_head.weight"])
    assert entries[0]["loss"] == pytest.approx(math.log(vocab_size))  # the head starts at zero
    assert entries[-1]["valid_loss"] < 1.6
    assert (folder / "loss.png").read_bytes().startswith(b"\x89PNG")
    card = (folder / "README.md").read_text()
    assert "bits_per_byte" in card
    assert str(folder.parent.parent) not in card


def test_budgets(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=count().__next__))  # each step takes a second
    result = quick(corpus, tmp_path / "a", minutes=0.25)
    assert result.steps == result.train_seconds == 15
    result = quick(corpus, tmp_path / "b", epochs=2)
    assert len(result.epoch_losses) == 2
    assert quick(corpus, tmp_path / "b", epochs=3, resume=True).steps == result.steps * 3 // 2


def test_the_weights_with_the_best_validation_loss_are_kept(tmp_path):
    gentle = {"optimizer": "adamw", "learning_rate": 0.003}  # the better it learns one order, the worse for the other
    result = quick(["a b"] * 50, tmp_path, valid=["b a b b"], steps=40, tokenizer="word", set=gentle)
    losses = {entry["step"]: entry["valid_loss"] for entry in run.read_metrics(tmp_path) if "valid_loss" in entry}
    assert result.kept_step == min(losses, key=losses.get) < 40
    assert evaluate(tmp_path, ["b a b b"]).loss == pytest.approx(losses[result.kept_step], abs=1e-4)


def test_a_run_that_only_gets_worse_stops_and_describes_the_weights_that_it_kept(tmp_path):
    gentle = {"optimizer": "adamw", "learning_rate": 0.003}
    options = {"valid": ["b a b b"], "steps": 5000, "tokenizer": "word", "set": gentle}
    result = quick(["a b"] * 50, tmp_path, **options)
    assert result.kept_step < result.steps < 500
    [kept] = [entry for entry in run.read_metrics(tmp_path) if entry["step"] == result.kept_step]
    assert (result.kept_tokens, result.train_loss) == (kept["tokens"], kept["loss"])
    assert f"| `steps` | {result.kept_step} |" in (tmp_path / "README.md").read_text()
    assert quick(["a b"] * 50, tmp_path, resume=True, **options).steps == result.steps


def test_the_saved_weights_are_the_running_average_of_those_of_each_step(corpus, tmp_path):
    settings = {"evaluations": 0}
    quick(corpus, tmp_path / "plain", set=settings, steps=4, keep_every=1)
    quick(corpus, tmp_path / "mean", set=settings | {"averaging": 1}, steps=4)
    steps = [weights(folder)["lm_head.weight"] for folder in matching(tmp_path / "plain", "step-*")]
    assert len(steps) == 4
    torch.testing.assert_close(weights(tmp_path / "mean")["lm_head.weight"], torch.stack(steps).mean(0))


def test_bfloat16_gives_nearly_the_same_loss(corpus, tmp_path):
    rounded = quick(corpus, tmp_path / "bf16", set={"mixed_precision": "bf16"}).train_loss
    plain = quick(corpus, tmp_path / "plain", set={"mixed_precision": "no"}).train_loss
    assert 0 < abs(rounded - plain) < 0.15


def test_checkpointing_computes_blocks_twice_for_the_same_weights(corpus, tmp_path, monkeypatch):
    calls = []
    forward = SelfAttention.forward

    def counted(layer, *arguments, **keywords):
        calls.extend([1] if layer.training else [])
        return forward(layer, *arguments, **keywords)

    monkeypatch.setattr(SelfAttention, "forward", counted)
    quick(corpus, tmp_path / "a", valid="none")
    once = len(calls)
    quick(corpus, tmp_path / "b", valid="none", set={"gradient_checkpointing": True})
    assert len(calls) - once == 2 * once
    assert_same_weights(tmp_path / "a", tmp_path / "b", tolerance=1e-5)
    with pytest.raises(UserError, match="batch norm's statistics"):
        quick(corpus, tmp_path / "c", set={"gradient_checkpointing": True, "norm_type": "batch"})


def test_the_optimiser_gets_a_clipped_gradient(corpus, tmp_path, monkeypatch):
    norms = []
    step = MuonAdamW.step

    def measured(self, *arguments):
        gradients = [weight.grad for group in self.param_groups for weight in group["params"]]
        norms.append(float(torch.nn.utils.get_total_norm(gradients)))
        return step(self, *arguments)

    monkeypatch.setattr(MuonAdamW, "step", measured)
    quick(corpus, tmp_path, set={"max_grad_norm": 0.01})
    assert norms == pytest.approx([0.01] * 12, rel=1e-3)


@pytest.mark.parametrize(
    ("config", "budget", "native", "pays"),
    [
        (CausalConfig(hidden_size=128), {"minutes": 1}, True, True),
        (CausalConfig(hidden_size=128), {"minutes": 1}, False, False),
        (CausalConfig(hidden_size=128), {"steps": 100}, True, True),
        (CausalConfig(hidden_size=64), {"minutes": 1}, True, False),
        (RNNConfig(hidden_size=256), {"minutes": 1}, True, False),
    ],
)
def test_a_cpu_takes_bfloat16_only_where_it_pays(monkeypatch, config, budget, native, pays):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert quickest_safe_precision(torch.device("cpu"), RunOptions(**budget), config) == ("bf16" if pays else "no")


@pytest.mark.parametrize("family", ["causal", "word2vec"])
def test_a_loss_that_turns_nan_stops_the_run(corpus, tmp_path, family):
    with pytest.raises(Diverged, match="diverged in .*Lower learning_rate"):
        quick(corpus, tmp_path, family, {"learning_rate": 1e30})
    assert not (tmp_path / "model.safetensors").exists()


@pytest.mark.parametrize("book", ["fables-latin1-crlf.txt", "swann-utf8-bom-crlf.txt"])
def test_books_train_as_found(tmp_path, book):
    result = quick(shared_data(f"as_found/{book}"), tmp_path, tokenizer="char", steps=100)
    assert result.valid.bits_per_byte < 4.5
    assert not {"\r", "\ufeff"} & json.loads((tmp_path / "tokenizer.json").read_text())["model"]["vocab"].keys()


def test_a_tracker_gets_the_settings_and_every_entry(corpus, tmp_path, monkeypatch):
    tracker_class = Mock(requires_logging_directory=False)
    monkeypatch.setitem(trackers.LOGGER_TYPE_TO_CLASS, "wandb", tracker_class)
    for module in (trackers, tracking):
        monkeypatch.setattr(module, "get_available_trackers", lambda: [LoggerType.WANDB])
    quick(corpus, tmp_path, track="wandb", set={"batch_size": 3})
    tracker = tracker_class.return_value
    assert tracker.store_init_configuration.call_args.args[0]["batch_size"] == 3
    assert [call.kwargs["step"] for call in tracker.log.call_args_list] == list(range(1, 13))
    tracker.finish.assert_called_once()
    with pytest.raises(UserError, match="pip install mlflow"):
        quick(corpus, tmp_path / "other", track="mlflow")
