"""The demo, in a real browser, on sentences that are not its examples."""

import re
import socket
import subprocess
import sys
import threading
import time
import zipfile
from contextlib import suppress

import psutil
import pytest
from gradio_client import Client
from playwright.sync_api import expect

import hf_lm_course
from hf_lm_course.corpus.samples import generated_french
from hf_lm_course.demo import app as demo_app
from hf_lm_course.demo import background, limits, racer
from hf_lm_course.demo.stock import stock_shelf
from hf_lm_course.options import DemoOptions
from tests.support.browsing import answer, box, new_page, open_tab
from tests.support.helpers import FAMILIES, SENTENCES, write

pytestmark = pytest.mark.slow
SCRIPT = "<script>window.hacked=1</script><img src=x onerror=window.hacked=1>${window.hacked=1}{{x}}"
PROSE = "\n".join(SENTENCES[:300])


@pytest.fixture(scope="module")
def served(trained, corpus):
    """The address of a running demo, and its shelf."""
    shelf = stock_shelf([*map(trained, FAMILIES), "model:french"], None, corpus, DemoOptions(no_starters=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo_app, "stock_shelf", lambda *_: shelf)
        app = hf_lm_course.launch_demo(block=False)
    assert app.local_url.startswith("http://127.0.0.1:")
    yield app.local_url, shelf
    app.close()
    shelf.close()


@pytest.fixture
def visit(chromium, served):
    """visit(*tabs) is a new visitor's page."""

    def open_page(*tabs, url=served[0], **options):
        page = new_page(chromium, url, **options)
        open_tab(page, *tabs)
        return page

    yield open_page
    for context in chromium.contexts:
        context.close()


def choose(page, label, option):
    box(page, label).click()
    page.get_by_role("option", name=option, exact=True).click()


@pytest.mark.parametrize(
    ("locale", "labels", "point"),
    [
        ("en-GB", ["Text", "Word or sum", "Start of a sentence", "Heads switched off (layer-head)", "Prompt"], "."),
        ("fr-FR", ["Texte", "Mot ou somme", "Début de phrase", "Têtes éteintes (couche-tête)", "Amorce"], ","),
    ],
    ids=["en", "fr"],
)
def test_the_pages_figures_are_those_of_the_public_functions(visit, trained, locale, labels, point):
    """No key is pressed, and no box loses the focus: a pause in typing is enough."""

    def shows(panel, figure):
        expect(page.locator(f"#{panel}")).to_contain_text(figure.replace(".", point))

    def type_in(tab, text):
        open_tab(page, tab)
        box(page, next(boxes)).fill(text)

    boxes = iter(labels)
    model = trained("causal")
    start = "Une princesse habite dans"
    page = visit(locale=locale)

    type_in("Probabilities", "Des loups noirs cherchent une fille.")
    [scores] = hf_lm_course.score(model, "Des loups noirs cherchent une fille.")
    shows("surprisal", f"log P = {scores.log_prob:.1f} nats")

    type_in("Vectors", "loup + poule")
    for word, cosine in hf_lm_course.word_vectors(trained("word2vec")).nearest("loup + poule", 3):
        shows("neighbours", f"{word}{cosine:.2f}")

    type_in("Follow", start)
    best = hf_lm_course.trace(model, start).prediction[0]
    shows("following", f"{best.token.strip()}{best.logit:.2f}")
    choose(page, next(boxes), "2-1")
    best = hf_lm_course.trace(model, start, heads_off=[(2, 1)]).prediction[0]
    shows("following", "✕")
    shows("following", f"{best.token.strip()}{best.logit:.2f}")

    type_in("Generate", start)
    [best] = hf_lm_course.next_tokens(model, start, count=1)
    shows("next_token", f"{best.token.strip()}{100 * best.before:.1f}")


def test_only_the_layers_that_a_model_has_are_offered(visit):
    page = visit("Inside")
    choose(page, "Model", "French Transformer")
    expect(page.locator("#attention")).to_contain_text("Layer 1 of 4")
    choose(page, "Layer", "4")
    expect(page.locator("#attention")).to_contain_text("Layer 4 of 4")
    choose(page, "Model", "causal")
    expect(page.locator("#attention")).to_contain_text("Layer 1 of 2")
    box(page, "Layer").click()
    expect(page.get_by_role("option")).to_have_count(2)


def test_an_old_answer_is_marked_until_the_new_one_comes(visit, monkeypatch):
    page = visit("Probabilities")
    expect(answer(page, "surprisal")).to_contain_text("jardin")
    may_answer = threading.Event()
    score = hf_lm_course.score
    monkeypatch.setitem(vars(hf_lm_course), "score", lambda *given: (may_answer.wait(60), score(*given))[1])
    box(page, "Text").fill("Le roi dort.")
    page.wait_for_timeout(2000)
    expect(page.locator("#surprisal")).to_have_attribute("aria-busy", "true")
    expect(page.locator("#surprisal .stamp")).to_have_css("opacity", "0.25")
    may_answer.set()
    expect(answer(page, "surprisal")).to_contain_text("dort")


def test_half_typed_numbers_raise_no_error(visit):
    page = visit("Size")
    width = page.get_by_label("number input for Width")
    for typed in ("", "1", "10", "1024"):
        width.fill(typed)
        page.wait_for_timeout(200)
    expect(page.locator("#costs")).to_contain_text(f"embeddings{50_257 * 1024:,}")
    assert page.locator(".toast-body").count() == 0


def test_her_language_tab_and_inputs_survive_a_reload(visit):
    page = visit("Inside", "Positions")
    page.get_by_label("number input for Position").fill("7")
    choose(page, "Model", "French Transformer")
    page.get_by_role("button", name="Français").click()
    for _ in range(2):
        expect(page.locator("#positions")).to_contain_text("RoPE, position 7, base 1")
        expect(page.locator("#positions")).to_contain_text("Transformer français")
        expect(page.get_by_text("sinusoïdal")).to_be_visible()
        page.reload()


def test_the_keyboard_reaches_every_tab_of_a_phone_and_opens_a_layer(visit):
    page = visit(locale="fr-FR", viewport={"width": 390, "height": 800})
    reached = set()
    for _ in range(20):
        page.keyboard.press("Tab")
        reached.add(page.evaluate("document.activeElement.dataset.tabId"))
    assert reached >= {str(module.TITLE) for module in demo_app.TABS}
    page.locator("[data-open=Follow]").press("Enter")
    answer(page, "following").locator("summary").nth(1).press("Enter")
    expect(page.locator("#following .numbers:visible")).to_contain_text("MLP")


def test_a_screen_links_to_its_chapter_in_the_visitors_language(visit):
    page = visit("Probabilities", "N-grams", locale="fr-FR")
    with page.expect_popup() as popup:
        page.get_by_role("link", name="3. Les n-grammes").click()
    expect(popup.value.locator("#chapter h1")).to_have_text("3. Les n-grammes")


def upload(page, file):
    expect(page.locator("#training_text .stamp")).to_be_visible()
    page.locator("input[type=file]").first.set_input_files(file)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_markup_appears_as_text(visit, tmp_path):
    page = visit("Generate", "Sampling")
    box(page, "Prompt").fill(SCRIPT)
    expect(page.locator("#writing")).to_contain_text(SCRIPT)
    open_tab(page, "Probabilities")
    box(page, "Text").fill(SCRIPT)
    expect(page.locator("#surprisal")).to_contain_text("<script>window.hacked=1</script>")
    open_tab(page, "Train")
    upload(page, write(tmp_path, "<img src=x onerror=window.hacked=1>.txt", f"{SCRIPT}\n{PROSE}"))
    expect(page.locator("#training_text")).to_contain_text(SCRIPT)
    assert page.evaluate("window.hacked") is None


def test_the_text_that_will_be_used_is_always_shown(visit, served, tmp_path):
    page = visit("Train")
    preview = page.locator("#training_text")
    upload(page, write(tmp_path, "old.csv", f"texte\n{PROSE}".replace("e", "ещё").encode("cp1251", "ignore")))
    expect(preview).to_contain_text("“Encoding”")
    page.get_by_text("How to read the file").click()
    page.get_by_text("Cyrillic").click()
    page.get_by_text("a table's row").click()
    expect(preview).to_contain_text("old.csv will be used: 300 documents")
    box(page, "Your text").fill("Le roi, la reine, et le prince.\nIl dort.\n" * 200)
    expect(preview).to_contain_text("The pasted text will be used")

    upload(page, write(tmp_path, "big.txt", "Le roi.\n" * 400_000))
    expect(preview).to_contain_text("big.txt has over 2 MB")
    press(page, "Start")
    expect(page.locator("#race")).to_contain_text("big.txt has over 2 MB")

    served[1].dismiss(page.evaluate("lm.sender().token"))  # as after an hour
    press(page, "Start")
    expect(page.locator("#race")).to_contain_text("No file of yours is here")
    assert served[1].track.unfinished() == []


class Cable:
    """A relay to the demo, on loopback. A browser's own offline mode would leave its open streams alone."""

    def __init__(self, url):
        self.demo = ("127.0.0.1", int(re.search(r":(\d+)", url)[1]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}/"
        self.ends = []
        self.is_plugged = True
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        while True:
            browser, _ = self.listener.accept()
            if not self.is_plugged:
                browser.close()
                continue
            server = socket.create_connection(self.demo)
            self.ends += [browser, server]
            for ends in [(browser, server), (server, browser)]:
                threading.Thread(target=self.carry, args=ends, daemon=True).start()

    def carry(self, source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def unplug_for(self, page, seconds):
        self.is_plugged = False
        while self.ends:
            with suppress(OSError):
                self.ends.pop().shutdown(socket.SHUT_RDWR)
        page.wait_for_timeout(1000 * seconds)
        self.is_plugged = True


def test_a_race_outlives_a_lost_connection_and_a_reload(visit, served, tmp_path):
    _, shelf = served
    cable = Cable(served[0])
    page = visit("Train", url=cable.url)
    upload(page, write(tmp_path, "mine.txt", "\n".join(generated_french())))  # too long to be learnt by heart in 40 s
    expect(page.locator("#training_text")).to_contain_text("mine.txt will be used")
    cable.unplug_for(page, 3)
    page.get_by_text("pre-norm, post-norm").click()
    page.get_by_label("number input for Seconds for each").fill("40")
    press(page, "Start")
    expect(page.locator("#race")).to_contain_text("Your race, on: mine.txt")

    other = visit("Train")
    press(other, "Start")
    expect(other.locator("#race")).to_contain_text("number 1 in the queue")
    cable.unplug_for(page, 3)
    expect(page.locator("#race")).to_contain_text("training loss")
    page.reload()
    expect(page.locator("#race")).to_contain_text("training loss")
    expect(page.get_by_label("pre-norm, post-norm")).to_be_checked()
    press(page, "Stop")
    expect(page.locator("#race")).to_contain_text(re.compile("Stopped, with [12] new model"))

    expect(other.locator("#race")).to_contain_text("Getting ready")
    [race] = shelf.track.unfinished()
    race.kill()
    expect(other.locator("#race")).to_contain_text("The race failed")

    cable.unplug_for(page, 3)
    with page.expect_download() as download:
        page.locator("#race a[download]").first.click()
    zipfile.ZipFile(download.value.path()).extractall(tmp_path / "unzipped")
    [folder] = (tmp_path / "unzipped").iterdir()
    best = hf_lm_course.trace(folder, "Elle avait les larmes aux").prediction[0]
    open_tab(page, "Follow")
    expect(page.locator("#following")).to_contain_text("has read only your training text")
    expect(page.locator("#following")).to_contain_text(f"{best.token.strip()}{best.logit:.2f}")

    for each in (page, other):
        open_tab(each, "Probabilities", "Two sentences")
        expect(each.locator("#sentences")).to_contain_text("ngram")
    expect(page.locator("#sentences")).to_contain_text("★ causal")
    expect(other.locator("#sentences")).not_to_contain_text("★")

    [visitor] = [visitor for visitor in shelf.visitors.values() if visitor.offers]
    open_tab(page, "Train")
    with page.expect_navigation():
        press(page, "Delete my work")
    assert not visitor.folder.exists()
    assert not visitor.downloads.exists()


def test_a_race_ends_with_its_server(tmp_path):
    write(tmp_path, racer.TEXT_FILE, '["Le roi."]')
    server = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    command = [sys.executable, "-m", racer.__name__, str(server.pid), "en", "elman, gru, lstm", "40"]
    with subprocess.Popen(command, cwd=tmp_path) as worker:
        while worker.poll() is None and psutil.Process(worker.pid).num_threads() < 2:  # until it watches the server
            time.sleep(0.05)
        server.kill()
        server.communicate()
    assert worker.returncode == background.ORPHANED


def test_a_race_of_models_that_give_no_probabilities_shows_their_pseudo_perplexities(visit):
    page = visit("Train")
    box(page, "Your text").fill(PROSE)
    page.get_by_text("Word2Vec, masked Transformer").click()
    page.get_by_label("number input for Seconds for each").fill("1")
    press(page, "Start")
    expect(page.locator("#race")).to_contain_text("Done: 2 models.", timeout=120_000)
    expect(page.locator("#race [data-column=pseudo-perplexity]")).to_have_text([re.compile(r"\d")] * 2)
    expect(page.locator("#race a")).to_have_text(["masked.zip", "word2vec.zip"])


def test_limits_hold_for_a_client_that_skips_the_page(served, trained):
    def ask(panel, *values):
        return client.predict({"language": "en"}, *values, api_name=f"/{panel}")

    client = Client(served[0], verbose=False)
    assert "at most 500 characters" in ask("surprisal", "a" * (limits.TEXT_CHARACTERS + 1), "causal")
    assert "Choose one from the list" in ask("surprisal", "Le", str(trained("causal")))
    assert f"--beams {limits.BEAMS} --max-new-tokens 2" in ask("beams", "Le", "model:french", 500, 2)
