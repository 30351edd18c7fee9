"""Padding changes no prediction and no statistic, wherever it stands in a row."""

import pytest
import torch
from torch.testing import assert_close

from hf_lm_course.models.positions import POSITIONS
from tests.support.helpers import random_model

TEXT = torch.tensor([[2, 7, 9, 11, 5, 8]])
MODELS = [
    ("rnn", {}),
    ("masked", {}),
    *(("causal", {"position_encoding": name}) for name in sorted(POSITIONS)),
    ("causal", {"token_shift": True}),
    ("causal", {"mlp": "moe"}),
    ("causal", {"ngram_embeddings": True, "ngram_rows": 50}),
    ("causal", {"norm_type": "batch"}),
]


@pytest.mark.parametrize("place", [0, 3, 6], ids=["left", "middle", "right"])
@pytest.mark.parametrize(("family", "settings"), MODELS, ids=str)
def test_padding_changes_nothing(family, settings, place):
    model = random_model(family, **settings)
    ids = torch.cat([TEXT[:, :place], torch.zeros(1, 20, dtype=torch.long), TEXT[:, place:]], dim=1)
    is_real = ids != 0
    padded = model(input_ids=ids, attention_mask=is_real.long())
    alone = model(input_ids=TEXT)
    assert_close(padded.logits[is_real], alone.logits[0], atol=1e-4, rtol=0)


def test_padding_does_not_count_in_the_balance_of_experts():
    model = random_model("causal", mlp="moe", max_position_embeddings=64).train()
    ids = torch.cat([TEXT, torch.zeros(1, 40, dtype=torch.long)], dim=1)
    padded = model(input_ids=ids, attention_mask=(ids != 0).long(), labels=ids.masked_fill(ids == 0, -100))
    assert_close(padded.loss, model(input_ids=TEXT, labels=TEXT).loss)
