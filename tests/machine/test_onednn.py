"""The route through oneDNN computes what the plain one does, and is taken only where it is much quicker."""

import json

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import hf_lm_course
from hf_lm_course.evaluation import likelihood
from hf_lm_course.machine import onednn
from hf_lm_course.training import precision
from tests.support.helpers import PAIRS, assert_same_weights

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
MATMUL = torch.backends.mkldnn.matmul


@pytest.fixture
def precisions(monkeypatch):
    """What torch was told at each linear layer. Any processor and any size may take the route, if it is exact there."""
    if onednn.gain() == 0:
        pytest.skip("this processor would round the factors to bfloat16")
    seen = []
    linear = F.linear
    monkeypatch.setattr(F, "linear", lambda *inputs: (seen.append(MATMUL.fp32_precision), linear(*inputs))[1])
    monkeypatch.setattr(precision, "NARROWEST_FOR_A_QUICK_ROUTE", 1)
    for module in (precision, likelihood):
        monkeypatch.setattr(module, "quickest_route", lambda: "onednn")
    return seen


@pytest.mark.usefixtures("precisions")
@pytest.mark.parametrize("batch", [(), (5,)])
def test_products_keep_all_the_digits_of_float32(batch):
    a = torch.rand(*batch, 300, 200)
    b = torch.rand(*batch, 200, 100)
    with onednn.products_through("onednn"):
        found = a @ b
    assert_close(found.double(), a.double() @ b.double(), rtol=1e-5, atol=0)


@pytest.mark.parametrize("chosen", ["none", "ieee"])
def test_the_callers_precision_is_put_back(chosen):
    MATMUL.fp32_precision = chosen
    try:
        with onednn.products_through("onednn"), onednn.products_through("onednn"):
            assert MATMUL.fp32_precision == "bf16"
        assert MATMUL.fp32_precision == chosen
    finally:
        MATMUL.fp32_precision = "none"


@pytest.mark.parametrize("family", ["causal", "masked", "rnn", "seq2seq"])
def test_training_learns_the_same_and_keeps_its_route(precisions, corpus, tmp_path, monkeypatch, family):
    def train(name, steps, **options):
        settings = {"hidden_size": 16, "mixed_precision": "no", "cooldown": 0}
        data = PAIRS if family == "seq2seq" else corpus
        options |= {"model": family, "preset": "tiny", "valid": "none", "steps": steps, "set": settings}
        loss = hf_lm_course.train(data, out=tmp_path / name, **options).train_loss
        return loss, json.loads((tmp_path / name / "run.json").read_bytes())["products"]

    loss, route = train("whole", 4)
    assert route == "onednn"
    assert "bf16" in precisions
    train("resumed", 2)
    monkeypatch.setattr(precision, "quickest_route", lambda: "plain")
    assert train("plain", 4) == (pytest.approx(loss, rel=1e-3), "plain")
    assert train("resumed", 4, resume=True)[1] == "onednn"
    assert_same_weights(tmp_path / "whole", tmp_path / "resumed")


def test_evaluation_gives_the_same_loss(trained, corpus, request, monkeypatch):
    model = trained("causal")
    monkeypatch.setattr(likelihood, "quickest_route", lambda: "plain")
    plain = hf_lm_course.evaluate(model, corpus, max_bytes=2000).loss
    seen = request.getfixturevalue("precisions")
    assert hf_lm_course.evaluate(model, corpus, max_bytes=2000).loss == pytest.approx(plain, rel=1e-5)
    assert set(seen) == {"bf16"}


@pytest.mark.parametrize(
    ("name", "wide_vectors", "gain", "route"),
    [("AMD", True, 2, "onednn"), ("AMD", True, 1.1, "plain"), ("AMD", False, 2, "plain"), ("Intel", True, 2, "plain")],
)
def test_the_choice_of_a_route(monkeypatch, name, wide_vectors, gain, route):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": name, "avx512_f": wide_vectors})
    monkeypatch.setattr(onednn, "gain", lambda: gain)
    assert onednn.quickest_route.__wrapped__() == route


def test_a_processor_that_does_round_the_factors_is_not_given_the_route(monkeypatch):
    def rounding(a, b):
        if MATMUL.fp32_precision == "bf16":
            return torch.matmul(a.bfloat16().float(), b.bfloat16().float())
        return torch.matmul(a, b)

    monkeypatch.setattr(torch.Tensor, "__matmul__", rounding)
    assert onednn.gain() == 0
