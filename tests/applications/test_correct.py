import json
import math
import os
import stat

import pytest

import hf_lm_course
from hf_lm_course import WordList, correct
from hf_lm_course.applications.correction import word_list
from hf_lm_course.applications.correction.correct import Draft
from tests.support.helpers import SENTENCES, write, written_model

TYPED = "Le renard rusé habite dans la foret."
MEANT = "Le renard rusé habite dans la forêt."


def model_that_likes(folder, *words):
    """Any other word is so unlikely that a listed candidate always wins."""
    return written_model(folder, {"<s>": 0, "<unk>": 1e-9, "</s>": 0.1} | dict.fromkeys(words, 0.2))


def test_correct_mends_words_and_leaves_every_other_byte(trained, corpus, cli, tmp_path):
    layout = "\ufeffLes vaches {} de l'herbe.\r\n\r\nLe {} habite dans la {}.\t \r\n"
    layout += "La reine aime Gaspard, www.rio.fr 12roi"
    typed = layout.format("mange", "renrad", "foret")
    arguments = ["--file", write(tmp_path, "a.txt", typed), "--out", tmp_path / "b.txt", "--words", corpus, "--json"]
    changes = json.loads(cli("correct", trained("causal"), *arguments))["changes"]
    assert (tmp_path / "b.txt").read_bytes().decode() == layout.format("mangent", "renard", "forêt")
    for change in changes:
        assert typed[change["start"] : change["end"]] == change["before"]
        assert change["margin"] > 0


def test_right_text_and_a_high_threshold_change_nothing(trained, corpus):
    assert correct(trained("ngram"), "\n".join(SENTENCES[:30]), words=corpus).changes == []
    assert correct(trained("ngram"), TYPED, words=corpus, threshold=100).text == TYPED


@pytest.mark.parametrize(("gain", "doubts"), [(1.5, []), (3.5, [-1.0]), (5.5, [])])
def test_a_change_that_is_nearly_made_is_pointed_out(tmp_path, gain, doubts):
    """A missing accent costs 4.5 nats."""
    probabilities = {"<s>": 0, "<unk>": 1e-9, "</s>": 0.1, "forêt": 0.2, "foret": 0.2 / math.exp(gain)}
    found = correct(written_model(tmp_path, probabilities), "foret", words=["foret forêt"])
    assert found.text == ("forêt" if gain > 4.5 else "foret")
    assert [doubt.margin for doubt in found.doubts] == pytest.approx(doubts, abs=1e-3)
    assert ("left in doubt" in found.picture()) == bool(doubts)


def test_what_a_word_is():
    text = "She couldn’t, well-known; l'arc-en-ciel jusqu'ici aujourd'hui 'quoted' 90's B2-like exam-\nple a.b"
    expected = ["She", "couldn’t", "well-known", "l'", "arc-en-ciel", "jusqu'", "ici", "aujourd'hui", "quoted"]
    assert Draft(text).words == expected


@pytest.mark.parametrize("apostrophe", ["'", "’"])
def test_a_words_pieces_are_not_corrected_apart(tmp_path, apostrophe):
    lines = ["She could come.", "He can't come."] * 50
    hf_lm_course.train(lines, out=tmp_path / "model", model="ngram", tokenizer="bpe", valid="none")
    text = f"She couldn{apostrophe}t come."
    assert correct(tmp_path / "model", text, words=lines).text == text


def test_a_word_with_an_apostrophe_or_a_hyphen_is_corrected_whole(tmp_path):
    model = model_that_likes(tmp_path, "couldn’t", "peut-être", "l'herbe", "to-operate")
    words = ["couldn't peut-être l'herbe to operate"]
    assert correct(model, "coudln’t peut-etre l'hrebe co-operate", words=words).text == (
        "couldn’t peut-être l'herbe co-operate"
    )


def test_a_ligature_is_its_two_letters(tmp_path):
    words = WordList(["un œuf neuf neuf neuf"])
    assert correct(model_that_likes(tmp_path, "un", "neuf"), "un oeuf", words=words).text in ("un oeuf", "un œuf")
    assert correct(model_that_likes(tmp_path, "un", "neuf", "œuf"), "un oeuf", words=words).text == "un œuf"
    assert [word for word, _ in WordList(["sœur"]).candidates("soeru")] == ["sœur"]


def test_unknown_words_get_a_note(tmp_path, caplog):
    assert correct(model_that_likes(tmp_path, "UN", "CHAT"), "un chat", words=["un chat"]).unknown_rate == 1
    assert "unknown rate is 100.0%" in caplog.text


def test_the_text_to_correct_has_an_encoding_of_its_own(trained, corpus, cli, tmp_path):
    typed = write(tmp_path, "a.txt", TYPED.encode("utf-32"))
    command = ["correct", trained("causal"), "--file", typed, "--words", corpus, "--out", tmp_path / "b.txt"]
    with pytest.raises(SystemExit, match="with --file-encoding"):
        cli(*command)
    cli(*command, "--file-encoding", "utf-32")
    assert (tmp_path / "b.txt").read_text("utf-32") == MEANT
    typed.write_bytes(TYPED.encode("cp1252"))
    cli(*command, "--overwrite")
    assert (tmp_path / "b.txt").read_text("cp1252") == MEANT


def test_a_correction_that_the_encoding_cannot_spell_writes_nothing(trained, corpus, cli, tmp_path):
    typed = write(tmp_path, "a.txt", "Le renard habite dans la foret.")
    command = ["correct", trained("causal"), "--file", typed, "--words", corpus, "--out", tmp_path / "b.txt"]
    with pytest.raises(SystemExit, match="'ê', which ascii cannot spell"):
        cli(*command, "--file-encoding", "ascii")
    assert not (tmp_path / "b.txt").exists()


@pytest.mark.parametrize("exact", ["utf-16-be", "utf-16-le", "utf-8"])
def test_correcting_keeps_the_byte_order_and_the_mark(trained, corpus, cli, tmp_path, exact):
    mark = "\ufeff"
    typed = write(tmp_path, "a.txt", (mark + TYPED).encode(exact))
    cli("correct", trained("causal"), "--file", typed, "--words", corpus, "--out", tmp_path / "b.txt")
    assert (tmp_path / "b.txt").read_bytes() == (mark + MEANT).encode(exact)


@pytest.mark.skipif(os.name == "nt", reason="links and modes are POSIX's")
def test_correcting_in_place_keeps_the_mode_and_the_link(trained, corpus, cli, tmp_path):
    essay = write(tmp_path, "essay.txt", TYPED)
    essay.chmod(0o640)
    link = tmp_path / "link.txt"
    link.symlink_to(essay)
    command = ["correct", trained("causal"), "--file", link, "--out", link]
    with pytest.raises(SystemExit, match="--overwrite"):
        cli(*command, "--words", corpus)
    with pytest.raises(SystemExit, match="is the input"):
        cli(*command, "--words", essay, "--overwrite")
    assert essay.read_text("utf-8") == TYPED

    cli(*command, "--words", corpus, "--overwrite")
    assert essay.read_text("utf-8") == MEANT
    assert link.is_symlink()
    assert stat.S_IMODE(essay.stat().st_mode) == 0o640


def test_caution_keeps_a_word_that_the_corpus_merely_lacks(tmp_path, monkeypatch):
    monkeypatch.setattr(word_list, "SMALLEST_USEFUL_LIST", 1)
    odds = {"<s>": 0, "</s>": 0.1, "un": 0.1, "mal": 0.1, "ml": 1e-6, "serment": 0.1, "segment": 1e-4}
    model = written_model(tmp_path, odds | {"<unk>": 1e-9, "forêt": 0.1, "foret": 1e-3})
    words = WordList(["un mal serment forêt"])
    assert correct(model, "un ml segment foret", words=words).text == "un mal serment forêt"
    assert correct(model, "un ml segment foret", words=words, cautious=True).text == "un ml segment forêt"


def test_caution_changes_nothing_where_the_list_is_too_small_to_judge(trained, corpus, caplog):
    assert correct(trained("causal"), "Je mange une pêche.", words=corpus, cautious=True).changes == []
    assert "lacks 'Je', 'pêche'" in caplog.text
    assert correct(trained("causal"), TYPED, words=corpus, cautious=True).text == MEANT
