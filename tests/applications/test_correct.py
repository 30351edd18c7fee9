import json
import os
import stat

import pytest

import hf_lm_course
from hf_lm_course import correct
from hf_lm_course.applications.correction.draft import Draft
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


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Les vaches mange de l'herbe.", "Les vaches mangent de l'herbe."),
        ("Il a acheté des chaussure rouge pour l’hiver.", "Il a acheté des chaussures rouges pour l’hiver."),
        ("Il a manger une pomme.", "Il a mangé une pomme."),
        ("Il est parti a la gare.", "Il est parti à la gare."),
        ("Sa ne marche pas.", "Ça ne marche pas."),
        ("Il est dans l hopital.", "Il est dans l'hôpital."),
        ("Il habite la france.", "Il habite la France."),
        ("Peut être que l’étude est dificile.", "Peut-être que l’étude est difficile."),
        ("Il les mange, et un oeuf est dans l'ile.", None),
        ("A la gare, il a acheté the fox and his hen.", None),
    ],
)
def test_model_french_mends_what_writers_confuse_and_nothing_else(typed, meant):
    assert correct("model:french", typed).text == (meant or typed)


def test_doubts_and_non_words_are_always_shown(cli):
    typed = "Les vaches mange de l'herbe xylotrope."
    [change] = correct("model:french", typed).changes
    nearly = correct("model:french", typed, threshold=change.margin + 1)
    assert (nearly.text, nearly.doubts) == (typed, [change])
    assert [typed[word.start : word.end] for word in nearly.non_words] == ["xylotrope"]
    printed = cli("correct", "model:french", typed, "--threshold", change.margin + 1)
    for shown in (printed, nearly.picture()):
        assert "mangent" in shown
        assert "not in the dictionary" in shown
    assert correct("model:french", typed, words=["xylotrope et les vaches"]).non_words == []


def test_caution_asks_for_three_more_nats():
    typed = "Les vaches mange de l'herbe dans la foret."
    margins = [change.margin for change in correct("model:french", typed).changes]
    assert margins[0] < 3 < margins[1]
    assert [change.after for change in correct("model:french", typed, cautious=True).changes] == ["forêt"]


def test_another_language_needs_its_words():
    with pytest.raises(hf_lm_course.UserError, match="does not look French"):
        correct("model:french", "The fox and the hen are in the garden. " * 8)


def test_a_masked_model_corrects_too(trained, corpus):
    assert correct(trained("masked"), TYPED, words=corpus).text == MEANT
