"""What makes training quick: the sampled softmax, and the tables of the speedrun preset."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.testing import assert_close

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.contract.check import check_model
from hf_lm_course.models.extras import EXTRAS
from hf_lm_course.models.losses import IGNORE, SoftmaxSample, sampled_loss
from hf_lm_course.models.norms import Layout
from hf_lm_course.training import learner
from hf_lm_course.training.softmax_sampling import CandidateSampler, inclusion_probabilities
from tests.support.helpers import SENTENCES, assert_same_weights, random_model

ALL_EXTRAS = dict.fromkeys(EXTRAS, True) | {"ngram_rows": 101}


def sample_for(sampler, targets, rng):
    return SoftmaxSample(
        **{name: torch.from_numpy(array) for name, array in sampler.draw(targets.numpy(), rng).items()}
    )


def test_the_commonest_tokens_are_always_drawn_and_the_rest_share_what_is_left():
    # With 1 added, and to the power 3/4, these counts weigh 1000, 8, 1 and 1.
    assert inclusion_probabilities(np.array([9999, 15, 0, 0]), 2) == pytest.approx([1, 0.8, 0.1, 0.1])


@given(counts=st.lists(st.integers(0, 1000), min_size=8, max_size=30), seed=st.integers(0, 1000))
def test_candidates_are_distinct_come_as_often_as_promised_and_a_target_finds_its_column(counts, seed):
    sampler = CandidateSampler(np.array(counts), 4)
    targets = np.tile(np.arange(len(counts)), (200, 1))
    sample = sampler.draw(targets, np.random.default_rng(seed))
    drawn = sample["candidates"][:, :4]
    for row, columns in zip(drawn.tolist(), sample["target_columns"].tolist(), strict=True):
        assert len(set(row)) == 4
        assert columns == [row.index(token) if token in row else 4 for token in range(len(counts))]
    assert np.bincount(drawn.ravel(), minlength=len(counts)) / 200 == pytest.approx(sampler.chances, abs=0.011)


def test_a_sample_of_the_whole_vocabulary_gives_the_loss_and_the_gradient_of_the_full_softmax():
    torch.manual_seed(0)
    head = nn.Linear(5, 8)
    x = torch.randn(2, 3, 5, requires_grad=True)
    targets = torch.tensor([[0, 7, IGNORE], [3, 3, 1]])
    sample = sample_for(CandidateSampler(np.zeros(8), 8), targets, np.random.default_rng(0))
    sampled = sampled_loss(x, head, targets, sample)
    full = F.cross_entropy(head(x).mT, targets, reduction="sum")
    assert_close(sampled, full)
    inputs = [x, head.weight, head.bias]
    assert_close(torch.autograd.grad(sampled, inputs), torch.autograd.grad(full, inputs))


def test_a_small_sample_teaches_the_true_probabilities_and_estimates_the_true_loss():
    """The noise is far from what is to be learnt, so that a missing correction would show."""
    rng = np.random.default_rng(0)
    truth = rng.dirichlet(np.full(24, 4))
    sampler = CandidateSampler(np.arange(24) ** 2, 10)
    head = nn.Linear(1, 24)
    optimizer = torch.optim.SGD([head.bias], lr=1)
    for step in range(300):
        targets = torch.from_numpy(rng.choice(24, (32, 16), p=truth))
        loss = sampled_loss(torch.zeros(32, 16, 1), head, targets, sample_for(sampler, targets, rng)) / targets.numel()
        optimizer.zero_grad()
        (loss * 20 * (1 - step / 300)).backward()
        optimizer.step()
    assert head.bias.softmax(0).tolist() == pytest.approx(truth, rel=0.15)
    assert loss.item() == pytest.approx(-(truth * np.log(truth)).sum(), abs=0.25)


def with_extras(**settings):
    model = random_model("causal", **settings)
    for name, weight in model.named_parameters():
        if ".table." in name:
            weight.data.normal_()
    return model


@pytest.mark.parametrize("settings", [*({name: True, "ngram_rows": 101} for name in EXTRAS), ALL_EXTRAS], ids=str)
def test_each_extra_keeps_the_rules(settings):
    assert [verdict for verdict in check_model(with_extras(**settings)) if not verdict.passed] == []


def test_texts_that_are_packed_in_one_row_share_no_ngram():
    model = with_extras(**ALL_EXTRAS)
    packed = model(torch.tensor([[2, 5, 6, 2, 7, 8]]), position_ids=torch.tensor([[0, 1, 2, 0, 1, 2]])).logits
    assert_close(packed[:, 3:], model(torch.tensor([[2, 7, 8]])).logits)


def test_an_ngram_embedding_depends_on_the_last_three_tokens_in_their_order():
    embed = with_extras(ngram_embeddings=True, ngram_rows=10_007).model.embed_ngrams
    tokens = torch.tensor([[4, 5, 6, 7], [9, 5, 6, 7], [4, 9, 6, 7], [4, 6, 5, 7]])
    last = embed(torch.zeros(4, 4, 16), Layout(tokens=tokens))[:, -1]
    assert [torch.equal(vector, last[0]) for vector in last] == [True, True, False, False]


def test_sparse_gradients_give_the_same_weights_as_dense_ones(tmp_path, monkeypatch):
    options = {"preset": "tiny", "steps": 5, "set": ALL_EXTRAS | {"hidden_size": 16}}
    hf_lm_course.train(SENTENCES[:200], out=tmp_path / "sparse", **options)
    monkeypatch.setattr(learner, "use_sparse_gradients", lambda model: None)
    hf_lm_course.train(SENTENCES[:200], out=tmp_path / "dense", **options)
    assert_same_weights(tmp_path / "sparse", tmp_path / "dense", tolerance=1e-3)
    assert hf_lm_course.load(tmp_path / "sparse").model.model.embed_ngrams.table.weight.any()

    with pytest.raises(UserError, match="ngram_embeddings=True"):
        hf_lm_course.export_model(tmp_path / "sparse", format="stock", out=tmp_path / "stock")
