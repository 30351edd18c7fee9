"""Minimal pairs and word ratings, and their files."""

import json

import pandas
import pytest

from hf_lm_course import UserError, pairs
from hf_lm_course.evaluation.pair_files import Pair, read_pairs
from hf_lm_course.evaluation.pairs import as_prose, tally
from hf_lm_course.evaluation.rating_files import read_ratings
from hf_lm_course.evaluation.word_vectors import spearman
from tests.support.helpers import shared_data, write, written_model

GOOD = "Oui, il dort."
BAD = "Oui, il dors."


@pytest.fixture
def prefers_a(tmp_path):
    return written_model(tmp_path, {"<s>": 0, "<unk>": 0.1, "</s>": 0.2, "a": 0.5, "b": 0.2})


def test_ties_count_for_half(tmp_path):
    constant = written_model(tmp_path, {"<s>": 0, "<unk>": 0.5, "</s>": 0.5})
    result = pairs(constant, write(tmp_path, "p.tsv", "".join(f"a {n}\tb {n}\n" for n in range(10))))
    assert (result.accuracy, result.pairs, result.ties) == (0.5, 10, 10)


def test_wilsons_interval():
    eight_in_ten = tally([1] * 8 + [0] * 2)
    assert (eight_in_ten.low, eight_in_ten.high) == pytest.approx((0.4902, 0.9433), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.jsonl", json.dumps({"sentence_good": GOOD, "sentence_bad": BAD, "UID": "p", "good": True})),
        ("p.txt", f"\ufeffTrue\t{GOOD}\r\n\r\nFalse\t{BAD}"),
        ("p.CSV", f"Bad;Good\r\n{BAD};{GOOD}\r\n"),
        ("p.tsv", f"{GOOD}\t{BAD}\n"),
        ("p.csv", f"{GOOD};{BAD}\n"),
        ("p.csv", f'unacceptable sentence,acceptable sentence\n"{BAD}","{GOOD}"\n'),
        ("p.csv", f"item;Phrase incorrecte;Phrase correcte\n1;{BAD};{GOOD}\n"),
        ("p.csv", f"VRAI;{GOOD}\nFAUX;{BAD}\n"),
        ("p.csv", f'1,"{GOOD}"\n0,"{BAD}"\n'),
    ],
)
def test_files_of_pairs(tmp_path, name, content):
    assert read_pairs(write(tmp_path, name, content)) == [Pair(GOOD, BAD, "p")]


def test_bare_sentences_need_no_header(tmp_path):
    path = write(tmp_path, "p.csv", "he is good,he are good\nthe old dogs bark,the old dogs barks\n")
    assert [pair.bad for pair in read_pairs(path)] == ["he are good", "the old dogs barks"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("True\ta b\nFalse\ta c\nTrue\ta d\n", "line 3.*no False line"),
        (f"True,{GOOD}\nFalse,{BAD}\n", "line 1.*Put quotes around"),
        ("1,a b\n2,a c\n", "line 2: expected 1 and a sentence"),
        ("a b,True\na c,False\n", "line 1: expected True"),
        ("7,a b\n8,a c\n", "--good-column"),
        ("ok,il dort ici\nko,il dors ici\n", "labels or names"),
        ("bon,mauvais\na b,a c\n", "may be a header"),
        ("the one that people reject,the one that they accept\nIl dors.,Il dort.\n", "may be a header"),
        ("Sentence A,Sentence B\nil dors,il dort\n", "may be a header"),
        ("falscher Satz,richtiger Satz\nder Hund bellen,der Hund bellt\n", "may be a header"),
        ("good,bad\na b,\n", "line 2: a sentence is empty"),
        ("good,worse\na,b\n", "no column 'bad'.*--bad-column"),
    ],
)
def test_bad_files_of_pairs(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_pairs(write(tmp_path, "p.csv", content))


def test_flags_name_the_columns(trained, cli, tmp_path):
    path = write(tmp_path, "p.csv", "x,y,kind\nRenard le poule.,Le renard mange la poule.,order\n")
    flags = ["--good-column", "y", "--bad-column", "x", "--phenomenon-column", "kind"]
    result = json.loads(cli("pairs", trained("ngram"), path, *flags, "--json"))
    assert result["phenomena"]["order"]["accuracy"] == 1
    assert "100.0%" in cli("pairs", trained("ngram"), path, *flags)


def test_published_pairs_and_prose(trained):
    assert len(read_pairs(shared_data("blimp/causative.jsonl.xz"))) == 1000
    assert len(read_pairs(shared_data("clams_fr/simple_agrmt.txt.xz"))) == 280
    assert as_prose("l' auteur que l' enfant aime rit") == "L'auteur que l'enfant aime rit."
    result = pairs(trained("ngram"), shared_data("clams_fr"), sample=5, prose=True)
    assert (result.pairs, len(result.phenomena), result.prose) == (35, 7, True)


def test_pairs_from_python(prefers_a):
    assert pairs(prefers_a, [("a", "b"), ("a", "a")]).accuracy == 0.75
    assert pairs(prefers_a, pandas.DataFrame({"bad": ["b"], "good": ["a"]})).accuracy == 1
    with pytest.raises(UserError, match="neither a path nor a pair"):
        pairs(prefers_a, [("a", "b", "c")])


def test_unknown_words_get_a_note(prefers_a, caplog):
    assert pairs(prefers_a, [("A A", "B a")]).unknown_rate == 0.75
    assert "unknown rate is 75.0%" in caplog.text
    assert "lower case" in caplog.text


@pytest.mark.parametrize(
    "content",
    [
        "# Word 1\tWord 2\tHuman (mean)\nnote\tchien\t9.5\n",
        "note;chien;9,5\n",
        'note,chien,"9,5"\n',
        "id,Word 1,Word 2,raters,Human (mean)\n1,note,chien,13,9.5\n",
        "word1\tword2\tPOS\tSimLex999\tconc(w1)\nnote\tchien\tN\t9.5\t2\n",
        "rating,word2,word1\n9.5,chien,note\n",
    ],
)
def test_files_of_ratings(tmp_path, content):
    assert read_ratings(write(tmp_path, "r.csv", content)) == [("note", "chien", 9.5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("chat,chien,9,5\n", "line 1.*9,5 needs quotes"),
        ("word1,word2,rating\nchat,chien,9,5\n", "line 2: 4 cells"),
        ("chat\tchien\t13\t9.5\n", "found 4 cell"),
        ("a,b,raters,mean\nchat,chien,13,9.5\n", "--rating-column"),
        ("1,chat,9\n", "only numbers"),
    ],
)
def test_bad_files_of_ratings(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_ratings(write(tmp_path, "r.csv", content))


def test_published_ratings():
    ratings = read_ratings(shared_data("word_eval/wordsim353.tsv"))
    assert len(ratings) == 353
    assert ratings[0] == ("love", "sex", 6.77)


def test_flags_name_the_columns_of_ratings(cli, tmp_path):
    vectors = write(tmp_path, "v.vec", "3 2\na 1 0\nb 1 1\nc 0 1\n")
    cli("import", vectors, "--out", tmp_path / "model")
    path = write(tmp_path, "r.csv", "x,y,raters,mean\na,a,1,10\na,b,2,5\na,c,3,0\n")
    flags = ["--word1-column", "x", "--word2-column", "y", "--rating-column", "mean"]
    result = json.loads(cli("vectors", "ratings", tmp_path / "model", path, *flags, "--json"))
    assert result["spearman"] == pytest.approx(1)


def test_equal_values_share_their_rank():
    # The ranks are (1, 2.5, 2.5, 4) and (1, 3, 2, 4).
    assert spearman([1, 5, 5, 9], [0, 7, 3, 8]) == pytest.approx(4.5 / (4.5 * 5) ** 0.5)
    assert spearman([1, 1], [2, 3]) is None


def test_a_map_of_words_is_written_through_the_guard(cli, tmp_path):
    model = tmp_path / "model"
    cli("import", write(tmp_path, "v.vec", "3 2\na 1 0\nb 1 1\nc 0 1\n"), "--out", model)
    with pytest.raises(SystemExit, match="a model that is an input"):
        cli("vectors", "plot", model, "--out", model / "map.svg")
    cli("vectors", "plot", model, "--out", tmp_path / "map.svg")
    assert "<svg" in (tmp_path / "map.svg").read_text("utf-8")
