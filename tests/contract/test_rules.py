"""The rules that every model keeps. A new part joins these tests by itself."""

from itertools import product

import pytest
import torch
from torch.testing import assert_close

from hf_lm_course import check
from hf_lm_course.contract.check import check_model, specimen
from hf_lm_course.families import FAMILIES
from hf_lm_course.models.alignment import ALIGNMENTS
from hf_lm_course.models.cells import CELLS
from hf_lm_course.models.losses import IGNORE
from hf_lm_course.models.mlps import MLPS
from hf_lm_course.models.ngram import SMOOTHINGS
from hf_lm_course.models.norms import NORMS
from hf_lm_course.models.positions import POSITIONS
from hf_lm_course.training.optimizer import build_optimizer
from hf_lm_course.training.settings import TrainingSettings
from tests.support.helpers import random_model

COMBINATIONS = [
    {"norm_type": norm, "norm_placement": placement, "position_encoding": position}
    for norm, placement, position in product(NORMS, ("pre", "post"), POSITIONS)
]
EXTRAS = [
    {"bias": True, "gated_mlp": True, "num_key_value_heads": 1, "tie_word_embeddings": True, "qk_norm": False},
    *({"mlp": mlp} for mlp in MLPS),
]
# A stride that shares no factor with the sizes of the tables still meets every part.
SOME = COMBINATIONS[::11] + EXTRAS
RNNS = [("rnn", {"cell": cell}) for cell in CELLS]
RNN_TRANSLATORS = [("rnn-seq2seq", {"cell": cell, "attention": kind}) for cell, kind in product(CELLS, ALIGNMENTS)]
NGRAMS = [("ngram", {"smoothing": smoothing, "order": 3}) for smoothing in SMOOTHINGS]
CLOSE = {"atol": 1e-4, "rtol": 0}
LONG = [22, 7, 8, 9, 10, 11, 12, 13]
SHORT = [22, 14, 15]


def over(*groups):
    """Every combination runs in the release's checks, and some of them on each change."""
    variants = []
    for group in groups:
        if not isinstance(group, str):
            variants += [pytest.param(*variant) for variant in group]
            continue
        for settings in COMBINATIONS + EXTRAS:
            variants.append(pytest.param(group, settings, marks=() if settings in SOME else pytest.mark.release))
    return pytest.mark.parametrize(("family", "settings"), variants, ids=name_of)


def name_of(value):
    return "-".join(map(str, value.values())) if isinstance(value, dict) else value


def build(family, settings):
    if family == "ngram":
        return specimen(FAMILIES[family], FAMILIES[family].config_class(**settings))
    return random_model(family, **settings)


@pytest.mark.parametrize("family", ["causal", "masked"])
@pytest.mark.parametrize("settings", COMBINATIONS + EXTRAS, ids=name_of)
def test_every_transformer_keeps_the_rules(family, settings):
    assert [verdict for verdict in check_model(build(family, settings)) if not verdict.passed] == []


@over("seq2seq", RNN_TRANSLATORS)
def test_every_encoder_decoder_keeps_the_rules(family, settings):
    assert [verdict for verdict in check_model(build(family, settings)) if not verdict.passed] == []


@over("seq2seq", RNN_TRANSLATORS)
@pytest.mark.parametrize("beams", [1, 3])
def test_a_batch_translates_as_each_source_does_alone_with_no_cache(family, settings, beams):
    model = build(family, settings)
    sources = [LONG, SHORT, LONG[2:7]]
    batch = torch.tensor([source + [0] * (len(LONG) - len(source)) for source in sources])
    options = {"num_beams": beams, "max_new_tokens": 7}
    alone = [model.generate(torch.tensor([ids]), use_cache=False, **options)[0, 1:].tolist() for ids in sources]
    together = model.generate(batch, attention_mask=(batch != 0).long(), **options)[:, 1:].tolist()
    assert [row[: len(expected)] for row, expected in zip(together, alone, strict=True)] == alone
    assert model.quick_translate(batch, (batch != 0).long(), beams, 1.0, 7) == alone


@pytest.mark.parametrize(
    ("family", "settings"),
    [*RNNS, *NGRAMS, ("word2vec", {}), ("word2vec", {"objective": "skipgram"}), *((name, {}) for name in FAMILIES)],
    ids=name_of,
)
def test_every_family_keeps_the_rules(family, settings):
    assert [verdict for verdict in check(model=family, set=settings) if not verdict.passed] == []


@over("causal", RNNS, NGRAMS)
@pytest.mark.parametrize("beams", [1, 3])
def test_generating_a_padded_batch_is_the_same_with_and_without_the_cache(family, settings, beams):
    model = build(family, settings)
    batch = torch.tensor([LONG[:5], [0, 0, *SHORT]])
    options = {"do_sample": False, "num_beams": beams, "max_new_tokens": 12, "min_new_tokens": 12}
    options |= {"attention_mask": (batch != 0).long(), "output_logits": True, "return_dict_in_generate": True}
    cached = model.generate(batch, use_cache=True, **options)
    plain = model.generate(batch, use_cache=False, **options)
    assert_close(cached.sequences, plain.sequences)
    assert_close(cached.logits, plain.logits, **CLOSE)
    if beams == 1:
        assert_close(torch.stack(cached.logits)[:, 0], model(cached.sequences[:1]).logits[0, 4:-1], **CLOSE)


@over("causal", "masked", RNNS, NGRAMS)
@pytest.mark.parametrize("mask", [None, torch.ones(1, 11)], ids=["no mask", "a mask"])
def test_packed_texts_do_not_see_each_other(family, settings, mask):
    model = build(family, settings)
    positions = torch.tensor([[*range(len(LONG)), *range(len(SHORT))]])
    packed = model(torch.tensor([LONG + SHORT]), attention_mask=mask, position_ids=positions).logits
    alone = [model(torch.tensor([text])).logits for text in (LONG, SHORT)]
    assert_close(packed, torch.cat(alone, dim=1), **CLOSE)


@over("causal", RNNS, NGRAMS)
def test_guidance_weighs_the_prompt_against_its_last_token_alone(family, settings):
    model = build(family, settings)
    options = {"do_sample": False, "max_new_tokens": 4, "eos_token_id": 1, "output_scores": True}
    found = model.generate(torch.tensor([SHORT]), guidance_scale=1.5, return_dict_in_generate=True, **options)
    text = found.sequences[:, :-1]
    guided, unguided = (model(ids).logits[0, -1].log_softmax(0) for ids in (text, text[:, len(SHORT) - 1 :]))
    assert_close(found.scores[-1][0], unguided + 1.5 * (guided - unguided), equal_nan=True, **CLOSE)


@over("causal", "masked", RNNS)
def test_it_learns(family, settings):
    """The last token repeats the first, across one that is the same in every row."""
    model = build(family, settings).train()
    rows = torch.tensor([[2, word, 20, word] for word in range(5, 13)])
    inputs = rows.clone()
    inputs[:, 3] = 4
    targets = torch.full_like(rows, IGNORE)
    targets[:, 3 if family == "masked" else 2] = rows[:, 3]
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


@over("masked")
def test_a_masked_model_uses_the_words_to_its_right(family, settings):
    logits = build(family, settings)(torch.tensor([[2, 4, 6, 7], [2, 4, 6, 12]])).logits
    assert (logits[0, 1] - logits[1, 1]).abs().max() > 1e-3


@over("causal", "masked", RNNS)
def test_the_quick_loss_has_the_plain_gradient(family, settings):
    model = build(family, settings)
    inputs, targets = torch.randint(24, (2, 20, 30))
    targets[::3, ::2] = IGNORE
    quick = model(inputs, targets=targets).loss
    plain = torch.nn.functional.cross_entropy(model(inputs).logits.flatten(0, 1), targets.flatten(), reduction="sum")
    assert_close(quick, plain)
    assert_close(*(torch.autograd.grad(loss / 600, model.parameters()) for loss in (quick, plain)), **CLOSE)
