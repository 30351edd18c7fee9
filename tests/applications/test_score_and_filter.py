"""Tables of stimuli in, long tables out; and `filter`."""

import csv
import io
import json
import math
import subprocess
import sys

import pandas as pd
import pytest
import torch

import hf_lm_course
from hf_lm_course import UserError, filter_lines, score
from tests.support.helpers import SENTENCES, write, written_model

TABLE = (
    "item;word;z;before;sentence\r\n007;vache;-1,5;Le roi dort.;La vache mange.\r\n008;=1+1;-2;;Le roi est noble.\r\n"
)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text), delimiter=";"))


def test_a_table_keeps_its_columns_beside_a_row_for_each_word(trained, cli, tmp_path):
    flags = ["--file", write(tmp_path, "a.csv", TABLE), "--column", "sentence", "--context-column", "before"]
    rows = rows_of(cli("score", trained("causal"), *flags))
    assert [row["lm_word"] for row in rows] == ["La", "vache", "mange.", "Le", "roi", "est", "noble."]
    assert [(row["item"], row["z"]) for row in rows] == [("007", "-1,5")] * 3 + [("008", "-2")] * 4
    assert (rows[0]["word"], rows[-1]["word"]) == ("vache", "'=1+1")
    expected = score(trained("causal"), "La vache mange.", context="Le roi dort.")[0].words
    expected += score(trained("causal"), "Le roi est noble.")[0].words
    assert [float(row["surprisal"]) for row in rows] == pytest.approx([word.surprisal for word in expected], abs=1e-4)

    cli("score", trained("causal"), *flags, "--out", tmp_path / "b.csv")
    assert rows_of((tmp_path / "b.csv").read_text(encoding="utf-8")) == rows
    assert json.loads(cli("score", trained("causal"), *flags, "--json"))[0]["row"]["item"] == "007"


def test_several_models_give_one_long_table(trained, cli, tmp_path):
    models = f"{trained('ngram')},{trained('masked')}"
    flags = ["--file", write(tmp_path, "a.csv", TABLE), "--column", "sentence", "--by", "sentence"]
    rows = rows_of(cli("score", models, *flags))
    found = [(row["model"], row["item"], row["pseudo"]) for row in rows]
    assert found[1:3] == [("ngram", "008", "False"), ("masked", "007", "True")]
    assert float(rows[1]["log_prob"]) == pytest.approx(score(trained("ngram"), "Le roi est noble.")[0].log_prob)


def test_a_data_frame_comes_back_as_one_with_its_types(trained):
    frame = pd.DataFrame({"text": ["Le roi.", "La vache mange."], "group": pd.Categorical(["b", "a"])})
    frame.index = ["x", "y"]
    result = score(trained("rnn"), frame, by="word")
    assert result.index.tolist() == ["x", "x", "y", "y", "y"]
    assert result["position"].tolist() == [1, 2, 1, 2, 3]
    assert result["group"].dtype == frame["group"].dtype
    assert list(frame.columns) == ["text", "group"]


def test_entropy_and_rank_are_those_worked_out_by_hand(tmp_path):
    model = written_model(tmp_path, {"<s>": 0, "a": 0.5, "b": 0.25, "c": 0.125, "</s>": 0.125})
    [result] = score(model, "b a c")
    assert [token.rank for token in result.tokens] == [2, 1, 3, 3]
    assert [word.entropy for word in result.words] == pytest.approx([1.75] * 3, abs=1e-4)
    [quick] = score(model, "b a c", no_entropy=True)
    assert (quick.log_prob, quick.words[0].rank) == (pytest.approx(result.log_prob), None)


def test_a_masked_models_entropy_is_that_of_its_masked_place(trained):
    loaded = hf_lm_course.load(trained("masked"))
    ids = loaded.tokenizer("Le roi mange", return_tensors="pt")["input_ids"]
    ids[0, -2] = loaded.tokenizer.mask_token_id
    expected = torch.distributions.Categorical(logits=loaded.model(ids).logits[0, -2]).entropy().item() / math.log(2)
    assert score(loaded, "Le roi mange")[0].tokens[-1].entropy == pytest.approx(expected, abs=1e-4)


def test_two_kinds_of_context_are_refused(trained):
    with pytest.raises(UserError, match="either --context"):
        score(trained("ngram"), {"text": ["a"], "c": ["b"]}, context_column="c", context="d")


@pytest.mark.parametrize("family", ["ngram", "causal"])
def test_filter_keeps_in_order_what_eval_finds_cheap(trained, family):
    texts = [SENTENCES[3], "zzq 9#k wx", "", SENTENCES[1], "mange roi le Les", SENTENCES[2]]
    cost = hf_lm_course.evaluate(trained(family), texts[4:5]).bits_per_byte
    assert list(filter_lines(trained(family), texts, max_bits_per_byte=cost - 0.01)) == [texts[0], texts[3], texts[5]]
    assert texts[4] in filter_lines(trained(family), texts, max_bits_per_byte=cost + 0.01)


def test_filter_charges_for_the_spelling_of_unknown_words(tmp_path):
    model = written_model(tmp_path, {"<s>": 0, "<unk>": 0.5, "a": 0.25, "</s>": 0.25})
    assert list(filter_lines(model, ["a a a", "gibberish"], max_bits_per_byte=2)) == ["a a a"]


def test_filter_answers_before_it_has_read_an_endless_input(trained):
    endless = iter(lambda: SENTENCES[0], None)
    assert next(filter_lines(trained("ngram"), endless, max_bits_per_byte=5)) == SENTENCES[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "command", "count"),
    [("ngram", ["filter", "-", "--max-bits-per-byte", "2"], 2), ("seq2seq", ["translate"], 3)],
)
def test_the_program_reads_a_pipe(trained, family, command, count):
    piped = f"\ufeff{SENTENCES[0]}\r\nzzq 9#k wx\r\n{SENTENCES[1]}".encode()
    arguments = [sys.executable, "-m", "hf_lm_course", command[0], trained(family), *command[1:]]
    printed = subprocess.run(arguments, input=piped, capture_output=True, check=True).stdout.decode().splitlines()
    assert len(printed) == count
