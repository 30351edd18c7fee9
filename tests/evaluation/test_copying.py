"""`overlap`, and the samples on a model's card."""

import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lm_course import overlap
from hf_lm_course.evaluation.shared_runs import shared_runs
from tests.support.helpers import write

COPIED = "l'été venu, la vieille reine marchait seule dans le grand parc"  # 11 words
CORPUS = ["Le roi dort.", f"Et puis, {COPIED} du château.", "Il pleut."]


@given(st.text("abc", max_size=14), st.text("abd", max_size=20))
def test_shared_runs_are_those_of_a_plain_search(text, corpus):
    for end, run in enumerate(shared_runs(text, corpus), 1):
        assert run.length == max(length for length in range(end + 1) if text[end - length : end] in corpus)
        assert corpus[run.end + 1 - run.length : run.end + 1] == text[end - run.length : end]


def test_the_longest_passage_its_place_and_the_share():
    copy, short, new = overlap(
        CORPUS, [f"Hier soir encore {COPIED} de Versailles, dit-on toujours !", "Hier le roi dort", "?"]
    )
    assert (copy.longest, copy.words, copy.document) == (COPIED, 11, 2)
    assert copy.share == pytest.approx(11 / 18)
    assert (short.longest, short.share, short.document) == ("le roi dort", 0, 1)
    assert (new.longest, new.share, new.document) == ("", 0, None)


def test_runs_that_overlap_count_their_words_once_and_none_joins_two_texts():
    words = [f"w{number}" for number in range(20)]
    corpus = [" ".join(words[:10]), "autre", " ".join(words[5:15])]
    assert overlap(corpus, " ".join(words))[0].share == 15 / 20
    assert [found.share for found in overlap(corpus, [" ".join(words[:5]), " ".join(words[5:10])])] == [0, 0]


def test_case_spacing_and_unicode_variants_hide_no_copy():
    typed = unicodedata.normalize("NFD", COPIED.upper().replace("'", "’").replace(", ", "\u00a0;\n"))
    [found] = overlap(CORPUS, typed)
    assert (found.longest, found.share) == (typed, 1)


def test_the_command_names_the_file_and_its_document(cli, tmp_path):
    write(tmp_path, "a.txt", "Un.\nDeux.\n")
    write(tmp_path, "b.txt", "\n".join(CORPUS))
    [found] = json.loads(cli("overlap", tmp_path, COPIED, "--json"))
    assert (found["file"], found["document"], found["share"]) == (str(tmp_path / "b.txt"), 2, 1)
    assert "100%" in cli("overlap", tmp_path, "--file", tmp_path / "b.txt")


@pytest.mark.parametrize("family", ["ngram", "rnn", "causal"])
def test_a_card_reports_the_overlap_of_its_own_samples(trained, corpus, family):
    rows = [line.split(" | ") for line in (trained(family) / "README.md").read_text(encoding="utf-8").splitlines()]
    texts = [row[1].removesuffix(" |") for row in rows if row[0] == "| `text`"]
    passages = [row[1].removesuffix(" |") for row in rows if row[0].startswith("| `longest")]
    assert len(texts) == 3
    assert passages == [found.longest for found in overlap(corpus, texts)]
