"""The rules that every model keeps. A new norm, position encoding or cell joins these tests by itself."""

from itertools import product

import numpy as np
import pytest
import torch
from helpers import random_model
from torch.testing import assert_close

from hf_lm_course.models import NgramConfig
from hf_lm_course.models.heads import IGNORE
from hf_lm_course.models.ngram import SMOOTHINGS
from hf_lm_course.models.norms import NORMS
from hf_lm_course.models.positions import POSITIONS
from hf_lm_course.models.rnn import CELLS
from hf_lm_course.tokenization.ids import TokenStream
from hf_lm_course.training.ngram_counts import count_ngrams
from hf_lm_course.training.optimizer import build_optimizer
from hf_lm_course.training.settings import TrainingSettings

COMBINATIONS = [
    {"norm_type": norm, "norm_placement": placement, "position_encoding": position}
    for norm, placement, position in product(NORMS, ("pre", "post"), POSITIONS)
]
EXTRAS = [{"bias": True, "gated_mlp": True, "num_key_value_heads": 1, "tie_word_embeddings": True, "qk_norm": False}]
NEURAL_CAUSAL = [("causal", settings) for settings in COMBINATIONS + EXTRAS] + [
    ("rnn", {"cell": cell}) for cell in CELLS
]
CAUSAL = NEURAL_CAUSAL + [("ngram", {"smoothing": smoothing}) for smoothing in SMOOTHINGS]
MASKED = [("masked", settings) for settings in COMBINATIONS + EXTRAS]
CLOSE = {"atol": 1e-4, "rtol": 0}
LONG, SHORT = [2, 7, 8, 9, 10, 11, 12, 13], [2, 14, 15]


def over(variants):
    names = ["-".join([family, *map(str, settings.values())]) for family, settings in variants]
    return pytest.mark.parametrize(("family", "settings"), variants, ids=names)


def build(family, settings):
    if family != "ngram":
        return random_model(family, **settings)
    texts = [[2, *row, 3] for row in np.random.default_rng(0).integers(4, 24, (200, 30)).tolist()]
    config = NgramConfig(vocab_size=24, order=3, bos_token_id=2, eos_token_id=3, pad_token_id=0, **settings)
    return count_ngrams(TokenStream.of([*texts, LONG, SHORT]), config, [0, 1, 2])


def test_there_are_fifty_combinations():
    assert len(COMBINATIONS) >= 50


@over(CAUSAL)
@pytest.mark.parametrize("training", [False, True])
def test_no_look_at_the_future(family, settings, training):
    model = build(family, settings).train(training)
    first = model(torch.tensor([[4, 5, 6, 7], [8, 9, 10, 11]])).logits
    second = model(torch.tensor([[4, 5, 6, 12], [8, 9, 10, 13]])).logits
    assert_close(first[:, :3], second[:, :3], atol=1e-6, rtol=0)
    assert not torch.allclose(first[:, 3], second[:, 3])


@over(CAUSAL + MASKED)
@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_and_batching_change_nothing(family, settings, side):
    model, padding = build(family, settings), [0] * (len(LONG) - len(SHORT))
    batch = torch.tensor([LONG, padding + SHORT if side == "left" else SHORT + padding])
    together = model(batch, attention_mask=(batch != 0).long()).logits
    assert not together.isnan().any()
    for row, text in enumerate([LONG, SHORT]):
        assert_close(together[row][batch[row] != 0], model(torch.tensor([text])).logits[0], **CLOSE)


@over(CAUSAL)
@pytest.mark.parametrize("beams", [1, 3])
def test_the_cache_changes_nothing(family, settings, beams):
    model, batch = build(family, settings), torch.tensor([LONG[:5], [0, 0, *SHORT]])
    options = {"do_sample": False, "num_beams": beams, "max_new_tokens": 12, "min_new_tokens": 12}
    options |= {"attention_mask": (batch != 0).long(), "output_logits": True, "return_dict_in_generate": True}
    cached, plain = (model.generate(batch, use_cache=use, **options) for use in (True, False))
    assert_close(cached.sequences, plain.sequences)
    assert_close(cached.logits, plain.logits, **CLOSE)
    if beams == 1:
        assert_close(torch.stack(cached.logits)[:, 0], model(cached.sequences[:1]).logits[0, 4:-1], **CLOSE)


@over(NEURAL_CAUSAL + MASKED)
def test_it_learns(family, settings):
    """The last token repeats the first, across one that is the same in every row."""
    model = build(family, settings).train()
    rows = torch.tensor([[2, word, 20, word] for word in range(5, 13)])
    inputs, targets, answer = rows.clone(), torch.full_like(rows, IGNORE), 3 if family == "masked" else 2
    inputs[:, 3], targets[:, answer] = 4, rows[:, 3]
    optimizer = build_optimizer(model, TrainingSettings(learning_rate=0.03, head_rate=1))
    for group in optimizer.param_groups:
        group["lr"] = group["peak"]
    for _ in range(200):
        loss = model(inputs, targets=targets).loss / len(rows)
        if loss < 0.2:
            break
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    assert loss < 0.2  # without the context, the best is log 8 = 2.08


@over(MASKED)
def test_a_masked_model_uses_the_words_to_its_right(family, settings):
    logits = build(family, settings)(torch.tensor([[2, 4, 6, 7], [2, 4, 6, 12]])).logits
    assert (logits[0, 1] - logits[1, 1]).abs().max() > 1e-3


@over([variant for variant in NEURAL_CAUSAL + MASKED if variant[1].get("norm_placement") != "post"][::4])
def test_the_quick_loss_has_the_plain_gradient(family, settings):
    model = build(family, settings)
    inputs, targets = torch.randint(24, (2, 20, 30))
    targets[::3, ::2] = IGNORE
    quick = model(inputs, targets=targets).loss
    plain = torch.nn.functional.cross_entropy(model(inputs).logits.flatten(0, 1), targets.flatten(), reduction="sum")
    assert_close(quick, plain)
    assert_close(*(torch.autograd.grad(loss / 600, model.parameters()) for loss in (quick, plain)), **CLOSE)
