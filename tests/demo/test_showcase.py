"""What a newcomer sees: `hf-lm demo` as it comes, with its real models."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

import hf_lm_course
from tests.support.browsing import answer, new_page, open_tab

# For each panel: its tabs, and what a right answer to its example holds.
EXAMPLES = {
    "welcome": (["Welcome"], r"Ce soir-là, la comtesse .{40}"),
    "tokens": (["Tokens", "Cut a text"], r"␣modèle\d+␣lit"),
    "merges": (["Tokens", "BPE"], r"Next merge: un"),
    "surprisal": (["Probabilities", "Surprisal"], r"enfants\d\.\djoue1\d\.\ddans\d\."),
    "sentences": (["Probabilities", "Two sentences"], r"prefers(?:[^?=]+?\dA)+$"),
    "counts": (["Probabilities", "N-grams"], r"factorP\(␣?près"),
    "mask": (["Probabilities", "Masks"], r"probability␣?ville"),
    "neighbours": (["Vectors", "Neighbours"], r"to 1reine"),
    "word_map": (["Vectors", "Map"], r"sœur"),
    "attention": (["Inside", "Attention"], r"Layer 1 of 4, head 1 of 3"),
    "positions": (["Inside", "Positions"], r"RoPE, position 3"),
    "norms": (["Inside", "Norms"], r"instance"),
    "following": (["Follow"], r"The next token␣yeux"),
    "costs": (["Size", "Costs"], r"124,439,808"),
    "scaling": (["Size", "Famous models"], r"175\sG"),
    "next_token": (["Generate", "One token"], r"probability␣porte"),
    "writing": (["Generate", "Sampling"], r"la jeune fille.+Marked"),
    "beams": (["Generate", "Beams"], r"dans le jardin"),
    "correction": (["Apply", "Correction"], r"Les vaches mangent de l'herbe dans la forêt"),
    "rescoring": (["Apply", "Speech"], r"1Il boit un verre de vin"),
    "tagging": (["Apply", "Tagging"], r"LesDEThommesNOUNcherchentVERBunDETlapinNOUNtranquilleADJetCCONJilsPRON"),
    "translation": (["Apply", "Translation"], r"Le roi mange une pomme rouge\."),
    "searching": (["Apply", "Retrieval"], r"Document \d+, score [\d.]+Attention au piège"),
    "replies": (["Apply", "Replies"], r"\(bits\)Elle est dans sa chambre"),
    "chatting": (["Apply", "Chat"], r"hf-lm demo --pretrained|is Paris"),
    "bias": (["Limits", "Bias"], r"devenue-"),
    "post_training": (["Limits", "Post-training"], r"␣il1\d\.\d%\d\.\d%␣elle\d\.\d%[12]\d\.\d%"),
    "copying": (["Limits", "Copying"], r"of 8 words\. 50%"),
    "training_text": (["Train"], r"The French prose of the course will be used"),
}
TEXT_OF = """panel => {
  const copy = panel.cloneNode(true);
  copy.querySelectorAll("style, .limits").forEach(each => each.remove());
  return copy.textContent.trim();
}"""
# The texts whose contrast, by WCAG's formula, is under 4.5 to 1. A canvas lays the see-through colours on one another.
FAINT_TEXTS = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function luminanceAfter(colour, opacity = 1) {
    Object.assign(canvas, { fillStyle: colour, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(byte => byte / 255)
      .map(value => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  }
  const hasText = element => [...element.childNodes].some(node => node.nodeType === 3 && node.data.trim());
  const isSeen = element => element.checkVisibility({ visibilityProperty: true }) && !element.closest("[aria-hidden]");
  return [...document.querySelectorAll("body *")].filter(hasText).filter(isSeen).filter(element => {
    const styles = [];
    for (let each = element; each; each = each.parentElement) styles.unshift(getComputedStyle(each));
    const ground = ["white", ...styles.map(style => style.backgroundColor)].map(each => luminanceAfter(each)).at(-1);
    const ink = luminanceAfter(styles.at(-1).color, styles.reduce((all, style) => all * style.opacity, 1));
    return Math.max(ink, ground) / Math.min(ink, ground) < 4.5;
  }).map(element => element.textContent.slice(0, 40));
}"""


@contextmanager
def running_demo(*flags, **variables):
    command = [sys.executable, "-u", "-m", "hf_lm_course", "demo", *flags]
    with subprocess.Popen(command, env=os.environ | variables, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield next(found[0] for line in server.stdout if (found := re.search(r"http://127\S+", line)))
        finally:
            server.terminate()


def wait_for_every_model(page):
    """The stamp of an answer counts those that are still on their way."""
    for _ in range(400):
        if re.match(r"\d+-0-", answer(page, "welcome").locator(".stamp").get_attribute("data-shelf")):
            return page.reload()
        page.wait_for_timeout(3000)
        page.locator("#ask-welcome").click()
    pytest.fail("The starters never came.")


def check_the_examples(page):
    """It returns the commands that the page shows, each with the text above it."""
    commands = {}
    wrong = {}
    for panel, (tabs, right) in EXAMPLES.items():
        open_tab(page, *tabs)
        shown = answer(page, panel)
        for _ in range(100):  # a text may still be streaming in
            if not re.search(right, shown.evaluate(TEXT_OF), re.DOTALL):
                page.wait_for_timeout(200)
        if not re.search(right, shown.evaluate(TEXT_OF), re.DOTALL) or shown.locator(".notice, .faint").count():
            wrong[panel] = shown.evaluate(TEXT_OF)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), panel
        expect(shown.locator(".stamp")).to_have_css("opacity", "1")
        page.mouse.move(0, 0)
        page.wait_for_timeout(300)
        assert page.evaluate(FAINT_TEXTS) == [], panel
        commands |= dict.fromkeys(shown.locator("code").all_inner_texts(), shown.evaluate(TEXT_OF))
    assert wrong == {}
    return commands


@pytest.mark.slow
def test_the_plain_demo_offline(chromium, tmp_path, cli, monkeypatch):
    """One test, as its starters take two minutes to train."""
    offline = {"HF_HUB_OFFLINE": "1", "HF_LM_COURSE_CACHE": str(tmp_path), "HF_LM_COURSE_CORPORA": str(tmp_path)}
    with running_demo(**offline) as url:
        page = new_page(chromium, url)
        open_tab(page, "Apply", "Tagging")
        expect(page.locator("#tagging")).to_contain_text("Being made ready in the background")
        expect(page.locator("#tagging")).to_contain_text("lapinNOUN", timeout=400_000)
        open_tab(page, "Welcome")
        wait_for_every_model(page)
        commands = check_the_examples(page)
        page.locator("h2:visible").evaluate("heading => { heading.style.opacity = 0.4 }")
        assert page.evaluate(FAINT_TEXTS) == ["A race on your own text"]
        check_the_examples(new_page(chromium, url, viewport={"width": 390, "height": 800}, color_scheme="dark"))

    launched = {}
    monkeypatch.setitem(vars(hf_lm_course), "launch_demo", lambda models, **options: launched.update(options))
    assert len(commands) == 2
    for command, shown in commands.items():
        program, *arguments = shlex.split(command)
        assert program == "hf-lm"
        assert shown.startswith(cli(*arguments).strip())
    assert launched["pretrained"]


@pytest.mark.release
def test_the_demo_with_its_downloads(chromium):
    with running_demo("--pretrained") as url:
        page = new_page(chromium, url)
        wait_for_every_model(page)
        check_the_examples(page)
        open_tab(page, "Apply", "Chat")
        page.get_by_label("Your message").fill("Bonjour, comment ça va ?")
        page.keyboard.press("Enter")
        expect(page.locator("#chatting .notice").first).to_contain_text("looks like French")
        expect(page.locator("#chatting .bubble")).to_have_count(4)
