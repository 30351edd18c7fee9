"""A GPU against the CPU. HF_LM_COURSE_TEST_DEVICE names another device than cuda: mps, or cpu as a rehearsal."""

import os

import pytest
import torch

from hf_lm_course import evaluate, generate, load, train, translate
from hf_lm_course.options import RunOptions
from hf_lm_course.training.examples import Example, Examples
from hf_lm_course.training.learner import GradientLearner
from hf_lm_course.training.runtime import start_runtime
from hf_lm_course.training.settings import TrainingSettings
from tests.support.helpers import PAIRS, SENTENCES, SMALL, TRANSLATORS

DEVICE = os.environ.get("HF_LM_COURSE_TEST_DEVICE", "cuda")
pytestmark = pytest.mark.skipif(DEVICE == "cuda" and not torch.cuda.is_available(), reason="there is no CUDA device")
cuda_only = pytest.mark.skipif(DEVICE != "cuda", reason="it takes CUDA")


@pytest.mark.parametrize(
    ("family", "settings", "on_gpu_only"),
    [
        ("causal", {}, {}),
        pytest.param("causal", {}, {"mixed_precision": "fp16"}, marks=cuda_only),
        pytest.param("causal", {}, {"compile": True, "gradient_checkpointing": True}, marks=cuda_only),
        ("masked", {}, {}),
        ("rnn", {}, {}),
        ("rnn", {"num_hidden_layers": 2, "dropout": 0.1}, {}),
        ("word2vec", {"optimizer": "adamw"}, {}),
        ("seq2seq", {}, {}),
        ("rnn-seq2seq", {}, {}),
    ],
)
def test_a_gpu_learns_as_a_cpu_does_and_resumes(corpus, tmp_path, family, settings, on_gpu_only):
    def run(name, device, changes, **options):
        changes = SMALL[family] | settings | changes
        data = PAIRS if family in TRANSLATORS else corpus
        return train(data, out=tmp_path / name, model=family, preset="tiny", set=changes, device=device, **options)

    on_cpu = run("cpu", "cpu", {}, steps=100)
    on_gpu = run("gpu", DEVICE, on_gpu_only, steps=100)
    assert on_gpu.train_loss == pytest.approx(on_cpu.train_loss, rel=0.1)
    assert run("gpu", DEVICE, on_gpu_only, steps=110, resume=True).resumed_from_step == 100
    assert torch.get_float32_matmul_precision() == "highest"


@pytest.mark.parametrize("family", ["causal", "rnn", "ngram"])
def test_scores_and_greedy_text_agree_with_the_cpu(trained, family):
    def loss(device):
        return evaluate(trained(family), SENTENCES[:50], device=device).loss

    def text(device):
        return generate(trained(family), "Le", greedy=True, min_new_tokens=20, device=device).text

    assert loss(DEVICE) == pytest.approx(loss("cpu"), abs=1e-3)
    assert text(DEVICE) == text("cpu")


@pytest.mark.parametrize("family", TRANSLATORS)
def test_beams_agree_with_the_cpu(trained, family):
    on_gpu, on_cpu = (translate(trained(family), SENTENCES[:3], beams=3, device=device) for device in (DEVICE, "cpu"))
    assert on_gpu.translations == on_cpu.translations


def test_fine_tuning_in_buckets_learns_as_on_the_cpu(trained):
    def losses(device):
        loaded = load(trained("causal"), device="cpu")
        rows = loaded.tokenizer(SENTENCES[:160], truncation=True, max_length=32).input_ids
        examples = [Example(ids[:-1], ids[1:]) for ids in rows]
        objective = Examples(examples, loaded.tokenizer.pad_token_id, batch_size=8, seed=0)
        settings = TrainingSettings(optimizer="adamw", learning_rate=1e-3, mixed_precision="no")
        runtime = start_runtime(RunOptions(device=device), settings, loaded.model.config, ".")
        learner = GradientLearner(runtime, loaded.model, objective, None, settings, 0)
        return [learner.step(step, 1.0).loss.item() for step in range(20)]

    assert losses(DEVICE) == pytest.approx(losses("cpu"), rel=0.01)
