"""A GPU against the CPU. HF_LM_COURSE_TEST_DEVICE names another device than cuda: mps, or cpu as a rehearsal."""

import json
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from hf_lm_course import check, evaluate, generate, load, train, translate
from hf_lm_course.training.engine import accelerating
from hf_lm_course.training.examples import Example, Examples
from hf_lm_course.training.learner import GradientLearner
from hf_lm_course.training.settings import TrainingSettings
from tests.support.helpers import PAIRS, SENTENCES, SMALL, TRANSLATORS, random_model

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
        with accelerating(torch.device(device)) as accelerator:
            learner = GradientLearner(accelerator, loaded.model, objective, None, settings, 0)
            return [learner.step(step, 1.0).loss.item() for step in range(20)]

    assert losses(DEVICE) == pytest.approx(losses("cpu"), rel=0.01)


@cuda_only
@pytest.mark.parametrize("family", ["causal", "rnn", "rnn-seq2seq"])
def test_the_precision_suits_the_card_and_the_model(corpus, tmp_path, family):
    data = PAIRS if family in TRANSLATORS else corpus
    train(data, out=tmp_path, model=family, preset="tiny", set=SMALL[family], steps=2)
    major, _ = torch.cuda.get_device_capability()
    of_a_transformer = "bf16" if major >= 8 else "fp16" if major == 7 else "no"
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["device"], record["precision"]) == ("cuda", of_a_transformer if family == "causal" else "no")


@cuda_only
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_grouped_queries_take_a_fused_kernel(dtype):
    model = random_model("causal", hidden_size=64, num_attention_heads=4, num_key_value_heads=1).to(DEVICE, dtype)
    with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]):  # it raises if neither will do
        assert model(torch.full((2, 16), 5, device=DEVICE)).logits.isfinite().all()


@pytest.mark.parametrize("family", ["rnn", "rnn-seq2seq"])
def test_a_sound_recurrent_model_passes_the_check(family):
    assert [verdict for verdict in check(model=family, device=DEVICE) if not verdict.passed] == []


@cuda_only
def test_several_threads_decode_at_once(trained):
    loaded = load(trained("causal"), device=DEVICE)

    def text(_):
        return generate(loaded, "Le", greedy=True, min_new_tokens=20).text

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(text, range(16))) == {text(0)}


@cuda_only
@pytest.mark.parametrize(
    ("family", "settings", "waits_in_a_layer"),
    [("causal", {}, 0), ("seq2seq", {}, 0), ("rnn-seq2seq", {}, 0), ("causal", {"mlp": "moe"}, 1)],
)
def test_the_host_waits_only_for_the_loads_of_experts(family, settings, waits_in_a_layer):
    source = [5, 6] if family in TRANSLATORS else None
    objective = Examples([Example([5, 6, 7], [6, 7, 8], source), Example([9], [4], source)], 0, 2, seed=0)
    model = random_model(family, **settings).to(DEVICE).train()
    batch = objective.to_device(objective.batch(0), torch.device(DEVICE))
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            objective.loss(model, batch, 0, 0)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    waits = [warning for warning in caught if "synchronizing" in str(warning.message)]
    assert len(waits) == waits_in_a_layer * model.config.num_hidden_layers
