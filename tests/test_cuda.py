import pytest
import torch
from helpers import SENTENCES, SMALL

from hf_lm_course import evaluate, generate, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("causal", {}),
        ("causal", {"mixed_precision": "fp16"}),
        ("causal", {"compile": True, "gradient_checkpointing": True}),
        ("masked", {}),
        ("rnn", {}),
        ("word2vec", {"optimizer": "adamw"}),
    ],
)
def test_a_gpu_learns_as_a_cpu_does_and_resumes(corpus, tmp_path, family, settings):
    options = {"model": family, "preset": "tiny", "steps": 100}
    on_gpu = train(corpus, out=tmp_path / "gpu", set=SMALL[family] | settings, device="cuda", **options)
    plain = SMALL[family] | {key: settings[key] for key in settings.keys() & {"optimizer"}}
    assert on_gpu.train_loss == pytest.approx(
        train(corpus, out=tmp_path / "cpu", set=plain, device="cpu", **options).train_loss, rel=0.1
    )
    longer = train(
        corpus,
        out=tmp_path / "gpu",
        set=SMALL[family] | settings,
        device="cuda",
        resume=True,
        **options | {"steps": 110},
    )
    assert longer.resumed_from_step == 100


@pytest.mark.parametrize("family", ["causal", "rnn", "ngram"])
def test_scores_and_cuda_graphs_agree_with_the_cpu(trained, family):
    on_gpu, on_cpu = (evaluate(trained(family), SENTENCES[:50], device=device).loss for device in ("cuda", "cpu"))
    assert on_gpu == pytest.approx(on_cpu, abs=1e-3)
    assert (
        len(
            {
                generate(trained(family), "Le", greedy=True, min_new_tokens=20, device=device).text
                for device in ("cuda", "cpu")
            }
        )
        == 1
    )
