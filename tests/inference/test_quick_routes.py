"""A quick route gives what the one forward pass gives, and is left as soon as the model is not what it expects."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.testing import assert_close

import hf_lm_course
from hf_lm_course import LanguageModel, UserError
from hf_lm_course.inference import answers, decoding, stepping, translation
from hf_lm_course.inference.compiled import CompiledTexts
from hf_lm_course.inference.decoding import sample_tokens
from hf_lm_course.inference.sampling import filtered_logits
from hf_lm_course.inference.stepping import Stepper
from hf_lm_course.kernels import choosing, functions
from hf_lm_course.models.activations import FUNCTIONS
from hf_lm_course.models.graph_step import GraphStep
from hf_lm_course.models.mlps import MLP
from hf_lm_course.models.norms import NORMS
from hf_lm_course.models.positions import POSITIONS
from hf_lm_course.options import DecodingOptions
from tests.support.helpers import SENTENCES, random_model, tokenizer_for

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
    {"ngram_embeddings": True, "ngram_order": 4, "ngram_rows": 50, "value_embeddings": True, "token_shift": True},
]


def step_through(model):
    """Compare each step with a full pass, also past the context, and return the quick route that was taken."""
    stepper = Stepper(LanguageModel(model, tokenizer_for(["a"])), len(IDS))
    with torch.inference_mode():
        for length in range(3, len(IDS) + 1):
            whole = model(torch.tensor([IDS[:length][-CONTEXT:]])).logits[0, -1]
            assert_close(stepper.next_logits(IDS[:length]), whole)
    return stepper.compiled or stepper.quick_step


def causal(**settings):
    return random_model("causal", max_position_embeddings=CONTEXT, **settings)


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_stepping_gives_the_logits_of_a_full_pass(settings):
    model = causal(**settings)
    is_plain = not {"post", "alibi", "relative", "moe"} & set(settings.values())
    assert isinstance(step_through(model), CompiledTexts) == is_plain


@pytest.mark.parametrize("settings", VARIANTS, ids=str)
def test_the_step_of_a_cuda_graph_gives_them_too(settings, monkeypatch):
    monkeypatch.setattr(stepping, "can_compile", lambda model: False)
    monkeypatch.setattr(GraphStep, "handles", lambda model: True)
    model = causal(**settings)
    assert isinstance(step_through(model), GraphStep) == model.model.cacheable


FILTERS = [{"top_k": 3}, {"top_p": 0.6}, {"min_p": 0.3}, {"temperature": 2, "top_k": 9, "top_p": 0.8, "min_p": 0.1}]


@pytest.mark.parametrize("sampling", [{"temperature": each} for each in (0, 1e-40, 0.5, 1, 3)] + FILTERS, ids=str)
@pytest.mark.parametrize("min_new_tokens", [0, 4])
def test_the_compiled_sampler_draws_what_the_plain_one_draws(sampling, min_new_tokens):
    loaded = LanguageModel(causal(), tokenizer_for(["a"]))
    for seed in range(10):
        options = DecodingOptions(min_new_tokens=min_new_tokens, max_new_tokens=10, seed=seed, **sampling)
        compiled = list(sample_tokens(loaded, [2, 5], options, stops=[3, 7, 9]))
        plain = list(sample_tokens(loaded, [2, 5], options, [lambda ids, logits: logits], stops=[3, 7, 9]))
        assert compiled == plain


def test_the_compiled_sampler_refuses_logits_that_are_not_numbers():
    model = causal()
    model.model.embed_tokens.weight.data[3:] = torch.nan
    options = DecodingOptions(min_new_tokens=5, seed=0)
    with pytest.raises(UserError, match="not numbers"):
        list(sample_tokens(LanguageModel(model, tokenizer_for(["a"])), [2], options, stops=[0, 1, 2]))


@pytest.mark.parametrize("spread", [0, 0.01, 1, 30])
@pytest.mark.parametrize("filters", [{"top_k": 1}, {"top_k": 700}, {"top_p": 0.3}, {"top_p": 0.95}], ids=str)
def test_selection_keeps_as_many_tokens_as_sorting_does_and_the_heaviest(spread, filters):
    logits = spread * torch.randn(1001, generator=torch.Generator().manual_seed(0))
    weights = (logits - logits.max()).exp().numpy()
    kept = weights.copy()
    choosing.keep_heaviest(kept, float(filters.get("top_k") or filters["top_p"] * weights.sum()), "top_k" in filters)
    expected = filtered_logits(logits, **filters).isfinite().numpy()
    assert sorted(kept[kept > 0]) == sorted(weights[expected & (weights > 0)])


def test_the_compiled_exponential():
    values = np.linspace(-80, 80, 4001, dtype=np.float32)
    assert [functions.exp(value) for value in values] == pytest.approx(np.exp(values.astype(float)), rel=1e-5)
    assert functions.exp(np.float32("-inf")) == 0
    assert np.isnan(functions.exp(np.float32("nan")))


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@pytest.mark.parametrize(
    "options", [{}, {"top_p": 0.8, "min_new_tokens": 12}, {"max_new_tokens": 40, "min_new_tokens": 35}], ids=str
)
def test_samples_are_the_same_together_as_one_by_one(trained, monkeypatch, two_threads, options):
    """The last ones outgrow the context."""

    def samples():
        pieces = []
        found = hf_lm_course.generate(loaded, "Le roi", samples=15, seed=3, stream=pieces.append, **options)
        return "".join(pieces), [(each.text, each.new_tokens, each.finished) for each in found]

    loaded = hf_lm_course.load(trained("causal"))
    together = samples()
    monkeypatch.setattr(decoding, "can_compile", lambda model: False)
    assert together == samples()
    assert len(set(together[1])) > 5


@pytest.mark.parametrize("temperature", [0, 1])
def test_compiled_answers_are_those_of_the_forward_pass(trained, monkeypatch, two_threads, temperature):
    loaded = hf_lm_course.load(trained("causal"))
    prompts = [loaded.tokenizer(text).input_ids for text in ("Le roi", "Les vaches qui mangent", "Un")]
    arguments = (loaded, prompts, np.random.default_rng(0).random((3, 5, 12)), temperature, decoding.NO_FRAME)
    compiled = answers.sample_answers(*arguments)
    monkeypatch.setattr(answers, "can_compile", lambda model: False)
    assert compiled == answers.sample_answers(*arguments)


@pytest.mark.parametrize("beams", [1, 4])
@pytest.mark.parametrize(
    "settings",
    [
        None,
        {"logit_scale": 2.0, "num_key_value_heads": 1},
        {"norm_type": "layer", "bias": True, "qk_norm": False, "position_encoding": "learned"},
    ],
    ids=str,
)
def test_compiled_translations_are_those_of_the_forward_pass(trained, monkeypatch, two_threads, beams, settings):
    loaded = hf_lm_course.load(trained("seq2seq"))
    if settings:
        loaded.model = random_model("seq2seq", vocab_size=len(loaded.tokenizer), **settings)
    assert translation.can_compile(loaded.model)
    options = {"beams": beams, "batch_size": 8, "max_new_tokens": 14}
    compiled = hf_lm_course.translate(loaded, SENTENCES[:20], **options).translations
    monkeypatch.setattr(translation, "can_compile", lambda model: False)
    assert compiled == hf_lm_course.translate(loaded, SENTENCES[:20], **options).translations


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
    assert isinstance(step_through(type(model).from_pretrained(tmp_path)), CompiledTexts)


def test_the_quick_loss_heeds_a_hook_on_the_head():
    model = causal()
    model.lm_head.register_forward_hook(lambda module, inputs, output: 0 * output)
    ids = torch.tensor([IDS[:4]])
    assert_close(model(ids, targets=ids).loss, 4 * torch.tensor(24.0).log())
