import json

import pytest

from hf_lm_course import UserError, rescore
from hf_lm_course.evaluation.metrics import WordErrorRate
from tests.support.helpers import write, written_model

GOOD = "Les vaches mangent de l'herbe."
BAD = "Les vaches mange de l'herbe."


@pytest.fixture
def model(tmp_path):
    return written_model(tmp_path, {"<s>": 0, "<unk>": 0.1, "</s>": 0.2, "A": 0.5, "B": 0.2})


def test_rescoring_tunes_on_the_development_lists(trained, tmp_path, cli):
    rows = [("a", BAD, "-1,0"), ("a", GOOD, "-1,5"), ("b", GOOD, "-1"), ("b", "Les vaches", "-2"), ("b", "", "-9")]
    lines = ["ID;Hypothesis;Score;Reference", *(";".join([*row, GOOD]) for row in rows)]
    lists = write(tmp_path, "n.csv", "\r\n".join(lines))
    result = json.loads(cli("rescore", trained("causal"), lists, "--valid", lists, "--json"))
    assert (result["wer_before"], result["wer_after"], result["wer_oracle"]) == (0.1, 0, 0)
    assert rescore(trained("causal"), lists, weight=0).choices == {"a": BAD, "b": GOOD}
    assert rescore(trained("causal"), lists, weight=0, length_bonus=-1).choices["b"] == "Les vaches"


def test_lists_with_no_scores_and_no_references(model, tmp_path):
    bare = write(tmp_path, "bare.tsv", "id\thypothesis\n1\tB B\n1\tA\n")
    result = rescore(model, bare)
    assert result.choices == {"1": "A"}
    assert result.wer_after is None
    with pytest.raises(UserError, match="bare.tsv has no column 'reference'"):
        rescore(model, bare, valid=bare)


def test_the_error_rate_before_follows_the_scores_whatever_the_order_of_the_rows(model, tmp_path):
    for rows in ["1,A,-9,B\n1,B,-1,B\n", "1,B,-1,B\n1,A,-9,B\n"]:
        assert rescore(model, write(tmp_path, "n.csv", f"id,hypothesis,score,reference\n{rows}")).wer_before == 0


def test_other_known_names_are_used(model, tmp_path):
    result = rescore(model, write(tmp_path, "n.csv", "utt_id,hyp,acoustic_score,ref\n1,A,-90,B\n1,B,-1,B\n"))
    assert result.choices == {"1": "B"}
    assert result.wer_after == 0


def test_an_unknown_column_is_left_aloud_until_a_flag_names_it(model, tmp_path, caplog):
    path = write(tmp_path, "n.csv", "id,hypothesis,mine\n1,A,-90\n1,B,-1\n")
    assert rescore(model, path).choices == {"1": "A"}
    assert "left 'mine'. If one of them is the score, name it with --score-column" in caplog.text
    assert rescore(model, path, score_column="mine").choices == {"1": "B"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("n.csv", "id,hypothesis\n1,\n2,\n", "no hypotheses"),
        ("n.csv", "id,hypothesis\n1,A\n,B\n", "line 3: the id is blank"),
        ("n.tsv", "id\thypothesis\tscore\n1\tA\t-1,200\n1\tB\t-950\n", "line 2.*-1,200 is ambiguous"),
        ("n.csv", "id,hypothesis,reference\n1,A,A\n1,B,B\n", "another reference"),
        ("n.jsonl", '{"id": 1, "hyp": "A", "ref": "A"}\n{"id": 2, "hyp": "A", "ref": null}', "no reference"),
        ("n.jsonl", '{"id": 1, "hyp": "A", "score": 1}\n{"id": 1, "hyp": "B"}', "line 2.*no column 'score'"),
    ],
)
def test_bad_lists(model, tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        rescore(model, write(tmp_path, name, content))


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\t"])
def test_any_space_separates_words(model, tmp_path, space):
    path = write(tmp_path, "n.csv", f"id,hypothesis,reference\n1,poule ?,poule{space}?\n")
    assert rescore(model, path).wer_after == 0
    assert WordErrorRate().compute(predictions=["poule ?"], references=[f"poule{space}?"]) == {"wer": 0}


def test_words_heard_in_a_silence_are_errors(model, tmp_path):
    path = write(tmp_path, "n.csv", "id,hypothesis,reference\n1,A B A,A B A\n2,euh,\n")
    assert rescore(model, path, valid=path).wer_after == pytest.approx(1 / 3)


def test_unknown_words_get_a_note(model, tmp_path, caplog):
    assert rescore(model, write(tmp_path, "n.csv", "id,hypothesis\n1,a b\n1,b\n")).unknown_rate == 1
    assert "unknown rate is 100.0%" in caplog.text
    assert "upper case" in caplog.text


def test_the_lists_are_never_written_over(trained, cli, tmp_path):
    content = f"id,hypothesis\n1,{GOOD}\n1,Les de vaches\n"
    lists = write(tmp_path, "n.csv", content)
    with pytest.raises(SystemExit, match="is the input"):
        cli("rescore", trained("ngram"), lists, "--out", lists, "--overwrite")
    assert lists.read_bytes() == content.encode()
    cli("rescore", trained("ngram"), lists, "--out", tmp_path / "best.csv")
    assert (tmp_path / "best.csv").read_text("utf-8").splitlines() == ["id,hypothesis", f"1,{GOOD}"]
