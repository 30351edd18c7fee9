"""Defaults that follow from the text and the budget, and runs that began under other defaults."""

import json
import unicodedata

import pytest

from hf_lm_course import evaluate, score, train, train_tokenizer
from hf_lm_course.corpus import Corpus, read_corpus, read_parallel
from hf_lm_course.families import FAMILIES
from hf_lm_course.options import TrainOptions
from hf_lm_course.tasks.pretraining.fitted_values import fitted_values
from hf_lm_course.tasks.pretraining.preset_choice import choose_preset
from tests.support.helpers import PAIRS, SENTENCES, SMALL, tokenizer_for


def record_of(folder):
    return json.loads((folder / "run.json").read_text(encoding="utf-8"))


def fitted(size, model="causal", **given):
    options = TrainOptions(model=model, **given)
    text = Corpus(read_corpus(["a"]).table, "a text", "", size)
    preset = choose_preset(options, size)
    return {"preset": preset} | fitted_values(FAMILIES[model], preset, text, options)


@pytest.mark.parametrize("model", ["causal", "masked", "rnn"])
def test_a_shorter_text_gets_a_smaller_network_more_passes_and_more_decay(model):
    short, book, shelf, library = (fitted(size, model) for size in (50_000, 300_000, 1_000_000, 29_000_000))
    assert [each["preset"] for each in (short, book, shelf, library)] == ["tiny", "mini", "small", "small"]
    assert short["useful_passes"] > book["useful_passes"] > shelf["useful_passes"]
    decay = "weight_decay" if model == "rnn" else "embedding_decay"
    assert short[decay] > shelf[decay] > 0
    assert short["dropout"] > 0
    assert "tie_word_embeddings" not in library


def test_a_budget_of_one_pass_needs_no_regularisation():
    assert "weight_decay" not in fitted(300_000, epochs=1)
    assert "weight_decay" not in fitted(300_000, steps=100)
    assert fitted(300_000, steps=2000)["weight_decay"] == 0.5


def test_a_change_of_shape_starts_from_small():
    assert fitted(50_000, set=("sequence_length=128",))["preset"] == "small"
    assert fitted(50_000, set=("norm_type=layer",))["preset"] == "tiny"


def test_pairs_take_more_passes_than_plain_text():
    pairs = read_parallel(PAIRS)
    for_pairs = fitted_values(FAMILIES["causal"], "tiny", pairs, TrainOptions())
    assert for_pairs["useful_passes"] == pytest.approx(2.5 * fitted(pairs.bytes)["useful_passes"])


def test_a_token_is_common_in_its_text_unless_a_size_or_a_preset_is_named(tmp_path):
    def words(**options):
        train(["ab"] * 1200 + ["cd"] * 100, out=tmp_path, model="ngram", valid="none", overwrite=True, **options)
        return {"ab", "cd"} & json.loads((tmp_path / "tokenizer.json").read_bytes())["model"]["vocab"].keys()

    assert words() == {"ab"}
    assert words(set={"order": 3}) == words(preset="small") == words(vocab_size=400) == {"ab", "cd"}


def test_the_users_settings_win_and_a_preset_is_taken_as_it_is(tmp_path):
    options = {"out": tmp_path, "steps": 6, "overwrite": True}
    train(SENTENCES[:30], set={"weight_decay": 0.01}, **options)
    values = record_of(tmp_path)["values"]
    assert (values["weight_decay"], values["tie_word_embeddings"]) == (0.01, True)
    train(SENTENCES[:30], preset="tiny", **options)
    assert record_of(tmp_path)["values"]["tie_word_embeddings"] is False


def test_minutes_end_early_once_a_short_text_has_no_more_to_teach(tmp_path, caplog):
    assert train(SENTENCES[:20], out=tmp_path, minutes=600, set={"hidden_size": 8}).steps < 200
    assert caplog.text.count("is too short to learn a language from") == 1


def test_the_held_out_text_does_not_move_with_the_seed(corpus, tmp_path):
    for seed in (0, 1):
        train(corpus, out=tmp_path / str(seed), steps=1, seed=seed, set=SMALL["causal"])
    assert record_of(tmp_path / "0")["identity"]["validation"] == record_of(tmp_path / "1")["identity"]["validation"]


TYPED = "Il a été élevé à l'école."
VARIANTS = [
    unicodedata.normalize("NFD", TYPED),
    TYPED.replace("'", "’"),
    TYPED.replace("é é", "é\u00a0é"),
    TYPED.replace("é é", "é\u202fé"),
]


@pytest.mark.parametrize("style", [{}, {"'": "’"}, {".": "\u00a0!"}, {".": "\u202f!"}], ids=repr)
def test_the_same_text_gets_the_same_score_and_only_a_folded_one_is_lossy(tmp_path, style):
    texts = [sentence.translate(str.maketrans(style)) for sentence in SENTENCES]
    train(texts, out=tmp_path, model="ngram")
    assert len({result.log_prob for result in score(tmp_path, [TYPED, *VARIANTS])}) == 1
    assert not evaluate(tmp_path, texts[:200]).lossy
    assert evaluate(tmp_path, VARIANTS[:1]).lossy


def test_forms_that_the_corpus_uses_stay_apart():
    text = "L’eau\u00a0! l'eau\u202f? 10\u00a0000 et M.\u00a0X de\u00a0Y"
    tokenizer = train_tokenizer([text] * 5)
    assert tokenizer.decode(tokenizer(text).input_ids, skip_special_tokens=True) == text


def test_no_normalize_and_the_whitespace_kind_keep_every_string(cli, corpus, tmp_path):
    cli("tokenizer", "train", corpus, "--out", tmp_path, "--no-normalize")
    assert json.loads((tmp_path / "tokenizer.json").read_bytes())["normalizer"] is None
    assert tokenizer_for(SENTENCES, "whitespace", normalize=None).backend_tokenizer.normalizer is None


def test_an_rnn_keeps_its_embeddings_free(tmp_path):
    train(SENTENCES[:30], out=tmp_path, model="rnn", epochs=6)
    values = json.loads((tmp_path / "run.json").read_bytes())["values"]
    assert values["dropout"] > 0
    assert not values["tie_word_embeddings"]
    assert not values.get("embedding_decay")
