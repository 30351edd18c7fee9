import json
from collections import Counter

import pytest
import torch
import transformers
from torch.testing import assert_close

import hf_lm_course
from hf_lm_course import LanguageModel, UserError, generate
from hf_lm_course.inference.decoding import beam_search, sample_tokens
from hf_lm_course.inference.sampling import SAMPLERS, filtered_logits, next_token_distribution
from hf_lm_course.options import DecodingOptions
from tests.support.helpers import CAUSAL_FAMILIES, tokenizer_for, written_model

BY_HAND = [  # from (0.5, 0.3, 0.15, 0.05)
    ({}, [0.5, 0.3, 0.15, 0.05]),
    ({"temperature": 0.5}, [0.25 / 0.365, 0.09 / 0.365, 0.0225 / 0.365, 0.0025 / 0.365]),
    ({"top_k": 2}, [0.625, 0.375, 0, 0]),
    ({"min_p": 0.5}, [0.625, 0.375, 0, 0]),
    ({"top_p": 0.9}, [0.5 / 0.95, 0.3 / 0.95, 0.15 / 0.95, 0]),
    ({"top_p": 0.9, "temperature": 0.5}, [0.25 / 0.34, 0.09 / 0.34, 0, 0]),
]


@pytest.fixture
def four_words(tmp_path):
    return written_model(tmp_path, {"<s>": 0, "a": 0.5, "b": 0.3, "c": 0.15, "d": 0.05})


@pytest.mark.parametrize(("options", "expected"), BY_HAND)
def test_sampled_frequencies_match_those_worked_out_by_hand(four_words, options, expected):
    ours = generate(four_words, max_new_tokens=3000, seed=0, **options).text.split()
    torch.manual_seed(0)
    starts = torch.full((3000, 1), four_words.tokenizer.bos_token_id)
    stock = four_words.model.generate(starts, max_new_tokens=1, **options)[:, 1]
    for words in (ours, four_words.tokenizer.convert_ids_to_tokens(stock)):
        counts = Counter(words)
        assert [counts[word] / 3000 for word in "abcd"] == pytest.approx(expected, abs=0.03)
        assert [counts[word] > 0 for word in "abcd"] == [share > 0 for share in expected]


def test_temperature_divides_the_logits():
    logits = torch.tensor([0.8, 0.2]).log()
    first = [
        filtered_logits(logits, temperature, 0, 1.0, 0.0).softmax(0)[0].item() for temperature in (1, 0.5, 0, 1e-40)
    ]
    assert first == pytest.approx([0.8, 0.941, 1, 1], abs=1e-3)


def test_a_saved_model_samples_with_no_hidden_top_k(tmp_path):
    hf_lm_course.train(
        [" ".join(map(str, range(200)))], out=tmp_path, model="ngram", tokenizer="whitespace", set={"order": 1}
    )
    pipe = transformers.pipeline("text-generation", tmp_path)
    transformers.set_seed(0)
    assert len({found["generated_text"] for found in pipe("1", max_new_tokens=1, num_return_sequences=600)}) > 150


def test_beams_find_what_greedy_misses(tmp_path):
    unigrams = {"<s>": (0, 0), "a": (0.2, 0), "b": (0.2, 0), "c": (0.2, 0), "d": (0.2, 0), "</s>": 0.2}
    bigrams = {"<s> a": 0.6, "<s> b": 0.4, "a c": 0.55, "a d": 0.45, "b d": 1.0, "c </s>": 1.0, "d </s>": 1.0}
    model = written_model(tmp_path, unigrams, bigrams)
    assert generate(model, greedy=True).text == generate(model, temperature=0).text == "a c"  # 0.33
    assert generate(model, beams=2).text == "b d"  # 0.4


@pytest.mark.parametrize("family", CAUSAL_FAMILIES)
def test_the_quick_loop_writes_what_generate_writes_even_past_the_context(trained, family):
    loaded = hf_lm_course.load(trained(family))
    prompt = loaded.tokenizer("Le renard").input_ids
    lengths = {"min_new_tokens": 50, "max_new_tokens": 50}
    stock = loaded.model.generate(torch.tensor([prompt]), do_sample=False, **lengths)[0, len(prompt) :]
    assert list(sample_tokens(loaded, prompt, DecodingOptions(greedy=True, **lengths))) == stock.tolist()


def test_a_stock_model_keeps_going_on_its_latest_tokens():
    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=24, n_positions=6, n_embd=8, n_layer=1, n_head=1, initializer_range=1.0, eos_token_id=3
    )
    loaded = LanguageModel(transformers.GPT2LMHeadModel(config).eval(), tokenizer_for(["a"]))
    ids = [2, 5, 6]
    for _ in range(10):
        logits = loaded.model(torch.tensor([ids[-6:]])).logits[0, -1]
        logits[config.eos_token_id] = -torch.inf
        ids.append(int(logits.argmax()))
    lengths = {"min_new_tokens": 10, "max_new_tokens": 10}
    assert list(sample_tokens(loaded, ids[:3], DecodingOptions(greedy=True, **lengths))) == ids[3:]
    for prompt in (ids[:3], ids):
        assert len(beam_search(loaded, prompt, DecodingOptions(beams=3, **lengths))) == 10


def test_an_unseen_character_and_no_full_batch(tmp_path, cli):
    hf_lm_course.train(["abc abc"], out=tmp_path, preset="tiny", steps=3)
    result = json.loads(cli("generate", tmp_path, "œ🙂", "--min-new-tokens", 4, "--max-new-tokens", 4, "--json"))
    assert result["text"].startswith("œ🙂")
    assert result["new_tokens"] == 4


def test_streaming_waits_for_whole_characters(tmp_path):
    tokenizer = tmp_path / "tokenizer"
    hf_lm_course.train_tokenizer(["a"], out=tokenizer, tokenizer="char")
    hf_lm_course.train(["a🙂é a"], out=tmp_path / "m", model="ngram", tokenizer=tokenizer, set={"smoothing": "mle"})
    pieces = []
    assert generate(tmp_path / "m", "a", stream=pieces.append, greedy=True).text == "a🙂é a"
    assert pieces == ["🙂", "é", " ", "a"]


def test_a_seed_repeats_a_sample(trained):
    first, again, other = (generate(trained("causal"), min_new_tokens=20, seed=seed).text for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("masked", {}, "takes a causal"),
        ("causal", {"top_p": 2}, "top_p cannot be 2"),
        ("causal", {"temprature": 1}, "Did you mean 'temperature'"),
        ("causal", {"beams": 1000, "max_new_tokens": 10**8}, "would need about"),
        ("causal", {"beams": 2, "top_k": 5}, "does not sample"),
        ("causal", {"sampler": "typicl"}, "typical"),
        ("causal", {"min_new_tokens": 5, "max_new_tokens": 4}, "is above"),
    ],
)
def test_refusals(trained, family, options, message):
    with pytest.raises(UserError, match=message):
        generate(trained(family), **options)


@pytest.mark.parametrize(
    ("sampler", "warper"),
    [("typical", transformers.TypicalLogitsWarper(0.9)), ("eta", transformers.EtaLogitsWarper(0.0009))],
)
def test_the_samplers_keep_what_those_of_transformers_keep(sampler, warper):
    logits = 3 * torch.randn(200, generator=torch.Generator().manual_seed(0))
    expected = warper(None, logits[None])[0].softmax(0)
    assert_close(next_token_distribution(logits, DecodingOptions(sampler=sampler)), expected)


def test_a_sampler_of_ones_own_comes_after_the_other_settings(four_words, monkeypatch):
    monkeypatch.setitem(SAMPLERS, "flat", lambda logits: logits.isfinite())
    found = hf_lm_course.next_tokens(four_words, count=4, top_k=2, sampler="flat")
    assert [candidate.after for candidate in found] == [0.5, 0.5, 0, 0]
    monkeypatch.setitem(SAMPLERS, "flat", lambda logits: logits)
    with pytest.raises(UserError, match="none below 0"):
        generate(four_words, sampler="flat")


@pytest.mark.parametrize("options", [{"greedy": True}, {"beams": 2}, {"top_k": 1}])
def test_a_logits_processor_has_its_say(four_words, options):
    no_repeats = transformers.NoRepeatNGramLogitsProcessor(1)
    for given in (no_repeats, transformers.LogitsProcessorList([no_repeats])):
        found = generate(four_words, "b", logits_processor=given, max_new_tokens=2, **options)
        assert sorted(found.text.split()) == ["a", "b", "c"]


@pytest.mark.parametrize("family", CAUSAL_FAMILIES)
@pytest.mark.parametrize("options", [{"greedy": True}, {"beams": 2}])
def test_a_prompt_may_end_in_a_space(trained, family, options):
    loaded = hf_lm_course.load(trained(family))
    pieces = []
    spaced = generate(loaded, "Le ", stream=pieces.append, max_new_tokens=12, **options)
    assert spaced.text == "Le " + "".join(pieces) == generate(loaded, "Le", max_new_tokens=12, **options).text
