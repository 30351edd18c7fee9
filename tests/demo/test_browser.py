"""The demo, in a real browser, on sentences that are not its examples."""

import os
import re
import shutil
import subprocess
import sys
import time
import zipfile

import psutil
import pytest
from gradio_client import Client, handle_file
from playwright.sync_api import expect, sync_playwright

import hf_lm_course
from hf_lm_course.demo import app as demo_app
from hf_lm_course.demo import limits, racer, starters
from hf_lm_course.demo.stock import stock_shelf
from hf_lm_course.options import DemoOptions
from tests.support.helpers import FAMILIES, SENTENCES, write

pytestmark = pytest.mark.slow
SCRIPT = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>${window.hacked=1}{{x}}"
PROSE = "\n".join(SENTENCES[:300])
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def served(trained, corpus, tmp_path_factory):
    """The address of a running demo, and its shelf."""
    folder = tmp_path_factory.mktemp("demo")
    tagged = write(folder, "a.conllu", starters.tagged_sample())
    hf_lm_course.finetune(trained("masked"), tagged, task="tag", out=folder / "tagger", steps=60)
    pairs = write(folder, "a.csv", "source,target\nThe fox eats the hen.,Le renard mange la poule.\n")
    hf_lm_course.finetune(trained("rnn"), pairs, task="complete", out=folder / "translator", steps=60)
    models = [*map(trained, FAMILIES), folder / "tagger", folder / "translator"]
    shelf = stock_shelf(models, None, corpus, DemoOptions(no_starters=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo_app, "stock_shelf", lambda *_: shelf)
        app = hf_lm_course.launch_demo(block=False)
    yield app.local_url, shelf
    app.close()
    shelf.close()


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium") or os.environ.get("CHROMIUM")
    if not program:
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def visit(chromium, served):
    """visit(tab) is a new visitor's page."""
    url, _ = served

    def open_page(tab=None, **options):
        page = chromium.new_context(**{"viewport": {"width": 1280, "height": 900}} | options).new_page()
        page.context.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.goto(url)
        expect(page.locator("#tokens")).to_contain_text("renard")
        if tab:
            open_tab(page, tab)
        return page

    yield open_page
    for context in chromium.contexts:
        context.close()


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()


def box(page, label):
    return page.get_by_label(label, exact=True).locator("visible=true").first


def test_every_tab_opens_on_a_worked_example(visit, served):
    assert served[0].startswith("http://127.0.0.1:")
    page = visit()
    shown = {
        "Tokens": {"tokens": "unknown", "merges": "Next merge: un"},
        "Probabilities": {"surprisal": "log P", "sentences": "masked (pseudo)", "counts": "poule", "mask": "%"},
        "Vectors": {"neighbours": "0.", "word_map": "reine"},
        "Inside": {"attention": "Layer 1 of 2", "positions": "RoPE, position 3, base 20", "norms": "instance"},
        "Follow": {"following": "logit lens"},
        "Generate": {"next_token": "poule", "writing": "Le renard mange", "beams": "--beams 2"},
        "Apply": {
            "correction": "forêt",
            "rescoring": "La vache",
            "tagging": "NOUN",
            "translation": "renard",
            "replies": "restaurant",
            "chatting": "--pretrained",
            "bias": "+",
        },
        "Train": {"training_text": "12,000 documents"},
        "Size": {"costs": "124,439,808", "scaling": "175\u00a0G"},
    }
    for tab, panels in shown.items():
        open_tab(page, tab)
        for panel, text in panels.items():
            expect(page.locator(f"#{panel}")).to_contain_text(text)


ENGLISH_PAGE = {
    "tabs": ["Probabilities", "Vectors", "Follow", "Generate"],
    "boxes": ["Text", "Word or sum", "Start of a sentence", "Heads switched off (layer-head)", "Prompt"],
}
FRENCH_PAGE = {
    "tabs": ["Probabilités", "Vecteurs", "Suivre", "Générer"],
    "boxes": ["Texte", "Mot ou somme", "Début de phrase", "Têtes éteintes (couche-tête)", "Amorce"],
}


@pytest.mark.parametrize(
    ("locale", "names", "point", "sentence", "start"),
    [
        ("en-GB", ENGLISH_PAGE, ".", "Des loups noirs cherchent une fille.", "Une princesse habite dans"),
        ("fr-FR", FRENCH_PAGE, ",", "La reine qui aime l'homme est contente.", "Des moutons lents"),
    ],
    ids=["en", "fr"],
)
def test_the_pages_figures_are_those_of_the_public_functions(visit, trained, locale, names, point, sentence, start):
    """No key is pressed, and no box loses the focus: a pause in typing is enough."""

    def shows(panel, figure):
        expect(page.locator(f"#{panel}")).to_contain_text(figure.replace(".", point))

    def type_in_next_tab(text):
        open_tab(page, next(tabs))
        box(page, next(boxes)).fill(text)

    tabs = iter(names["tabs"])
    boxes = iter(names["boxes"])
    model = trained("causal")
    page = visit(locale=locale)

    type_in_next_tab(sentence)
    [scores] = hf_lm_course.score(model, sentence)
    shows("surprisal", f"log P = {scores.log_prob:.1f} nats")
    for word in scores.words[:-1]:
        shows("surprisal", f"{word.text}{word.surprisal:z.1f}")

    type_in_next_tab("loup + poule")
    for word, cosine in hf_lm_course.word_vectors(trained("word2vec")).nearest("loup + poule", 3):
        shows("neighbours", f"{word}{cosine:.2f}")

    type_in_next_tab(start)
    best = hf_lm_course.trace(model, start).prediction[0]
    shows("following", f"{best.token.strip()}{best.logit:.2f}")
    box(page, next(boxes)).click()
    page.get_by_role("option", name="2-1").click()
    best = hf_lm_course.trace(model, start, heads_off=[(2, 1)]).prediction[0]
    shows("following", "✕")
    shows("following", f"{best.token.strip()}{best.logit:.2f}")

    type_in_next_tab(start)
    [best] = hf_lm_course.next_tokens(model, start, count=1)
    shows("next_token", f"{best.token.strip()}{100 * best.before:.1f}")
    shows("beams", start + hf_lm_course.beam_tree(model, start, beams=2, max_new_tokens=4).completion)


def test_half_typed_numbers_raise_no_error(visit):
    page = visit("Size")
    width = page.get_by_label("number input for Width")
    for typed in ("", "1", "10", "1024"):
        width.fill(typed)
        page.wait_for_timeout(200)
    expect(page.locator("#costs")).to_contain_text(f"embeddings{50_257 * 1024:,}")
    assert page.locator(".toast-body").count() == 0


def test_french_fits_a_phone(visit):
    page = visit(locale="fr-FR", viewport={"width": 390, "height": 800}, color_scheme="dark")
    expect(page.locator("#merges")).to_contain_text("Prochaine fusion")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.get_by_role("heading", name="Modèles de langage").bounding_box()["height"] < 60


def test_a_new_language_redraws_the_open_tab_alone_and_survives_a_reload(visit):
    page = visit("Inside")
    expect(page.locator("#attention")).to_contain_text("Layer 1 of")
    page.get_by_text("Français").click()
    expect(page.locator("#attention")).to_contain_text("Couche 1 sur")
    expect(page.get_by_text("sinusoïdal")).to_be_visible()
    expect(page.locator("#merges")).to_contain_text("Next merge")
    page.reload()
    expect(page.locator("#merges")).to_contain_text("Prochaine fusion")


def test_a_tab_links_to_its_chapter_in_the_visitors_language(visit):
    page = visit("Probabilités", locale="fr-FR")
    with page.expect_popup() as popup:
        page.get_by_role("link", name="3. Les n-grammes").click()
    expect(popup.value.locator("#chapter h1")).to_have_text("3. Les n-grammes")


def upload(page, file):
    page.locator("input[type=file]").first.set_input_files(file)


def test_markup_appears_as_text(visit, tmp_path):
    page = visit("Generate")
    box(page, "Prompt").fill(SCRIPT)
    expect(page.locator("#writing")).to_contain_text(SCRIPT)
    open_tab(page, "Probabilities")
    box(page, "Text").fill(SCRIPT)
    expect(page.locator("#surprisal")).to_contain_text("<script>window.hacked=1</script>")
    open_tab(page, "Train")
    upload(page, write(tmp_path, "<img src=x onerror=window.hacked=1>.txt", f"{SCRIPT}\n{PROSE}"))
    expect(page.locator("#training_text")).to_contain_text(SCRIPT)
    assert page.evaluate("window.hacked") is None


def test_the_text_that_will_be_used_is_always_shown(visit, tmp_path):
    page = visit("Train")
    preview = page.locator("#training_text")
    upload(page, write(tmp_path, "old.csv", f"texte\n{PROSE}".replace("e", "ещё").encode("cp1251", "ignore")))
    expect(preview).to_contain_text("“Encoding”")
    expect(page.get_by_label("a table's row")).to_be_checked()
    page.get_by_text("Cyrillic").click()
    expect(preview).to_contain_text("old.csv will be used: 300 documents")

    upload(page, write(tmp_path, "big.txt", "Le roi.\n" * 400_000))
    expect(preview).to_contain_text("big.txt has over 2 MB")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#race")).to_contain_text("big.txt has over 2 MB")
    page.get_by_role("button", name="Back to the sample").click()
    expect(preview).to_contain_text("sample will be used")


def test_visitors_queue_then_train_stop_download_and_use_models_that_nobody_else_sees(visit, served, tmp_path):
    _, shelf = served
    page = visit("Train")
    other = visit("Train")
    box(page, "Your text").fill(PROSE)
    page.get_by_text("pre-norm, post-norm").click()
    page.get_by_label("number input for Seconds for each").fill("40")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("#race")).to_contain_text("Getting ready")
    other.get_by_role("button", name="Start").click()
    expect(other.locator("#race")).to_contain_text("number 1 in the queue")
    expect(page.locator("#race")).to_contain_text("training loss")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#race")).to_contain_text("Stopped, with 1 new model")

    expect(other.locator("#race")).to_contain_text("Getting ready")
    [race] = shelf.track.unfinished()
    race.kill()
    expect(other.locator("#race")).to_contain_text("The race failed")

    with page.expect_download() as download:
        page.locator("a[download$='.zip']").click()
    zipfile.ZipFile(download.value.path()).extractall(tmp_path)
    [folder] = tmp_path.iterdir()
    best = hf_lm_course.trace(folder, "Le renard mange la").prediction[0]
    open_tab(page, "Follow")
    expect(page.locator("#following")).to_contain_text("has read only your training text")
    expect(page.locator("#following")).to_contain_text(f"{best.token.strip()}{best.logit:.2f}")

    for each in (page, other):
        open_tab(each, "Probabilities")
        expect(each.locator("#sentences")).to_contain_text("ngram")
    expect(page.locator("#sentences")).to_contain_text("★ causal")
    expect(other.locator("#sentences")).not_to_contain_text("★")

    (visitor,) = [visitor for visitor in shelf.visitors.values() if visitor.offers]
    page.context.close()
    for _ in range(300):
        if visitor.folder.exists() or visitor.downloads.exists():
            other.wait_for_timeout(100)
    assert not visitor.folder.exists()
    assert not visitor.downloads.exists()


def test_a_race_ends_with_its_server(tmp_path):
    write(tmp_path, racer.TEXT_FILE, '["Le roi."]')
    server = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    command = [sys.executable, "-m", racer.__name__, "elman, gru, lstm", "40", str(server.pid), "en"]
    with subprocess.Popen(command, cwd=tmp_path) as worker:
        while worker.poll() is None and psutil.Process(worker.pid).num_threads() < 2:  # until it watches the server
            time.sleep(0.05)
        server.kill()
        server.communicate()
    assert worker.returncode == racer.ORPHANED


def test_a_race_of_models_that_give_no_probabilities_shows_their_pseudo_perplexities(served, tmp_path):
    client = Client(served[0], verbose=False)
    shown, _ = client.predict("English", handle_file(write(tmp_path, "mine.txt", PROSE)), api_name="/upload")
    assert "mine.txt will be used: 300 documents" in shown
    shown, files = client.predict("English", "", "word2vec, masked", 1, "auto", "auto", "", api_name="/race")
    assert "Done: 2 models." in shown
    assert len(re.findall(r'data-column="pseudo-perplexity">\d', shown)) == 2
    assert sorted(os.path.basename(file) for file in files) == ["masked.zip", "word2vec.zip"]


def test_limits_hold_for_a_client_that_skips_the_page(served, trained):
    client = Client(served[0], verbose=False)
    assert "at most 500 characters" in client.predict(
        "English", "a" * (limits.TEXT_CHARACTERS + 1), "causal", api_name="/surprisal"
    )
    for arguments, name in [
        (["Le", str(trained("causal"))], "/surprisal"),
        (["Le", "causal", 500, 2], "/beams"),
        (["Le", "causal", 1, 0, 1, 10**6], "/writing"),
    ]:
        with pytest.raises(Exception, match="not in the list|greater than maximum"):
            client.predict("English", *arguments, api_name=name)
