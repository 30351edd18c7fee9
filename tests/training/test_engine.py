"""Accelerate runs every training: it obeys the launcher, and leaves a caller's own Accelerator alone."""

import json
import subprocess
import sys

import pytest
import torch
from accelerate import Accelerator
from transformers import T5Config

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.models import attention
from hf_lm_course.options import RunOptions
from hf_lm_course.training.engine import fresh_accelerate_state
from hf_lm_course.training.precision import choose_precision
from hf_lm_course.training.settings import TrainingSettings
from tests.support.helpers import PAIRS, SMALL, random_model, write

CUDA = torch.device("cuda")
PROBE = """
import pathlib
import torch
import hf_lm_course

@torch.compiler.disable
def note(fact):
    with pathlib.Path(__file__).with_name("seen.txt").open("a") as file:
        print(fact, file=file)

@hf_lm_course.component("activation", "probe")
def probe(x):
    if torch.is_grad_enabled() and not x.is_meta:
        note(f"{x.device.type} {x.dtype} {'compiled' if torch.compiler.is_compiling() else 'eager'}")
    return x.relu()
"""
PRETEND_GPU = """
import torch
torch.accelerator.current_accelerator = lambda check_available=False: torch.device("cuda") if check_available else None
"""


def record_of(folder):
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))


def quick(corpus, out, steps=2, changes=None, **options):
    hf_lm_course.train(corpus, out=out, preset="tiny", steps=steps, set=SMALL["causal"] | (changes or {}), **options)
    return record_of(out)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("launcher", "ours", "seen"),
    [
        (["--mixed_precision", "bf16"], [], "cpu torch.bfloat16 eager"),
        (["--mixed_precision", "bf16"], ["--set", "mixed_precision=no"], "cpu torch.float32 eager"),
        (["--config_file", "config.yaml"], [], "cpu torch.bfloat16 eager"),
        (["--dynamo_backend", "eager"], [], "cpu torch.float32 compiled"),
        (["--cpu"], ["--plugin", "pretend_gpu.py"], "cpu torch.float32 eager"),
    ],
)
def test_the_launchers_settings_reach_the_forward_pass(corpus, tmp_path, launcher, ours, seen):
    write(tmp_path, "probe.py", PROBE)
    write(tmp_path, "pretend_gpu.py", PRETEND_GPU)
    config = "compute_environment: LOCAL_MACHINE\ndistributed_type: 'NO'\nmixed_precision: bf16\nnum_processes: 1\n"
    write(tmp_path, "config.yaml", config)
    train = ["train", corpus, "--out", "model", "--preset", "tiny", "--steps", "2", "--plugin", "probe.py"]
    command = [sys.executable, "-m", "accelerate.commands.launch", *launcher, "-m", "hf_lm_course", *train]
    subprocess.run([*command, "--set", "hidden_act=probe", *ours], cwd=tmp_path, check=True)
    assert (tmp_path / "seen.txt").read_text().splitlines()[-1] == seen
    assert record_of(tmp_path / "model")["precision"] == ("bf16" if "bfloat16" in seen else "no")


def test_the_launchers_precision_reaches_fine_tuning_and_further_training(corpus, trained, tmp_path, monkeypatch):
    base = trained("causal")
    monkeypatch.setenv("ACCELERATE_MIXED_PRECISION", "bf16")
    hf_lm_course.finetune(
        base,
        write(tmp_path, "a.tsv", "source\ttarget\n" + "".join(f"{a}\t{b}\n" for a, b in PAIRS[:9])),
        task="complete",
        out=tmp_path / "tuned",
        steps=1,
    )
    hf_lm_course.train(corpus, from_=base, out=tmp_path / "further", steps=1)
    assert record_of(tmp_path / "tuned")["precision"] == record_of(tmp_path / "further")["precision"] == "bf16"


def test_models_train_in_turn_beside_a_callers_accelerator(corpus, tmp_path):
    with fresh_accelerate_state():
        hers = Accelerator(cpu=True, mixed_precision="bf16", gradient_accumulation_steps=4)
        for precision in ("no", "bf16", "no"):
            record = quick(corpus, tmp_path, changes={"mixed_precision": precision}, overwrite=True)
            assert (record["device"], record["precision"]) == ("cpu", precision)
        assert (hers.mixed_precision, hers.gradient_accumulation_steps) == ("bf16", 4)
        with hers.autocast():
            assert torch.is_autocast_enabled("cpu")


def test_a_resumed_run_keeps_the_precision_that_auto_chose(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    wide = {"hidden_size": 128}
    assert quick(corpus, tmp_path, changes=wide, minutes=1)["precision"] == "bf16"
    assert quick(corpus, tmp_path, steps=3, changes=wide, resume=True)["precision"] == "bf16"


@pytest.fixture
def on_a_card(monkeypatch):
    def choose(capability, config, asked="auto", record=None):
        def is_bf16_supported(including_emulation=True):
            return including_emulation or capability >= (8, 0)

        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", is_bf16_supported)
        return choose_precision(CUDA, RunOptions(), TrainingSettings(mixed_precision=asked), config, record or {})

    return choose


def test_each_card_gets_its_quickest_safe_precision(on_a_card):
    causal = random_model("causal").config
    assert [on_a_card(capability, causal) for capability in [(6, 0), (7, 5), (8, 0)]] == ["no", "fp16", "bf16"]
    assert on_a_card((7, 5), T5Config()) == "no"
    assert on_a_card((8, 0), causal, record={"device": "cuda", "precision": "fp16"}) == "fp16"
    assert on_a_card((7, 5), causal, record={"device": "cuda", "precision": "bf16"}) == "fp16"
    with pytest.raises(UserError, match="cannot compute in bfloat16"):
        on_a_card((7, 5), causal, "bf16")


@pytest.mark.parametrize("family", ["rnn", "rnn-seq2seq"])
@pytest.mark.parametrize("asked", ["auto", "bf16"])
def test_cudnn_never_gets_bfloat16(on_a_card, family, asked):
    assert on_a_card((8, 0), random_model(family).config, asked) == "no"


def test_cudnn_does_not_round_in_plain_training_nor_in_a_check(corpus, tmp_path):
    seen = set()
    hook = torch.nn.modules.module.register_module_forward_hook(
        lambda module, *_: seen.add(torch.backends.cudnn.rnn.fp32_precision) if module.training else None
    )
    with hook:
        hf_lm_course.train(corpus, out=tmp_path, model="rnn", preset="tiny", steps=1, set={"mixed_precision": "no"})
        hf_lm_course.check(model="rnn")
    assert seen
    assert "tf32" not in seen
    assert torch.backends.cudnn.rnn.fp32_precision == "tf32"


@pytest.mark.parametrize("padding", [None, torch.tensor([[1, 1, 1, 1], [0, 1, 1, 1]])])
@pytest.mark.parametrize("family", ["causal", "masked"])
def test_repeating_the_keys_for_an_older_card_changes_no_logit(monkeypatch, family, padding):
    model = random_model(family, num_attention_heads=4, num_key_value_heads=2)
    ids = torch.tensor([[2, 5, 6, 7], [0, 2, 8, 9]])
    expected = model(ids, padding).logits
    monkeypatch.setattr(attention, "fuses_grouped_queries", lambda query: False)
    torch.testing.assert_close(model(ids, padding).logits, expected)
