"""The demo's models, panels and training texts, without a browser."""

import html
import json
import re
import shutil
import sys
from types import SimpleNamespace

import gradio as gr
import pytest
import torch

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.demo import app, limits, needs, race, racer, starters, stock
from hf_lm_course.demo.offers import Offer, Standing
from hf_lm_course.demo.panel import Panel, frames
from hf_lm_course.demo.tabs import apply, follow, generate, inside, probabilities, size, tokens, train, vectors
from hf_lm_course.demo.training_text import ROW, Choices, Upload, read_upload
from hf_lm_course.demo.visit import ENGLISH, FRENCH, Visit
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


def drawn(shelf, show, *values, language=ENGLISH, session=None):
    """The last picture that the server sends."""
    panel = Panel(show, shelf, example=None, described={})
    *_, last = panel.respond(SimpleNamespace(session_hash=session), language, *values)
    return html.unescape(re.sub("<style>.*?</style>", "", last))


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


def test_starters_are_trained_once_for_each_corpus_and_a_named_model_joins_them(trained, monkeypatch, tmp_path):
    trained_on = []

    def count(corpus, **options):
        trained_on.append(corpus.name)
        hf_lm_course.train(corpus, model="ngram", **options)

    monkeypatch.setattr(starters, "FOR_REAL_TEXT", {"ngram": count})
    file = write(tmp_path, "mine.txt", PROSE)
    for _ in range(2):
        shelf = stock.stock_shelf([trained("ngram")], file, None, DemoOptions())
    assert trained_on == ["mine.txt"]
    assert list(shelf.offers) == ["ngram", "ngram (2)"]
    assert shelf.best(None, needs.NGRAM) == "ngram"
    assert "mine.txt" in shelf.offers["ngram (2)"].reading
    assert shelf.words.counts == hf_lm_course.WordList(SENTENCES[:300]).counts

    write(tmp_path, "mine.txt", f"{PROSE}\nUn ornithorynque.")
    assert "ornithorynque" in stock.stock_shelf([], file, None, DemoOptions()).words.counts
    assert len(trained_on) == 2


@pytest.mark.slow
def test_the_toys_queen_is_the_king_less_the_man_plus_the_woman(tmp_path):
    starters.FOR_THE_TOY["word2vec"](starters.toy_corpus(), out=tmp_path / "vectors")
    [(nearest, _)] = hf_lm_course.word_vectors(tmp_path / "vectors").nearest("roi - homme + femme", 1)
    assert nearest == "reine"


@pytest.mark.slow
def test_a_space_has_real_models_and_carries_the_starters_that_are_trained(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_LM_COURSE_CACHE", str(tmp_path / "here"))
    hf_lm_course.make_space(out=tmp_path / "usual")
    settings = json.loads((tmp_path / "usual" / "space.json").read_bytes())
    assert (settings["pretrained"], settings["no_starters"], settings["corpus"]) == (True, False, "corpus:french")

    recipes = {"ngram": starters.FOR_THE_TOY["ngram"]}
    monkeypatch.setitem(starters.RECIPES, starters.TOY_CORPUS, recipes)
    stock.stock_shelf([], None, None, DemoOptions())
    hf_lm_course.make_space(out=tmp_path / "toy", corpus=starters.TOY_CORPUS)

    monkeypatch.setenv("HF_LM_COURSE_CACHE", str(tmp_path / "toy" / "cache"))
    recipes["ngram"] = lambda *_, **__: pytest.fail("The Space trained it again.")
    assert list(stock.stock_shelf([], starters.TOY_CORPUS, None, DemoOptions()).offers) == ["ngram"]
    with pytest.raises(UserError, match="A Space downloads its corpus"):
        hf_lm_course.make_space(out=tmp_path / "other", corpus=str(write(tmp_path, "private.txt", PROSE)))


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


def test_a_model_of_english_warns_of_french(shelf):
    offer = Offer(shelf.offers["seq2seq"].loaded, ("", ""), Standing.REAL, reads_french=False)
    assert not offer.verdict("Où puis-je manger ce soir ?").is_familiar
    assert offer.verdict("Where can I eat tonight?").is_familiar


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
    said = " ".join(notices(drawn(shelf, apply.chatting, "\n".join(["Le roi"] * 6), "causal")))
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
    assert "Layer 1 of" in drawn(shelf, inside.attention, "Le renard", "own", 1, 1)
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

    panel = Panel(show, shelf, example=["example"], described={})
    shelf.visitor("trainer").offers = {"★ rnn": shelf.offers["rnn"]}
    for session, text in [("a", "example"), ("b", "example"), ("a", "hers"), ("b", "hers"), ("trainer", "example")]:
        panel.respond_once(SimpleNamespace(session_hash=session), ENGLISH, text)
    shelf.dismiss("trainer")
    assert calls == ["example", "hers", "hers", "example"]


def test_every_label_of_the_page_has_french(shelf, monkeypatch):
    pages = []
    build_tabs = app.build_tabs
    monkeypatch.setattr(app, "build_tabs", lambda page: (pages.append(page), build_tabs(page)))
    app.build_app(shelf)
    [page] = pages

    in_english_only = []
    for block in page.blocks.blocks.values():
        worded = ["label", "placeholder", "info"]
        if isinstance(block, gr.Button | gr.Markdown) and block.visible:
            worded.append("value")
        if isinstance(block, gr.Radio) and block is not page.language:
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
    inside.attention: ["masked", 1, 1],
    follow.following: ["causal", ["1-1"]],
    generate.next_token: ["causal", 1, 0, 1],
    generate.writing: ["ngram", 1, 0, 1, 2],
    generate.beams: ["causal", 2, 2],
    apply.correction: ["causal"],
    apply.rescoring: ["rnn"],
    apply.tagging: ["no such model"],
    apply.translation: ["seq2seq"],
    apply.replies: ["Le roi", "causal"],
    apply.chatting: ["no such model"],
    apply.bias: ["Le roi", "ngram"],
}
AWKWARD_TEXTS = ["", "Le  rio ", "[MASK] 🙂 + + xylophone", "Le roi aime la reine. " * 9, "a" * 501]


@pytest.mark.parametrize("show", TEXT_PANELS, ids=lambda show: show.__name__)
def test_every_notice_of_a_panel_has_french(shelf, show):
    count = 0
    for text in AWKWARD_TEXTS:
        english = notices(drawn(shelf, show, text, *TEXT_PANELS[show]))
        french = notices(drawn(shelf, show, text, *TEXT_PANELS[show], language=FRENCH))
        assert len(french) == len(english)
        assert set(french) & set(english) == set()
        count += len(french)
    assert count > 0


def read(name, content, **choices):
    upload = Upload(name, content)
    return read_upload(upload, Choices(**{"unit": upload.usual_unit} | choices))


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
        visit = Visit(shelf, "racer", ENGLISH)
        *_, last = frames(visit, train.training(visit, "", "ngram, rnn, causal", 1, None))
        return last

    real_run = race.Race.run
    monkeypatch.setattr(train, "SECONDS_BETWEEN_FRAMES", 0.01)
    yield run
    shelf.dismiss("racer")


def test_only_a_finished_race_replaces_a_visitors_models(shelf, run_race):
    assert "Done: 1 model" in run_race(0)
    visitor = shelf.visitor("racer")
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


def test_the_page_and_the_racer_know_the_same_races():
    assert list(train.CONTENDERS) == list(racer.RACES)


@pytest.mark.release
def test_the_pretrained_models_translate_chat_and_fill_masks():
    shelf = shelf_of(pretrained=True)
    translator = shelf.best(None, needs.TRANSLATOR)
    chatter = shelf.best(None, needs.CHATTER)
    assert "La maison est" in drawn(shelf, apply.translation, "The house is small.", translator)
    assert "looks like French" in notices(drawn(shelf, apply.translation, "La maison est petite.", translator))[0]
    assert "Paris" in drawn(shelf, apply.chatting, "What is the capital of France?", chatter)
    masked = shelf.best(None, needs.MASKED)
    assert "France" in drawn(shelf, probabilities.mask, "Paris est la capitale de la [MASK].", masked)

    fitting = "Il y a un restaurant japonais au bout de la rue."
    other = "La capitale de la France est Paris."
    ranking = drawn(shelf, apply.replies, "Où puis-je manger ce soir ?", f"{other}\n{fitting}", chatter)
    assert ranking.index(fitting) < ranking.index(other)
