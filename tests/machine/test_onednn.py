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


@pytest.fixture
def products(monkeypatch):
    """The shapes of those that took the route, which any machine and any size may then take."""
    taken = []
    product = onednn.product
    monkeypatch.setattr(onednn, "product", lambda a, b: (taken.append((a.shape, b.shape)), product(a, b))[1])
    monkeypatch.setattr(onednn, "FEWEST_PRODUCTS", 1)
    monkeypatch.setattr(precision, "NARROWEST_FOR_A_QUICK_ROUTE", 1)
    for module in (precision, likelihood):
        monkeypatch.setattr(module, "quickest_route", lambda: "onednn")
    return taken


@pytest.mark.parametrize(("rows", "outputs"), [((2, 32), 5), ((3, 7), 40), ((1,), 9)])
def test_a_linear_layer_and_its_gradients(products, rows, outputs):
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(*rows, 12), (outputs, 12), (outputs,)]]
    with onednn.ThroughOneDNN():
        y = F.linear(*inputs)
    expected = F.linear(*inputs)
    assert_close(y, expected)
    gradients = torch.autograd.grad(y.sin().sum(), inputs)
    assert_close(gradients, torch.autograd.grad(expected.sin().sum(), inputs), atol=1e-4, rtol=1e-4)
    assert len(products) == 3


def test_a_bare_product_with_transposed_operands(products):
    a, b = torch.randn(6, 40), torch.randn(6, 3)
    with onednn.ThroughOneDNN(), torch.no_grad():
        found = a.T @ b
    assert_close(found, a.T @ b)
    assert len(products) == 1


def test_what_it_cannot_compute_goes_the_plain_way(products):
    x = torch.ones(4, 4)
    with onednn.ThroughOneDNN():
        assert F.linear(x.double(), x.double()).dtype == torch.float64
        assert F.linear(x[:0], x).shape == (0, 4)
        with torch.autocast("cpu"):
            assert F.linear(x, x).dtype == torch.bfloat16
    assert products == []


@pytest.mark.parametrize("family", ["causal", "masked", "rnn", "seq2seq"])
def test_training_learns_the_same_and_keeps_its_route(products, corpus, tmp_path, monkeypatch, family):
    def train(name, steps, **options):
        settings = {"hidden_size": 16, "mixed_precision": "no", "cooldown": 0}
        data = PAIRS if family == "seq2seq" else corpus
        options |= {"model": family, "preset": "tiny", "valid": "none", "steps": steps, "set": settings}
        loss = hf_lm_course.train(data, out=tmp_path / name, **options).train_loss
        return loss, json.loads((tmp_path / name / "run.json").read_bytes())["products"]

    loss, route = train("whole", 4)
    assert route == "onednn"
    assert len(products) > 12
    train("resumed", 2)
    monkeypatch.setattr(precision, "quickest_route", lambda: "plain")
    assert train("plain", 4) == (pytest.approx(loss, rel=1e-3), "plain")
    assert train("resumed", 4, resume=True)[1] == "onednn"
    assert_same_weights(tmp_path / "whole", tmp_path / "resumed")


def test_evaluation_gives_the_same_loss(trained, corpus, request):
    plain = hf_lm_course.evaluate(trained("causal"), corpus, max_bytes=2000).loss
    taken = request.getfixturevalue("products")
    assert hf_lm_course.evaluate(trained("causal"), corpus, max_bytes=2000).loss == pytest.approx(plain, rel=1e-5)
    assert any(right[1] > 200 for _, right in taken)


@pytest.mark.parametrize(
    ("name", "wide_vectors", "gain", "route"),
    [("AMD", True, 2, "onednn"), ("AMD", True, 1.1, "plain"), ("AMD", False, 2, "plain"), ("Intel", True, 2, "plain")],
)
def test_the_choice_of_a_route(monkeypatch, name, wide_vectors, gain, route):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"cpu_name": name, "avx512_f": wide_vectors})
    monkeypatch.setattr(onednn, "gain", lambda: gain)
    assert onednn.quickest_route.__wrapped__() == route


def test_an_operator_that_has_changed_is_not_used(monkeypatch):
    assert onednn.gain() > 0
    monkeypatch.setattr(onednn, "product", lambda a, b: -(a @ b))
    assert onednn.gain() == 0
