"""Norms, positions, attention and recurrent cells against their formulas."""

import math

import pytest
import torch
import torch.nn.functional as F
import transformers
from torch.testing import assert_close

from hf_lm_course.models import CausalConfig, MaskedConfig
from hf_lm_course.models.activations import squared_relu
from hf_lm_course.models.losses import IGNORE, summed_loss
from hf_lm_course.models.mlps import MixtureOfExperts
from hf_lm_course.models.norms import NORMS, Layout, rms_normalize
from hf_lm_course.models.positions import POSITIONS
from hf_lm_course.models.versions import cache_of
from hf_lm_course.training.optimizer import orthogonalize
from tests.support.helpers import random_model


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def test_sinusoids_match_the_lecture():
    table = POSITIONS["sinusoidal"](CausalConfig())(torch.zeros(1, 50, 8), torch.arange(50)[None])[0]
    expected = [[wave(k / 10_000 ** (2 * i / 8)) for i in range(4) for wave in (math.sin, math.cos)] for k in range(50)]
    assert_close(table, torch.tensor(expected))


def test_rope_scores_depend_only_on_distance():
    rope, (query, key) = (
        POSITIONS["rope"](CausalConfig(hidden_size=16, num_attention_heads=1)),
        torch.randn(2, 1, 1, 1, 16),
    )

    def score(m, n):
        return (rope.rotation(torch.tensor([[m]]))(query) * rope.rotation(torch.tensor([[n]]))(key)).sum()

    assert_close(score(7, 3), score(54, 50), atol=1e-4, rtol=0)
    assert_close(score(9, 9), (query * key).sum())
    assert abs(score(7, 3) - score(7, 2)) > 0.01


@pytest.mark.parametrize(
    ("name", "textbook"),
    [
        ("layer", lambda x: F.layer_norm(x, (8,))),
        ("rms", lambda x: x / (x.square().mean(-1, keepdim=True) + 1e-5).sqrt()),
        ("batch", lambda x: F.batch_norm(x.mT, None, None, training=True).mT),
        ("instance", lambda x: F.instance_norm(x.mT).mT),
        ("group", lambda x: F.group_norm(x.mT, 4).mT),
    ],
)
def test_a_masked_models_norms_pool_as_in_the_textbook_over_real_tokens(name, textbook):
    x, norm = torch.randn(3, 5, 8), NORMS[name](MaskedConfig(hidden_size=8))
    padded = torch.cat([x, 100 * torch.randn(3, 2, 8)], 1)
    assert_close(norm(padded, Layout((torch.arange(7) < 5).expand(3, 7)))[:, :5], textbook(x), atol=1e-4, rtol=0)


@pytest.mark.parametrize("config", [CausalConfig, MaskedConfig])
def test_batch_norm_does_in_eval_mode_what_it_did_in_training(config):
    x, norm = torch.randn(4, 6, 8), NORMS["batch"](config(hidden_size=8))
    x[:, 0] *= 50  # trained models make the first position unlike the others
    for _ in range(200):
        trained = norm(x)
    assert_close(norm.eval()(x), trained, atol=1e-3, rtol=0)


def test_a_causal_instance_norm_takes_the_prefix():
    # With the imaginary first token: means 3/2 and 8/3, and mean squares 10/2 and 35/3.
    norm = NORMS["instance"](CausalConfig(hidden_size=1, num_attention_heads=1))
    expected = [(3 - 3 / 2) / math.sqrt(5 - 9 / 4), (5 - 8 / 3) / math.sqrt(35 / 3 - 64 / 9)]
    assert_close(norm(torch.tensor([[[3.0], [5.0]]])).flatten(), torch.tensor(expected))


@pytest.mark.parametrize(
    ("quick", "plain"),
    [
        (lambda x: rms_normalize(x, 1e-5), lambda x: F.rms_norm(x, (6,), eps=1e-5)),
        (squared_relu, lambda x: x.relu() ** 2),
    ],
)
def test_written_out_gradients_match_autograd(quick, plain):
    x, upstream = torch.randn(4, 6, requires_grad=True), torch.randn(4, 6)
    assert_close(quick(x), plain(x))
    assert_close(*(torch.autograd.grad(function(x), x, upstream) for function in (quick, plain)))


def test_the_loss_is_the_same_over_several_chunks_and_for_hopeless_targets():
    head, x, targets = (
        torch.nn.Linear(8, 5000),
        100 * torch.randn(600, 8, requires_grad=True),
        torch.randint(5000, (600,)),
    )
    targets[::7] = IGNORE
    losses = summed_loss(x, head, targets) / 600, F.cross_entropy(head(x), targets, reduction="sum") / 600
    assert_close(*losses)
    assert_close(*(torch.autograd.grad(loss, [x, *head.parameters()]) for loss in losses), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", ["causal", "masked"])
@pytest.mark.parametrize("mask", [None, torch.tensor([[1, 1, 1, 0]])])
def test_attention_weights_come_on_request(family, mask):
    model, ids = random_model(family, num_key_value_heads=1), torch.tensor([[2, 5, 6, 7]])
    shown = model(ids, attention_mask=mask, output_attentions=True)
    assert_close(shown.logits, model(ids, attention_mask=mask).logits)
    attention = torch.stack(shown.attentions)
    assert attention.shape == (2, 1, 2, 4, 4)
    assert_close(attention.sum(-1), torch.ones(2, 1, 2, 4))
    assert bool(attention.triu(1).any()) == (family == "masked")


def test_a_model_that_cannot_use_a_cache_says_so():
    cache = cache_of(random_model("causal")(torch.tensor([[2, 5]]), use_cache=True))
    with pytest.raises(ValueError, match="keeps no cache"):
        random_model("causal", norm_type="instance")(torch.tensor([[6]]), cache=cache)


def elman(wx, uh, h, c):
    return torch.tanh(wx + uh), c


def gru(wx, uh, h, c):
    (wr, wz, wn), (ur, uz, un) = wx.chunk(3), uh.chunk(3)
    z = torch.sigmoid(wz + uz)
    return (1 - z) * torch.tanh(wn + torch.sigmoid(wr + ur) * un) + z * h, c


def lstm(wx, uh, h, c):
    i, f, g, o = (wx + uh).chunk(4)
    c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)
    return torch.sigmoid(o) * torch.tanh(c), c


@pytest.mark.parametrize("cell", [elman, gru, lstm])
def test_fused_cells_follow_the_equations(cell):
    model, ids = random_model("rnn", cell=cell.__name__).model, torch.tensor([2, 5, 6, 7, 8])
    inputs = list(model.embed_tokens(ids))
    for w, u, w_bias, u_bias in model.cells.all_weights:
        h, c, outputs = torch.zeros(16), torch.zeros(16), []
        for x in inputs:
            h, c = cell(w @ x + w_bias, u @ h + u_bias, h, c)
            outputs.append(h)
        inputs = outputs
    assert_close(model(ids[None]).last_hidden_state[0], torch.stack(inputs))


def test_an_rnn_reads_one_token_for_each_that_it_generates():
    model, lengths = random_model("rnn"), []
    model.model.cells.register_forward_hook(lambda _, inputs, __: lengths.append(inputs[0].shape[1]))
    model.generate(torch.tensor([[2, 5, 6]]), min_new_tokens=6, max_new_tokens=6)
    assert lengths == [3, 1, 1, 1, 1, 1]


def test_muon_evens_out_the_singular_values():
    matrix = torch.randn(1, 8, 32) * torch.logspace(0, -1.3, 8)[:, None]
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    scales = (left.mT @ orthogonalize(matrix, 5) @ right.mT)[0]
    assert_close(scales, scales.diag().diag(), atol=1e-3, rtol=0)
    assert ((scales.diag() > 0.6) & (scales.diag() < 1.25)).all()


def test_alibi_has_the_slopes_of_its_paper():
    alibi = POSITIONS["alibi"](CausalConfig(num_attention_heads=8))
    bias = alibi.score_bias(torch.tensor([[3, 0, -2]]))
    assert_close(bias[:, 0], torch.tensor([[-3 / 2**head, 0, -2 / 2**head] for head in range(1, 9)]))


def test_with_no_queries_alibi_alone_decides_the_weights():
    model = random_model("causal", position_encoding="alibi")
    model.model.layers[0].attention.qkv.weight.data.zero_()
    weights = model(torch.tensor([[2, 5, 6]]), output_attentions=True).attentions[0][0, 0]
    assert_close(weights[2], torch.tensor([-2 / 16, -1 / 16, 0]).softmax(0))
    assert_close(weights[0], torch.tensor([1.0, 0, 0]))


def test_each_token_gets_its_best_experts():
    mixture = MixtureOfExperts(CausalConfig(hidden_size=8, num_experts=5))
    x = torch.randn(2, 6, 8)
    for token, found in zip(x.flatten(0, 1), mixture(x)[0].flatten(0, 1), strict=True):
        best = mixture.router(token).softmax(0).topk(2)
        assert_close(found, sum(p * mixture.experts[index](token) for p, index in zip(*best, strict=True)))


@pytest.mark.parametrize(("experts_used", "imbalance"), [([0, 1, 2, 3], 1.0), ([2, 2, 2, 2], 4.0)])
def test_the_balancing_loss_is_1_when_even_and_n_when_one_expert_does_all(experts_used, imbalance):
    mixture = MixtureOfExperts(CausalConfig(hidden_size=4, num_experts_per_tok=1, router_aux_loss_coef=0.5))
    mixture.router.weight.data = 100 * torch.eye(4)
    assert mixture(torch.eye(4)[None, experts_used])[1].item() == pytest.approx(0.5 * imbalance)


def test_in_float16_the_loss_scaler_reaches_the_gradient():
    """Unscaled, the head's gradient overflows; a scaler then lowers its scale, which must cure that."""
    head = torch.nn.Linear(4, 3)
    head.weight.data.zero_()
    x = torch.full((2000, 4), 100.0)
    with torch.autocast("cpu", torch.float16):
        loss = summed_loss(x, head, torch.zeros(2000, dtype=torch.long))
    (loss / 1024).backward()
    error = head.bias.detach().softmax(0) - torch.tensor([1.0, 0, 0])
    assert_close(head.weight.grad[:, 0], 2000 * 100 * error / 1024, rtol=0.02, atol=0)


def test_an_attention_function_registered_with_transformers_gives_the_weights():
    def evenly(module, query, key, value, attention_mask, **options):
        weights = torch.full((*query.shape[:3], key.shape[2]), 1 / key.shape[2])
        return (weights @ value).transpose(1, 2), weights

    transformers.AttentionInterface.register("evenly", evenly)
    model = random_model("masked", attn_implementation="evenly")
    weights = model(torch.tensor([[2, 5, 6, 7]]), output_attentions=True).attentions[0]
    assert_close(weights, torch.full((1, 2, 4, 4), 0.25))
