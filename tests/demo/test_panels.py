"""The demo's models, panels and training texts, without a browser."""

import html
import json
import re
import shutil
import sys
import time
from types import SimpleNamespace

import gradio as gr
import pytest
import torch

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.demo import app, limits, needs, race, racer, space, starters, stock, trainer
from hf_lm_course.demo.panel import Panel
from hf_lm_course.demo.tabs import (
    apply,
    chat,
    follow,
    generate,
    inside,
    probabilities,
    size,
    tokens,
    train,
    vectors,
    weaknesses,
)
from hf_lm_course.demo.training_text import ROW, Choices, Upload, read_upload
from hf_lm_course.demo.visit import Visit
from hf_lm_course.language import speaking
from hf_lm_course.models import parts
from hf_lm_course.options import DemoOptions
from tests.support.helpers import FAMILIES, SENTENCES, write

PROSE = "\n".join(SENTENCES[:300])


def shelf_of(*models, words=None, **options):
    return stock.stock_shelf(models, None, words, DemoOptions(no_starters=True, **options))


@pytest.fixture(scope="module")
def shelf(trained, corpus):
    return shelf_of(*map(trained, [*FAMILIES, "seq2seq"]), words=corpus)


TOKEN = "a" * 32


def drawn(shelf, show, *values, language="en", token=TOKEN):
    """The last picture that the server sends."""
    controls = [control_for(value) for value in values]
    *_, last = Panel(show, shelf, controls, is_repeatable=False).respond(
        {"token": token, "language": language}, *values
    )
    return html.unescape(re.sub("<style>.*?</style>", "", last))


def control_for(value):
    if isinstance(value, list):
        return gr.Dropdown(multiselect=True)
    return gr.Textbox(max_length=limits.TEXT_CHARACTERS) if isinstance(value, str) else gr.Slider(0, 10**6, step=1)


def complete(shelf):
    """Once no model is still on its way."""
    while shelf.coming:
        time.sleep(0.02)
    return shelf


def notices(picture):
    return re.findall('<p class="notice">(.*?)</p>', picture, re.DOTALL)


def test_serving_leaves_the_callers_threads_as_they_were():
    before = torch.get_num_threads()
    while_serving = []
    blocks = SimpleNamespace(block_thread=lambda: while_serving.append(torch.get_num_threads()))
    torch.set_num_threads(4)
    app.serve_until_interrupted(blocks)
    after = torch.get_num_threads()
    torch.set_num_threads(before)
    assert while_serving == [2]
    assert after == 4


@pytest.fixture
def few_starters(monkeypatch, tmp_path):
    """Only the n-grams, trained in this process. It lists the names of those that were."""
    trained_now = []

    def train_here(wanted, device):
        for starter in wanted:
            trained_now.append(starter.name)
            trainer.train_starter(starter, device)
            yield ""

    def only_ngrams(corpus):
        return [starter for starter in starters.starters_for(corpus) if starter.name in ("course-ngram", "ngram")]

    monkeypatch.setenv("HF_LM_COURSE_CACHE", str(tmp_path / "here"))
    monkeypatch.setattr(stock, "train_in_background", train_here)
    for module in (stock, space):
        monkeypatch.setattr(module, "starters_for", only_ngrams)
    return trained_now


def test_starters_are_trained_once_for_each_corpus_and_a_named_model_joins_them(trained, few_starters, tmp_path):
    file = write(tmp_path, "mine.txt", PROSE)
    for _ in range(2):
        shelf = complete(stock.stock_shelf([trained("ngram")], file, None, DemoOptions()))
    assert few_starters == ["course-ngram", "ngram"]
    assert list(shelf.offered(None, needs.NGRAM)) == ["ngram", "ngram (2)", "course-ngram"]
    assert "mine.txt" in shelf.offers["ngram (2)"].listing.limits
    assert shelf.words.counts == hf_lm_course.WordList(SENTENCES[:300]).counts

    write(tmp_path, "mine.txt", f"{PROSE}\nUn ornithorynque.")
    assert "ornithorynque" in complete(stock.stock_shelf([], file, None, DemoOptions())).words.counts
    assert few_starters[2:] == ["ngram"]


def test_a_panel_says_that_its_model_is_on_its_way_and_then_that_it_is_not(trained):
    shelf = shelf_of(trained("causal"))
    shelf.coming = {"soon": starters.ON_THE_COURSE.listing}
    waiting = drawn(shelf, probabilities.counts, "Le", "")
    assert "in the background" in waiting
    assert "data-again" in waiting
    shelf.receive("soon", None)
    assert "<code>hf-lm demo</code>" in drawn(shelf, probabilities.counts, "Le", "")


@pytest.mark.slow
def test_the_toys_queen_is_the_king_less_the_man_plus_the_woman(tmp_path):
    starters.FOR_THE_TOY["word2vec"](out=tmp_path / "vectors")
    [(nearest, _)] = hf_lm_course.word_vectors(tmp_path / "vectors").nearest("roi - homme + femme", 1)
    assert nearest == "reine"


def test_a_space_carries_its_starters_and_names_no_corpus_to_download(few_starters, monkeypatch, tmp_path):
    hf_lm_course.make_space(out=tmp_path / "space", corpus="sample:python", pretrained=False)
    settings = json.loads((tmp_path / "space" / "space.json").read_bytes())
    assert settings == {"models": ["models/ngram"], "words": "words.txt", "pretrained": False, "no_starters": False}

    monkeypatch.setenv("HF_LM_COURSE_CACHE", str(tmp_path / "space" / "cache"))
    assert list(complete(stock.stock_shelf([], None, None, DemoOptions())).offers) == ["model:french", "course-ngram"]
    assert few_starters == []
    with pytest.raises(UserError, match="gives its corpus away"):
        hf_lm_course.make_space(out=tmp_path / "other", corpus=str(write(tmp_path, "private.txt", PROSE)))


def test_a_space_trains_no_starter_that_needs_a_download(monkeypatch):
    monkeypatch.setattr(stock, "_bring_what_can_be", lambda *_: None)
    coming = stock.stock_shelf([], "corpus:french", None, DemoOptions(no_downloads=True)).coming
    assert all(name.startswith(("toy-", "course-", "after-")) for name in coming)
    assert len(coming) == 9


@pytest.mark.parametrize("text", ["Je mange une pêche.", "Le renard mange une pêche.", "Nous allons au cinéma."])
def test_a_toy_corrects_nothing_outside_its_world(shelf, text):
    picture = drawn(shelf, apply.correction, text, "causal")
    assert f">{text}</p>" in picture
    assert notices(picture) or "does not mean that there is no mistake" in picture


def test_an_answer_outside_a_models_world_is_faint_and_has_a_notice(shelf):
    outside = drawn(shelf, apply.rescoring, "Mon train est en retard.\nMon trin est en retard.", "causal")
    assert "unlike those that causal has read" in notices(outside)[0]
    assert '<div class="faint">' in outside
    one_inside = drawn(shelf, apply.rescoring, "La hache vange l'air.\nLa vache mange l'herbe.", "causal")
    assert not notices(one_inside)
    assert '<div class="faint">' not in one_inside


def test_the_flags_of_demo_and_space(cli, monkeypatch, tmp_path):
    given = {}
    monkeypatch.setitem(vars(hf_lm_course), "launch_demo", lambda models, **options: given.update(options))
    cli("demo", "--pretrained", "--no-starters", "--corpus", "corpus:french")
    assert (given["pretrained"], given["no_starters"], str(*given["corpus"])) == (True, True, "corpus:french")

    cli("space", "--no-pretrained", "--no-starters", "--out", tmp_path / "space")
    settings = json.loads((tmp_path / "space" / "space.json").read_bytes())
    assert settings == {"models": [], "words": None, "pretrained": False, "no_starters": True}


@pytest.mark.parametrize(("on_colab", "options"), [(True, {}), (False, {"share": True}), (False, {})])
def test_a_public_link_has_a_password_of_its_own(monkeypatch, capsys, on_colab, options):
    launches = []
    monkeypatch.setattr(gr.utils, "colab_check", lambda: on_colab)
    monkeypatch.setattr(app, "build_app", lambda shelf: SimpleNamespace(launch=lambda **given: launches.append(given)))
    for _ in range(2):
        hf_lm_course.launch_demo(no_starters=True, block=False, **options)
    first, second = launches
    assert first["share"] == bool(first["auth"]) == (on_colab or bool(options))
    if first["share"]:
        assert first["auth"] != second["auth"]
        assert first["auth"][1] in capsys.readouterr().out


def test_the_size_of_gpt2s_shape(shelf):
    assert "124,439,808" in drawn(shelf, size.costs, 12, 768, 50_257, 1024)


def test_a_long_chat_says_what_it_drops_and_cuts(trained, monkeypatch):
    shelf = shelf_of(trained("causal"))
    monkeypatch.setattr(shelf.offers["causal"].loaded.model.config, "finetuned_for", "chat", raising=False)
    monkeypatch.setattr(limits, "NEW_TOKENS", limits.CHAT_TURNS)
    said = " ".join(notices(drawn(shelf, chat.chatting, "\n".join(["Le roi"] * 6), "causal")))
    assert "Only your last 4 messages" in said
    assert "was cut" in said


def halve(x):
    return x / 2


def test_a_model_with_a_users_part_shows_in_the_panels(corpus, tmp_path):
    hf_lm_course.component("norm", "halve")(halve)
    hf_lm_course.train(corpus, out=tmp_path / "own", preset="tiny", steps=2, set={"norm_type": "halve"})
    del parts.TABLES["norm"]["halve"], parts.TABLES["norm"].users["halve"]

    shelf = shelf_of(tmp_path / "own", trust_remote_code=True)
    assert "log P" in drawn(shelf, probabilities.surprisal, "Le renard", "own")
    assert "Layer 1 of" in drawn(shelf, inside.attention, "Le renard", "own", "1", "1")
    assert "Le renard" in drawn(shelf, generate.writing, "Le renard", "own", 1, 0, 1, 3)


def test_an_encoder_decoder_translates_and_shows_its_alignment(shelf, trained):
    [expected] = hf_lm_course.translate(trained("seq2seq"), SENTENCES[0]).translations
    picture = drawn(shelf, apply.translation, SENTENCES[0], "seq2seq")
    assert expected in picture
    assert "<svg" in picture
    assert "<svg" not in drawn(shelf, apply.translation, "x" * 100, "seq2seq")


def test_only_the_example_is_drawn_once_and_never_with_a_visitors_models(shelf):
    calls = []

    def show(visit, text):
        calls.append(text)
        return text

    panel = Panel(show, shelf, [gr.Textbox("example")])
    trainer = "c" * 32
    shelf.visitor(trainer).offers = {"★ rnn": shelf.offers["rnn"]}
    for token, text in [("a", "example"), ("b", "example"), ("a", "hers"), ("b", "hers"), ("c", "example")]:
        panel.respond_once({"token": token * 32}, text)
    shelf.dismiss(trainer)
    assert calls == ["example", "hers", "hers", "example"]


def test_every_label_of_the_page_has_french(shelf, monkeypatch):
    pages = []
    finish = app.Page.finish
    monkeypatch.setattr(app.Page, "finish", lambda page, blocks: (pages.append(page), finish(page, blocks)))
    blocks = app.build_app(shelf)
    [page] = pages

    in_english_only = []
    for block in blocks.blocks.values():
        worded = ["label", "placeholder", "info"]
        if isinstance(block, gr.Button | gr.HTML):
            worded.append("value")
        if isinstance(block, gr.Radio):
            worded.append("choices")
        for name in worded:
            if getattr(block, name, None) and name not in page.translated.get(block, {}):
                in_english_only.append(getattr(block, name))
    assert in_english_only == []


TEXT_PANELS = {
    tokens.tokens: ["causal"],
    probabilities.surprisal: ["word2vec"],
    probabilities.sentences: ["Le roi"],
    probabilities.counts: ["ngram"],
    probabilities.mask: ["masked"],
    vectors.neighbours: ["word2vec"],
    vectors.word_map: ["word2vec"],
    inside.attention: ["masked", "1", "1"],
    follow.following: ["causal", ["1-1"]],
    generate.next_token: ["causal", 1, 0, 1],
    generate.writing: ["ngram", 1, 0, 1, 2],
    generate.beams: ["causal", 2, 2],
    apply.correction: ["causal"],
    apply.rescoring: ["rnn"],
    apply.translation: ["seq2seq"],
    apply.replies: ["Le roi", "causal"],
    apply.searching: ["own"],
    weaknesses.bias: ["Le roi", "ngram"],
    weaknesses.copying: ["course"],
}
AWKWARD_TEXTS = ["", "Le  rio ", "[MASK] 🙂 + + xylophone", "Le roi aime la reine. " * 9, "a" * 501]


@pytest.mark.parametrize("show", TEXT_PANELS, ids=lambda show: show.__name__)
def test_every_notice_of_a_panel_has_french(shelf, show):
    count = 0
    for text in AWKWARD_TEXTS:
        english = notices(drawn(shelf, show, text, *TEXT_PANELS[show]))
        french = notices(drawn(shelf, show, text, *TEXT_PANELS[show], language="fr"))
        assert len(french) == len(english)
        assert set(french) & set(english) == set()
        count += len(french)
    assert count > 0


def read(name, content, **choices):
    return read_upload(Upload(name, content), Choices(**choices))


TABLE = "id;phrase\r\n" + "".join(f"{number};{sentence}\r\n" for number, sentence in enumerate(SENTENCES[:300]))
WRAPPED = "\n\n".join(["\n".join(["le roi dort. La reine marche dans le château, et voici que"] * 5)] * 30)


def test_an_upload_is_read_as_its_owner_says():
    assert read("a.txt", PROSE.encode("mac-roman"), encoding="mac-roman").documents == SENTENCES[:300]
    assert read("a.txt", PROSE.encode("cp1252")).documents == SENTENCES[:300]
    assert read("a.txt", PROSE.encode("utf-16")).documents == SENTENCES[:300]
    assert len(read("a.txt", WRAPPED.encode()).documents) == 30
    assert len(read("a.txt", WRAPPED.encode(), unit="line").documents) == 150
    assert read("a.CSV", TABLE.encode("utf-8-sig")).documents == SENTENCES[:300]
    assert read("a.txt", TABLE.replace(";", "\t").encode(), unit=ROW, column="phrase").documents == SENTENCES[:300]
    assert len(read("a.txt", WRAPPED.encode(), unit="paragraph").documents) == 30
    for items in (SENTENCES[:300], [{"id": 1, "contenu": text} for text in SENTENCES[:300]]):
        assert read("a.json", json.dumps(items, indent=2).encode()).documents == SENTENCES[:300]


@pytest.mark.parametrize(
    ("name", "content", "choices", "english", "french"),
    [
        ("a.txt", PROSE.encode("utf-32"), {}, "“Encoding”", "« Encodage »"),
        ("a.csv", TABLE.encode(), {"column": "texte"}, "“Column”", "« Colonne »"),
        ("a.txt", b"a" * (limits.UPLOAD_BYTES + 1), {}, "over 2 MB", "dépasse 2 Mo"),
        ("a.txt", b"Le roi.", {}, "5,000 or more", "au moins 5"),
        ("a.pdf", b"%PDF-1.4", {}, "a PDF document", "un document PDF"),
        ("a.txt.gz", b"\x1f\x8b\x08", {}, "Unpack it", "Décompressez-le"),
    ],
    ids=["encoding", "column", "long", "short", "pdf", "gzip"],
)
def test_the_remedy_for_an_upload_lies_within_the_page(name, content, choices, english, french):
    for language, remedy in {"en": english, "fr": french}.items():
        with speaking(language):
            try:
                [message] = read(name, content, **choices).notes
            except UserError as error:
                message = str(error)
        assert remedy in message
        assert message.startswith(name)
        assert "--" not in message


@pytest.fixture
def run_race(shelf, trained, monkeypatch):
    """run_race(exit_code) is the Train tab's last picture, for a racer that leaves one model and exits so."""

    def run(exit_code):
        def fake_racer(self):
            shutil.copytree(trained("rnn"), self.out / "rnn")
            write(self.out, "results.json", "[]")
            self.command = [sys.executable, "-c", f"raise SystemExit({exit_code})"]
            real_run(self)

        monkeypatch.setattr(race.Race, "run", fake_racer)
        train.start(Visit(shelf, TOKEN), "ngram, rnn, causal", 1, "course", "")
        shelf.track.last_runner.join()
        return drawn(shelf, train.race)

    real_run = race.Race.run
    yield run
    shelf.dismiss(TOKEN)


def test_only_a_finished_race_replaces_a_visitors_models(shelf, run_race):
    assert "Done: 1 model" in run_race(0)
    visitor = shelf.visitor(TOKEN)
    first = visitor.offers["★ rnn"]

    assert "The race failed" in run_race(137)
    assert visitor.offers == {"★ rnn": first}
    assert "Stopped, with 1 new model" in run_race(racer.STOPPED)
    assert list(visitor.offers) == ["★ rnn", "★ rnn (2)"]
    assert [file.exists() for file in visitor.zip_files] == [True, True]

    run_race(0)
    assert list(visitor.offers) == ["★ rnn"]
    assert visitor.offers["★ rnn"] is not first
    assert "★ rnn" not in shelf.offered("another", needs.CAUSAL)


def test_her_work_is_deleted_only_after_an_hour_unused(shelf, run_race):
    run_race(0)
    visitor = shelf.visitor(TOKEN)
    for idle_seconds, is_kept in [(3500, True), (3500, True), (3700, False)]:
        assert "★ rnn" in shelf.offered(TOKEN, needs.CAUSAL)  # which is a use
        visitor.last_seen -= idle_seconds
        shelf.dismiss_idle()
        assert visitor.folder.exists() == is_kept


def test_a_token_that_could_be_guessed_owns_nothing(shelf):
    assert [Visit.of(shelf, {"token": token}).token for token in ("1", None, TOKEN)] == [None, None, TOKEN]


def test_a_head_or_a_layer_that_does_not_exist_is_refused(shelf):
    assert "no head 2-9" in notices(drawn(shelf, follow.following, "Le roi", "causal", ["2-9"]))[0]
    assert notices(drawn(shelf, inside.attention, "Le roi", "causal", "17", "1"))


def test_the_page_and_the_racer_know_the_same_races():
    assert list(train.CONTENDERS) == list(racer.RACES)


@pytest.mark.release
def test_the_pretrained_models_translate_chat_and_fill_masks():
    shelf = complete(shelf_of(pretrained=True))
    assert "La maison est" in drawn(shelf, apply.translation, "The house is small.", "")
    assert "looks like French" in notices(drawn(shelf, apply.translation, "La maison est petite.", ""))[0]
    assert "France" in drawn(shelf, probabilities.mask, "Paris est la capitale de la [MASK].", "")
    assert not notices(drawn(shelf, probabilities.mask, "J’aime l’[MASK] froide.", ""))
