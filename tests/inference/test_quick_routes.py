"""A quick route gives what the one forward pass gives, and is left as soon as the model is not what it expects."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from hf_lm_course import LanguageModel, UserError
from hf_lm_course.inference.compiled_step import CompiledStep
from hf_lm_course.inference.decoding import sample_tokens
from hf_lm_course.inference.stepping import Stepper
from hf_lm_course.models.activations import FUNCTIONS
from hf_lm_course.models.graph_step import GraphStep
from hf_lm_course.models.mlps import MLP
from hf_lm_course.models.norms import NORMS
from hf_lm_course.models.positions import POSITIONS
from hf_lm_course.options import DecodingOptions
from tests.support.helpers import random_model, tokenizer_for

IDS = list(range(2, 14))
CONTEXT = 8
VARIANTS = [
    *({"norm_type": norm, "norm_placement": "post"} for norm in NORMS),
    *({"position_encoding": position, "num_key_value_heads": 1} for position in POSITIONS),
    {"norm_type": "layer", "bias": True, "gated_mlp": True, "qk_norm": False, "embedding_norm": True},
    *({"hidden_act": activation} for activation in FUNCTIONS),
    {"type_vocab_size": 2, "tie_word_embeddings": True, "num_attention_heads": 4, "num_key_value_heads": 2},
    {"position_encoding": "learned", "hidden_size": 10},
    {"mlp": "moe"},
]


def step_through(model):
    """Compare each step with a full pass, also past the context, and return the quick route that was taken."""
    stepper = Stepper(LanguageModel(model, tokenizer_for(["a"])), len(IDS))
    with torch.inference_mode():
        for length in range(3, len(IDS) + 1):
            whole = model(torch.tensor([IDS[:length][-CONTEXT:]])).logits[0, -1]
            assert_close(stepper.next_logits(IDS[:length]), whole)
    return stepper.quick_step


def causal(**settings):
    return random_model("causal", max_position_embeddings=CONTEXT, **settings)


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_stepping_gives_the_logits_of_a_full_pass(settings):
    model = causal(**settings)
    is_plain = not {"post", "alibi", "relative", "moe"} & set(settings.values())
    assert isinstance(step_through(model), CompiledStep) == is_plain


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_the_step_of_a_cuda_graph_gives_them_too(settings, monkeypatch):
    monkeypatch.setattr(CompiledStep, "handles", lambda model: False)
    monkeypatch.setattr(GraphStep, "handles", lambda model: True)
    model = causal(**settings)
    assert isinstance(step_through(model), GraphStep) == model.model.cacheable


@pytest.mark.parametrize("temperature", [0, 1e-40, 0.5, 1, 3])
@pytest.mark.parametrize("min_new_tokens", [0, 4])
def test_the_compiled_sampler_draws_what_the_plain_one_draws(temperature, min_new_tokens):
    loaded = LanguageModel(causal(), tokenizer_for(["a"]))
    for seed in range(10):
        options = DecodingOptions(temperature=temperature, min_new_tokens=min_new_tokens, max_new_tokens=10, seed=seed)
        compiled = list(sample_tokens(loaded, [2, 5], options, stops=[3, 7, 9]))
        plain = list(sample_tokens(loaded, [2, 5], options, [lambda ids, logits: logits], stops=[3, 7, 9]))
        assert compiled == plain


def test_the_compiled_sampler_refuses_logits_that_are_not_numbers():
    model = causal()
    model.model.embed_tokens.weight.data[3:] = torch.nan
    options = DecodingOptions(min_new_tokens=5, seed=0)
    with pytest.raises(UserError, match="not numbers"):
        list(sample_tokens(LanguageModel(model, tokenizer_for(["a"])), [2], options, stops=[0, 1, 2]))


class Doubled(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


EDITS = {
    "a hook": lambda block, patch: block.mlp.register_forward_hook(lambda module, inputs, output: 0 * output),
    "a hook before": lambda block, patch: block.mlp.up.register_forward_pre_hook(lambda module, inputs: -inputs[0]),
    "another module": lambda block, patch: patch.setattr(block, "mlp_norm", NORMS["layer"](causal().config)),
    "a subclass": lambda block, patch: patch.setattr(block.mlp, "up", Doubled(16, 64)),
    "another function": lambda block, patch: patch.setattr(block.mlp.act, "function", torch.sin),
    "another number": lambda block, patch: patch.setattr(block.attention.attend, "scaling", 5.0),
    "another forward": lambda block, patch: patch.setattr(block.mlp, "forward", torch.sin),
    "another forward for the class": lambda block, patch: patch.setattr(MLP, "forward", lambda self, x: x),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_model_is_run_as_it_now_is(edit, monkeypatch):
    model = causal()
    EDITS[edit](model.model.layers[1], monkeypatch)
    assert step_through(model) is None


def test_a_loaded_model_takes_the_quick_route(tmp_path):
    model = causal()
    model.save_pretrained(tmp_path)
    assert isinstance(step_through(type(model).from_pretrained(tmp_path)), CompiledStep)


def test_the_quick_loss_heeds_a_hook_on_the_head():
    model = causal()
    model.lm_head.register_forward_hook(lambda module, inputs, output: 0 * output)
    ids = torch.tensor([IDS[:4]])
    assert_close(model(ids, targets=ids).loss, 4 * torch.tensor(24.0).log())
