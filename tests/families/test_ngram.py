import gzip
import json
import math
from urllib.parse import unquote

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import hf_lm_course
from hf_lm_course import UserError, backoff_paths, evaluate, export_model, import_model, train
from hf_lm_course.inference import ngram_scores
from hf_lm_course.inference.causal_scores import causal_log_probs
from hf_lm_course.models import NgramConfig
from hf_lm_course.tokenization.ids import TokenStream, encode
from hf_lm_course.training import ngram_estimation
from hf_lm_course.training.ngram_estimation import count_ngrams
from hf_lm_course.training.ngram_smoothing import estimate_discounts
from tests.support.helpers import SENTENCES, shared_data, write, written_model

ARPA = (
    "\\data\\\nngram 1=3\nngram 2=1\n\n\\1-grams:\n-99\t<s>\n-0.5\ta\t-0.5\n-1\tb\n\n\\2-grams:\n-0.2\ta a\n\n\\end\\\n"
)


def counted(folder, texts, tokenizer="whitespace", **settings):
    train(texts, out=folder, model="ngram", tokenizer=tokenizer, valid="none", set=settings)
    return hf_lm_course.load(folder)


def probability(model, context, word):
    return backoff_paths(model, context, word)[0].probability


def word_log10(loaded, texts):
    stream = TokenStream.of([[2, *ids, 3] for ids in encode(loaded.tokenizer, texts)])
    return np.delete(causal_log_probs(loaded, stream), stream.offsets[:-1]) / math.log(10)


@given(
    texts=st.lists(st.lists(st.integers(4, 8), max_size=12), min_size=1, max_size=30),
    probe=st.lists(st.integers(1, 9), max_size=8),
    order=st.integers(1, 6),
    smoothing=st.sampled_from(["mle", "add_k", "kneser_ney"]),
    thresholds=st.lists(st.integers(0, 3), max_size=5),
)
def test_every_distribution_sums_to_one_and_the_quick_route_agrees(texts, probe, order, smoothing, thresholds):
    prune = " ".join(map(str, [0, *sorted(thresholds)][:order]))
    config = NgramConfig(vocab_size=10, order=order, smoothing=smoothing, prune=prune)
    stream = TokenStream.of([[2, *text, 3] for text in texts])
    model = count_ngrams(stream, config, [0, 2]).model_for(stream)
    for ids in map(torch.tensor, ([2, *probe, 3], [2, *texts[0], 3])):
        logits = model(ids[None]).logits[0]
        torch.testing.assert_close(logits.exp().sum(-1), torch.ones(len(ids)))
        quick = model.stream_log_probs(ids, torch.arange(len(ids)) == 0)
        torch.testing.assert_close(quick[1:], logits[:-1].gather(1, ids[1:, None])[:, 0])
        hashed = ngram_scores.HashTables(model).log_probs(model, ids.int().numpy(), np.arange(len(ids)) == 0)
        np.testing.assert_allclose(hashed, quick, rtol=1e-6, atol=1e-6)


@given(
    texts=st.lists(st.lists(st.integers(4, 8), max_size=12), min_size=1, max_size=20),
    order=st.integers(1, 5),
    prune=st.sampled_from(["0", "0 1"]),
    block_bytes=st.integers(100, 3000),
)
def test_small_blocks_give_the_same_model_as_one(texts, order, prune, block_bytes):
    stream = TokenStream.of([[2, *text, 3] for text in texts])

    def arrays():
        config = NgramConfig(vocab_size=10, order=order, prune=prune if order > 1 else None)
        return count_ngrams(stream, config, [0, 2]).model_for(stream).state_dict()

    in_one_block = arrays()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ngram_estimation, "BLOCK_BYTES", block_bytes)
        torch.testing.assert_close(arrays(), in_one_block, atol=0, rtol=0)


def test_the_held_out_figure_is_that_of_the_whole_saved_model(tmp_path):
    held_out = [*SENTENCES[300:330], "Un inconnu mange"]
    result = train(SENTENCES[:300], out=tmp_path, model="ngram", valid=held_out, set={"prune": "0 0 1"})
    assert result.valid.loss == pytest.approx(evaluate(tmp_path, held_out).loss)


@pytest.mark.parametrize(
    ("model", "memory", "message"),
    [("ngram", "1MB", "--memory is 1 MB"), ("causal", "1MB", "--memory is 1 MB"), ("ngram", "lots", "memory cannot")],
)
def test_a_memory_cap_that_cannot_be_kept_is_refused(tmp_path, model, memory, message):
    with pytest.raises(UserError, match=message):
        train(SENTENCES[:50], out=tmp_path / "m", model=model, memory=memory)


@pytest.mark.parametrize("tokenizer", ["word", "char"])
@pytest.mark.parametrize("order", [1, 2, 3, 4, 5])
def test_a_tiny_corpus_trains_and_says_which_discounts_it_used(tmp_path, caplog, tokenizer, order):
    loaded = counted(tmp_path, ["un deux trois"] * 3, tokenizer, order=order)
    assert "using 0.5, 1 and 1.5" in caplog.text
    assert len(loaded.model.config.discounts) == order
    sums = loaded.model(**loaded.tokenizer("un deux un", return_tensors="pt")).logits.exp().sum(-1)
    torch.testing.assert_close(sums, torch.ones_like(sums))


def test_the_three_smoothings_by_hand(tmp_path):
    mle, add_k, kneser_ney = (
        counted(tmp_path / name, ["a b", "a c"], order=2, smoothing=name, add_k=1)
        for name in ("mle", "add_k", "kneser_ney")
    )
    assert (probability(mle, "a", "b"), probability(mle, "a", "a")) == pytest.approx((0.5, 0))
    # Five tokens can come next: a, b, c, EOS and the unknown one.
    assert [probability(add_k, *pair) for pair in ("ab", "aa", "zb")] == pytest.approx([2 / 7, 1 / 7, 1 / 5])
    # b follows one token, of five distinct bigrams; the discounts are 0.5 for a, b and c, and 1 for EOS.
    unigram = 0.5 / 5 + 2.5 / 5 / 5
    assert [probability(kneser_ney, *pair) for pair in ("zb", "ab")] == pytest.approx(
        [unigram, 0.5 / 2 + 1 / 2 * unigram]
    )
    assert math.isfinite(evaluate(add_k, ["z b"]).loss + evaluate(kneser_ney, ["z b"]).loss)
    assert evaluate(mle, ["a a"]).perplexity == math.inf


def test_discounts_follow_chen_and_goodman():
    assert estimate_discounts(np.array([0, 8, 4, 2, 1, 5])) == pytest.approx([0.5, 1.25, 2])


def test_the_path_shows_counts_and_back_offs(tmp_path, cli):
    counted(tmp_path, ["a b c", "x b d", "x b d"], order=3)
    (path,) = json.loads(cli("counts", tmp_path, "a b", "d", "--json"))
    assert [(step["context"], step["context_count"], step["count"]) for step in path["steps"]] == [
        (["a", "b"], 1, 0),
        (["b"], 3, 2),
    ]
    loaded = hf_lm_course.load(tmp_path)
    assert path["probability"] == pytest.approx(10 ** word_log10(loaded, ["a b d"])[2])
    assert "back off" in cli("counts", tmp_path, "a b")


def test_an_order_that_cannot_fit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("hf_lm_course.machine.memory.available_memory", lambda: 2 * 10**9)
    with pytest.raises(UserError, match="would need about"):
        counted(tmp_path, ["a b " * 200_000], order=1000)


@pytest.mark.parametrize("content", [ARPA, "\ufeff" + ARPA.replace("\n", "\r\n\r\n").replace("\t", " ").strip()])
def test_back_off_is_read_as_written(tmp_path, content):
    import_model(write(tmp_path, "Mon modèle [1].ARPA", content), out=tmp_path / "m")
    assert word_log10(hf_lm_course.load(tmp_path / "m"), ["a b"])[:2] == pytest.approx([-0.5, -1.5])
    assert evaluate(tmp_path / "m", ["a b"], window=4).loss == pytest.approx(evaluate(tmp_path / "m", ["a b"]).loss)


def test_a_model_that_has_scored_much_text_turns_to_hash_tables_and_gives_the_same_scores(tmp_path, monkeypatch):
    loaded = counted(tmp_path, SENTENCES[:300], order=4)
    searched = word_log10(loaded, SENTENCES[250:400])
    assert ngram_scores.tables_if_they_pay(loaded.model, 0) is None
    monkeypatch.setattr(ngram_scores, "PART_TOKENS", 50)
    assert ngram_scores.tables_if_they_pay(loaded.model, 1_000_000) is not None
    assert word_log10(loaded, SENTENCES[250:400]) == pytest.approx(searched, abs=1e-6)


@pytest.mark.parametrize("tokens_scored_before", [0, 1_000_000])
def test_a_pruned_file_may_lack_a_context(tmp_path, tokens_scored_before):
    model = written_model(tmp_path, {"<s>": 0, "a": (0.5, 0.2), "b": 0.25, "c": 0.25}, {"b c": 0.5}, {"a b c": 0.9})
    ngram_scores.tables_if_they_pay(model.model, tokens_scored_before)
    assert 10 ** word_log10(model, ["a b c"])[:3] == pytest.approx([0.5, 0.2 * 0.25, 0.9])
    assert model.model(**model.tokenizer("a b", return_tensors="pt")).logits.isfinite().all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ARPA[:-12], "line 11.*cut"),
        (ARPA.replace("\\end\\", ""), "line 11.*cut short"),
        (ARPA.replace("ngram 1=3", "ngram 1=999999999999999"), "line 10: the header promises 999999999999999"),
        (ARPA.replace("a a", "a z"), "line 11: the word 'z'"),
        (ARPA.replace("-1\tb", "x\tb"), "line 8"),
        (ARPA.replace("-1\tb", "nan\tb"), "line 8"),
        (ARPA.replace("-1\tb", "-1\ta"), "line 8.*twice"),
        ("hello", "not an ARPA file"),
    ],
)
def test_a_bad_arpa_file_is_refused_with_the_place(tmp_path, content, message):
    with pytest.raises(UserError, match=rf"bad.arpa.*{message}"):
        import_model(write(tmp_path, "bad.arpa", content), out=tmp_path / "m")
    assert not (tmp_path / "m").exists()


@pytest.mark.parametrize("smoothing", ["kneser_ney", "add_k"])
def test_export_then_import_keeps_the_scores(tmp_path, smoothing):
    loaded = counted(tmp_path / "m", [*SENTENCES[:300], "100% a\u00a0b"], order=4, smoothing=smoothing)
    texts = [*SENTENCES[300:330], "100% a\u00a0b z"]
    export_model(loaded, format="arpa", out=tmp_path / "m.arpa.gz")
    import_model(tmp_path / "m.arpa.gz", out=tmp_path / "back")
    assert word_log10(hf_lm_course.load(tmp_path / "back"), texts) == pytest.approx(word_log10(loaded, texts), abs=1e-5)


@pytest.mark.parametrize(
    ("tokenizer", "texts", "tokens"),
    [("char", ["a b\nc %"], {" ", "\n", "%"}), ("whitespace", ["<s> %20 <unk>"], {"<s>", "%20", "<unk>"})],
)
def test_tokens_that_hold_the_formats_delimiters_are_escaped_reversibly(tmp_path, tokenizer, texts, tokens):
    export_model(counted(tmp_path / "m", texts, tokenizer, order=1), format="arpa", out=tmp_path / "m.arpa.gz")
    rows = [line.split() for line in gzip.decompress((tmp_path / "m.arpa.gz").read_bytes()).decode().split("\n")]
    words = [row[1] for row in rows if len(row) == 2 and row[0] != "ngram"]
    assert len(words) == len(set(words))
    assert tokens <= {unquote(word) for word in words if word not in ("<s>", "<unk>")}


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("kenlm.arpa", "looking on a little", [-0.4846522, -0.3488368, -0.01552657, -0.003061223]),
        ("kenlm-no-unk.arpa", "zzz bar baz", [-100.4149733, -2.718281, 3 - 6.535897]),
        ("srilm-unsorted.lm.gz", "go ten", [-0.1249387, -0.4881166 - 1.113943]),
        ("cmu.lm.gz", "", []),
    ],
)
def test_other_toolkits_files(tmp_path, name, text, expected):
    import_model(shared_data(f"arpa/{name}"), out=tmp_path)
    assert word_log10(hf_lm_course.load(tmp_path), [text])[:-1] == pytest.approx(expected, abs=1e-4)
    assert hf_lm_course.generate(tmp_path, min_new_tokens=5, max_new_tokens=5, seed=0).new_tokens == 5


def kenlm_log10(path, texts):
    model = pytest.importorskip("kenlm").Model(str(path))
    return [score for text in texts for score, _, _ in model.full_scores(text)]


@pytest.mark.slow
def test_kenlm_and_we_score_each_others_files_alike(tmp_path):
    ours = counted(tmp_path / "m", SENTENCES[:500], order=4)
    texts = [*SENTENCES[500:600], "Un inconnu mange"]
    export_model(ours, format="arpa", out=tmp_path / "m.arpa")
    assert kenlm_log10(tmp_path / "m.arpa", texts) == pytest.approx(word_log10(ours, texts), abs=1e-4)
    import_model(shared_data("arpa/kenlm.arpa"), out=tmp_path / "theirs")
    theirs = hf_lm_course.load(tmp_path / "theirs")
    texts = [hf_lm_course.generate(theirs, seed=seed, temperature=2).text.replace("[UNK]", "zzz") for seed in range(50)]
    assert word_log10(theirs, texts) == pytest.approx(kenlm_log10(shared_data("arpa/kenlm.arpa"), texts), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("order", "kenlm"), [(3, 230.886), (5, 224.812)])
def test_kneser_ney_has_kenlms_perplexity_on_wikitext(tmp_path, order, kenlm):
    result = evaluate(
        counted(tmp_path, shared_data("wikitext2/train.txt.xz"), order=order), shared_data("wikitext2/test.txt.xz")
    )
    assert result.tokens == 244_102
    assert result.perplexity == pytest.approx(kenlm, rel=1e-3)


def test_a_pruned_ngram_leaves_its_share_to_the_back_off(tmp_path):
    loaded = counted(tmp_path, ["a b", "a b", "a c"], order=2, smoothing="mle", prune=[0, 1])
    assert loaded.model.config.ngram_counts[1] == 3  # BOS a, a b, b EOS
    # `a c` had a third, which the unigrams now share out: b is 2 of the 9 tokens, and c is 1.
    assert [probability(loaded, *pair) for pair in ("ab", "ac")] == pytest.approx([2 / 3 + 2 / 27, 1 / 27])


@pytest.mark.parametrize(
    ("prune", "message"), [("1", "start with 0"), ("0 2 1", "cannot fall"), ("0,0,0,1", "only 3"), ("0 -1", "a count")]
)
def test_impossible_pruning_is_refused(tmp_path, prune, message):
    with pytest.raises(UserError, match=message):
        counted(tmp_path, ["a b"], order=3, prune=prune)


@pytest.mark.slow
def test_a_pruned_model_has_the_ngrams_and_the_perplexity_of_lmplz(tmp_path):
    """The figures are those of `lmplz -o 5 --prune 0 1 1 2 3`; see benchmarks/ngram.py."""
    loaded = counted(tmp_path, shared_data("wikitext2/train.txt.xz"), order=5, prune="0 1 1 2 3")
    assert loaded.model.config.ngram_counts[1:] == [205_743, 201_431, 34_265, 6046]
    assert evaluate(loaded, shared_data("wikitext2/test.txt.xz")).perplexity == pytest.approx(250.589, rel=1e-4)
