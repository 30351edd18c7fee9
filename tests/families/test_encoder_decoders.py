"""Encoder-decoders, from their training data to their translations."""

import json
import math

import numpy as np
import pytest
import sacrebleu
import torch
import torch.nn.functional as F
import transformers
from hypothesis import given
from hypothesis import strategies as st

import hf_lm_course
from hf_lm_course import UserError, translate
from hf_lm_course.corpus import read_parallel
from hf_lm_course.evaluation.translation import bleu_by_length
from hf_lm_course.models.losses import IGNORE, summed_loss
from hf_lm_course.training.pairs import groups_of_like_size
from hf_lm_course.training.span_corruption import corrupt
from tests.support.helpers import (
    PAIRS,
    SENTENCES,
    SMALL,
    TRANSLATORS,
    assert_same_weights,
    random_model,
    weights,
    write,
)

SOURCES = [source for source, _ in PAIRS[:12]]
TARGETS = [target for _, target in PAIRS[:12]]


def quick_train(data, out, model="seq2seq", settings=(), **options):
    changes = SMALL[model] | {"max_position_embeddings": 64} | dict(settings)
    return hf_lm_course.train(data, out=out, model=model, preset="tiny", set=changes, **{"steps": 3} | options)


def lines(folder, name, texts):
    return write(folder, name, "".join(f"{text}\n" for text in texts))


@pytest.fixture(scope="module")
def translator(trained):
    return hf_lm_course.load(trained("seq2seq"))


def test_files_of_unequal_length_are_refused_with_both_counts(tmp_path):
    with pytest.raises(UserError, match="has 3 lines and .* has 2"):
        read_parallel(lines(tmp_path, "a.en", "abc"), lines(tmp_path, "a.fr", "ab"))


def test_blank_lines_at_the_end_of_one_side_do_no_harm(tmp_path, translator):
    padded = lines(tmp_path, "padded.txt", ["le roi", "la reine", "", " "])
    plain = lines(tmp_path, "plain.txt", ["le roi", "la reine"])
    expected = hf_lm_course.translate(translator, file=plain, reference=plain)
    for source, target in [(padded, plain), (plain, padded)]:
        assert list(read_parallel(source, target)) == [("le roi", "le roi"), ("la reine", "la reine")]
        assert hf_lm_course.translate(translator, file=source, reference=target).chrf == expected.chrf


def test_a_blank_line_drops_its_pair_and_shifts_nothing(tmp_path):
    source = write(tmp_path, "a.en", "\ufeffone\r\n\r\nthree\u2028still\r\nfour")
    pairs = read_parallel(source, write(tmp_path, "a.fr", "un\ndeux\ntrois\n \n"))
    assert list(pairs) == [("one", "un"), ("three\u2028still", "trois")]
    assert list(pairs.notes.values()) == [2]


def test_a_table_and_two_files_train_the_same_model_and_count_long_pairs(tmp_path, cli):
    pairs = [*PAIRS[:60], ("Le roi. " * 80, "long")]
    table = lines(tmp_path, "pairs.tsv", map("\t".join, [("target", "source"), *(pair[::-1] for pair in pairs)]))
    sources, targets = (lines(tmp_path, name, side) for name, side in zip("st", zip(*pairs, strict=True), strict=True))
    flags = ["--model", "seq2seq", "--preset", "tiny", "--steps", 3, "--valid", "none", "--json"]
    cli("train", table, "--out", tmp_path / "a", *flags)
    result = json.loads(cli("train", sources, "--target", targets, "--out", tmp_path / "b", *flags))
    assert_same_weights(tmp_path / "a", tmp_path / "b")
    assert result["notes"] == {"skipped, being over the model's 128 tokens": 1}


def test_a_causal_model_takes_a_table_of_pairs_as_pairs(tmp_path):
    table = lines(tmp_path, "pairs.tsv", map("\t".join, [("source", "target"), *PAIRS[:8]]))
    result = quick_train(table, tmp_path / "out", model="causal", valid=table)
    assert hf_lm_course.evaluate(result.path, table) == result.valid
    assert result.valid.bytes == len("".join(TARGETS[:8]).encode())
    with pytest.raises(UserError, match="no column 'text'"):
        quick_train(lines(tmp_path, "other.tsv", ["a\tb", "x\ty"]), tmp_path / "other", model="causal")


def test_the_wrong_kind_of_data_is_refused_with_the_remedy(corpus, tmp_path):
    with pytest.raises(UserError, match="--target.*span_corruption"):
        quick_train(corpus, tmp_path)
    with pytest.raises(UserError, match="ngram model cannot be trained on pairs"):
        hf_lm_course.train(SOURCES, target=TARGETS, model="ngram", out=tmp_path)
    with pytest.raises(UserError, match="learns from plain text"):
        quick_train(SOURCES, tmp_path, target=TARGETS, settings={"objective": "span_corruption"})


@given(st.lists(st.integers(1, 200), min_size=1, max_size=40), st.integers(1, 40))
def test_batches_hold_every_example_once_and_none_is_empty(lengths, count):
    lengths = np.array(lengths)
    count = min(count, len(lengths))
    groups = groups_of_like_size(lengths.argsort(), lengths, count)
    assert len(groups) == count
    assert min(map(len, groups)) > 0
    assert sorted(np.concatenate(groups)) == list(range(len(lengths)))


def test_label_smoothing_shapes_the_gradient_but_not_the_reported_loss():
    torch.manual_seed(0)
    head = torch.nn.Linear(8, 11)
    x = torch.randn(30, 8, requires_grad=True)
    targets = torch.randint(11, (30,)).index_fill(0, torch.tensor([3]), IGNORE)
    loss = summed_loss(x, head, targets, smoothing=0.2)
    torch.testing.assert_close(loss, F.cross_entropy(head(x), targets, reduction="sum"))
    smoothed = F.cross_entropy(head(x), targets, reduction="sum", label_smoothing=0.2)
    torch.testing.assert_close(*(torch.autograd.grad(each, [x, *head.parameters()]) for each in (loss, smoothed)))


@pytest.mark.parametrize("family", [*TRANSLATORS, "causal"])
def test_a_run_on_pairs_resumes_to_the_same_weights(tmp_path, family):
    def stop(snapshot):
        if snapshot.step == 6:
            raise KeyboardInterrupt

    options = {"model": family, "settings": {"dropout": 0.1}, "steps": 8, "valid": "none", "target": TARGETS}
    quick_train(SOURCES, tmp_path / "whole", **options)
    with pytest.raises(KeyboardInterrupt):
        quick_train(SOURCES, tmp_path / "cut", save_every=4, callbacks=stop, **options)
    assert quick_train(SOURCES, tmp_path / "cut", resume=True, **options).resumed_from_step == 4
    assert_same_weights(tmp_path / "whole", tmp_path / "cut")


@pytest.mark.parametrize("family", TRANSLATORS)
def test_a_model_learns_to_use_its_source(trained, family):
    right = hf_lm_course.evaluate(trained(family), SOURCES, target=TARGETS)
    wrong = hf_lm_course.evaluate(trained(family), SOURCES[::-1], target=TARGETS)
    assert right.bits_per_byte < 0.7 * wrong.bits_per_byte
    assert right.bytes == len("".join(TARGETS).encode())


def test_eval_and_score_give_the_loss_of_transformers(translator):
    inputs = translator.tokenizer(SOURCES[0], return_tensors="pt")
    labels = translator.tokenizer(TARGETS[0], return_tensors="pt")["input_ids"][:, 1:]
    loss = translator.model(**inputs, labels=labels).loss.item()
    assert hf_lm_course.evaluate(translator, PAIRS[:1]).loss == pytest.approx(loss, abs=1e-5)
    [scored] = hf_lm_course.score(translator, TARGETS[0], context=SOURCES[0])
    assert scored.log_prob == pytest.approx(-loss * labels.numel(), abs=1e-4)
    with pytest.raises(UserError, match="--context"):
        hf_lm_course.score(translator, TARGETS[0])


@pytest.mark.parametrize(("beams", "penalty"), [(1, 1.0), (4, 1.0), (3, 0.0), (3, 2.0)])
def test_translations_are_those_of_the_stock_search(translator, beams, penalty):
    search = {"num_beams": beams, "length_penalty": penalty} if beams > 1 else {}
    expected = []
    for source in SOURCES[:6]:
        ids = translator.model.generate(
            **translator.tokenizer(source, return_tensors="pt"), max_new_tokens=20, **search
        )
        expected.append(translator.tokenizer.decode(ids[0], skip_special_tokens=True).strip())
    found = translate(translator, SOURCES[:6], beams=beams, length_penalty=penalty, max_new_tokens=20)
    assert found.translations == expected


def test_generate_takes_the_prompt_as_a_source(translator):
    [expected] = translate(translator, SOURCES[0]).translations
    assert hf_lm_course.generate(translator, SOURCES[0], greedy=True).completion.strip() == expected
    [expected] = translate(translator, SOURCES[0], beams=3, length_penalty=0).translations
    assert hf_lm_course.generate(translator, SOURCES[0], beams=3).completion.strip() == expected


def test_each_line_in_gives_one_line_out_and_sacrebleus_scores(trained, translator, cli, tmp_path):
    sources = [SOURCES[0], "", " ".join(SENTENCES[:40]).replace(".", ","), *SOURCES[1:4]]
    references = [TARGETS[0], "", "long", *TARGETS[1:4]]
    flags = [trained("seq2seq"), "--file", lines(tmp_path, "in.txt", sources)]
    printed = cli("translate", *flags).split("\n")[:-1]
    assert printed[:2] == [translate(translator, SOURCES[0]).translations[0], ""]
    assert printed[3:] == translate(translator, SOURCES[1:4], batch_size=1).translations

    result = json.loads(cli("translate", *flags, "--reference", lines(tmp_path, "ref.txt", references), "--json"))
    assert result["notes"]["too long for the model, and translated in parts"] == [3]
    assert result["bleu"] == sacrebleu.corpus_bleu(printed, [references]).score
    assert result["chrf"] == sacrebleu.corpus_chrf(printed, [references]).score
    assert "tok:13a" in result["bleu_signature"]
    with pytest.raises(UserError, match="6 lines to translate, and the reference has 2"):
        translate(translator, sources, reference=TARGETS[:2])


def test_bleu_by_length_parts_short_sources_from_long_ones():
    sources = ["a", "a", "a b c", "a b c"]
    groups = bleu_by_length(sources, ["w x y z", "w x y z", "no", "no"], ["w x y z"] * 4, groups=2)
    assert [(group.name, group.sentences, round(group.bleu)) for group in groups] == [("1", 2, 100), ("3", 2, 0)]


@pytest.mark.parametrize("family", TRANSLATORS)
def test_an_alignment_has_a_row_for_each_target_token(trained, cli, tmp_path, family):
    found = hf_lm_course.attention(trained(family), SOURCES[0], target=TARGETS[0])
    assert "".join(found.tokens[:-1]) == TARGETS[0]
    assert np.shape(found.select()) == (len(found.tokens), len(found.source_tokens))
    assert np.sum(found.select(), axis=1) == pytest.approx(1, abs=1e-5)
    cli("explain", "attention", trained(family), "<b> mange", "--out", tmp_path / "a.svg")
    assert "&lt;" in (tmp_path / "a.svg").read_text(encoding="utf-8")


@given(st.integers(1, 60), st.floats(0.01, 1), st.integers(0, 99))
def test_the_spans_put_back_give_the_text(length, share, seed):
    tokens = list(range(length))
    source, target = corrupt(tokens, share, [-1, -2, -3, -4], np.random.default_rng(seed))
    assert sorted(token for token in source + target if token >= 0) == tokens
    assert len([token for token in target if token >= 0]) == max(1, round(share * length))
    restored = []
    for token in source:
        span = target[target.index(token) + 1 :] if token < 0 else [token]
        restored += span[: next((place for place, each in enumerate(span) if each < 0), None)]
    assert restored == tokens


def test_span_corruption_fills_gaps_and_then_learns_pairs(corpus, tmp_path):
    settings = {"objective": "span_corruption", "batch_size": 64}
    quick_train(corpus, tmp_path / "t5", settings=settings, steps=120, vocab_size=600)
    loaded = hf_lm_course.load(tmp_path / "t5")
    assert len(loaded.tokenizer) <= 600
    [(guess, probability), *_] = hf_lm_course.fill_mask(loaded, "Le roi mange la poule[MASK]")
    assert guess.endswith(".")
    assert 0 < probability <= 1

    files = {"data": lines(tmp_path, "s", SOURCES), "target": lines(tmp_path, "t", TARGETS)}
    test = {"test": files["data"], "test_target": files["target"]}
    test |= {"valid": files["data"], "valid_target": files["target"]}
    tuned = hf_lm_course.finetune(
        loaded, **files, **test, task="complete", out=tmp_path / "tuned", steps=100, set={"learning_rate": 0.03}
    )
    assert tuned.metrics["bleu"] > 50
    assert translate(tuned.path, SOURCES, reference=TARGETS).bleu == pytest.approx(tuned.metrics["bleu"])


def test_compare_on_pairs_runs_the_causal_model_and_each_attention(tmp_path):
    options = {"steps": 2, "preset": "tiny", "set": {"hidden_size": 16}, "target": TARGETS[4:]}
    rows = hf_lm_course.compare(SOURCES[4:], out=tmp_path, valid=SOURCES[:4], valid_target=TARGETS[:4], **options)
    recurrent = {f"rnn-seq2seq attention={kind}" for kind in ("none", "additive", "dot")}
    assert {row.name for row in rows} == {"causal", "seq2seq", *recurrent}
    assert all(row.bleu is not None and row.bleu_by_length and math.isfinite(row.bits_per_byte) for row in rows)
    with pytest.raises(UserError, match="never looks back"):
        hf_lm_course.attention(tmp_path / "rnn-seq2seq_attention=none", "Le roi")


@pytest.mark.parametrize("family", TRANSLATORS)
def test_seq2seq_trainer_trains_and_predicts(trained, tmp_path, family):
    loaded = hf_lm_course.load(trained(family))
    tokenizer = loaded.tokenizer
    examples = [dict(tokenizer(source), labels=tokenizer(target)["input_ids"][1:]) for source, target in PAIRS[:8]]
    arguments = transformers.Seq2SeqTrainingArguments(
        tmp_path, max_steps=3, predict_with_generate=True, use_cpu=True, report_to=[], label_smoothing_factor=0.1
    )
    collator = transformers.DataCollatorForSeq2Seq(tokenizer, loaded.model)
    trainer = transformers.Seq2SeqTrainer(loaded.model, arguments, data_collator=collator, train_dataset=examples)
    trainer.train()
    assert not loaded.model.model.embed_tokens.weight.equal(weights(trained(family))["model.embed_tokens.weight"])
    predicted = trainer.predict(examples, max_new_tokens=20).predictions
    texts = tokenizer.batch_decode(np.maximum(predicted, 0), skip_special_tokens=True)
    expected = translate((loaded.model, tokenizer), SOURCES[:8], max_new_tokens=20).translations
    assert [text.strip() for text in texts] == expected


def test_size_counts_both_sides_as_the_model_does():
    shape = {"num_hidden_layers": 3, "num_decoder_layers": 2, "hidden_size": 16, "num_attention_heads": 2}
    model = random_model("seq2seq", intermediate_size=20, tie_word_embeddings=True, position_encoding="rope", **shape)
    settings = shape | {"intermediate_size": 20, "tie_word_embeddings": True, "position_encoding": "rope"}
    assert hf_lm_course.size(model="seq2seq", vocab_size=24, set=settings).parameters == model.num_parameters()
    assert hf_lm_course.size("transformer-base").parameters == pytest.approx(63e6, rel=0.01)
