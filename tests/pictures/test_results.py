"""Every result draws itself, in both languages, and stays a plain dataclass, list or dictionary."""

import copy
import json
import math
import os
import pickle
import re
import shutil
from dataclasses import asdict

import pytest
import transformers
from pandas import DataFrame
from playwright.sync_api import sync_playwright
from transformers.utils.logging import set_tqdm_hook

import hf_lm_course as lm
from hf_lm_course.common import terminal
from hf_lm_course.common.results import Result, ResultDict, ResultList
from hf_lm_course.drawing import draw
from hf_lm_course.drawing.charts import as_html
from hf_lm_course.drawing.curves import curves
from hf_lm_course.drawing.experiments import loss_chart
from hf_lm_course.drawing.heat import heat_map
from hf_lm_course.drawing.word_map import word_map
from hf_lm_course.language import Message, speaking
from hf_lm_course.pictures.registry import view
from tests.support.helpers import SENTENCES, SMALL, tokenizer_for, words_of, write, written_model

SCRIPT = "<img src=x>${a}{{b}}"


def talk(model):
    conversation = lm.chat(model, system=SCRIPT, max_new_tokens=2)
    conversation.reply("Le roi")
    return conversation


@pytest.fixture(scope="module")
def results(trained, corpus, tmp_path_factory):
    """One of each kind, with a user's markup wherever a text goes in."""
    folder = tmp_path_factory.mktemp("results")
    causal, ngram, masked, translator = (lm.load(trained(name)) for name in ("causal", "ngram", "masked", "seq2seq"))
    vectors = lm.word_vectors(trained("word2vec"))
    scores = lm.score([causal, masked], [SCRIPT, "Le roi mange."])
    ranking = lm.compare(corpus, out=folder / "race", models="ngram,rnn", preset="tiny", steps=3)
    lists = write(folder, "lists.jsonl", json.dumps({"id": SCRIPT, "hypothesis": SCRIPT, "score": 0}))

    def labeller(kind):
        auto_class = getattr(transformers, f"AutoModelFor{kind}Classification")
        return auto_class.from_pretrained(trained("masked"), id2label={0: SCRIPT, 1: "b"}), masked.tokenizer

    return [
        lm.tokenize(causal.tokenizer, SCRIPT),
        lm.replay_merges([SCRIPT], merges=3),
        scores,
        scores[0],
        lm.evaluate(ngram, SENTENCES[:3]),
        lm.backoff_paths(ngram, SCRIPT),
        lm.train(corpus, out=folder / "run", preset="tiny", steps=3, set=SMALL["causal"]),
        ranking,
        ranking[0],
        lm.generate(ngram, SCRIPT, max_new_tokens=2),
        lm.generate(ngram, SCRIPT, max_new_tokens=2, samples=2),
        lm.overlap([SCRIPT], [SCRIPT, "Le roi"]),
        talk(ngram),
        lm.next_tokens(causal, SCRIPT, top_p=0.5),
        lm.beam_tree(ngram, SCRIPT),
        lm.exhaustive_search(ngram, SCRIPT, max_new_tokens=1),
        lm.attention(causal, SCRIPT),
        lm.attention(translator, "Le roi", target=SCRIPT),
        lm.trace(causal, SCRIPT, heads_off=[(1, 1)]),
        lm.familiarity(causal, SCRIPT),
        lm.position_table(causal),
        lm.rope_angles(3),
        lm.pooled_cells(True, (2, 5, 8), (0, 2, 1)),
        lm.influence(causal, SCRIPT),
        lm.fill_mask(masked, f"{SCRIPT} [MASK]"),
        lm.sample_masked(masked, SCRIPT, length=2),
        lm.probe_bias(ngram, SCRIPT, "La", [SCRIPT, "poule"]),
        lm.size("gpt-2"),
        lm.lecture_sizes(),
        lm.check(ngram),
        lm.correct(ngram, f"Le renard habite dans la foret. {SCRIPT}", words=lm.WordList(SENTENCES)),
        lm.predict(labeller("Token"), SCRIPT),
        lm.predict(labeller("Sequence"), SCRIPT),
        lm.evaluate(labeller("Sequence"), {"text": ["Le roi.", "La reine."], "label": [SCRIPT, "b"]}),
        lm.evaluate(causal, {"prompt": ["Le roi"], "answer": [SCRIPT]}, samples=2),
        lm.search("img", [SCRIPT, "Le roi."]),
        lm.rescore(ngram, lists, weight=1),
        lm.pairs(ngram, [("Le roi mange.", "Le roi mangent.")]),
        lm.translate(translator, ["Le roi mange."], reference=[SCRIPT]),
        lm.mix([ngram, causal], valid=SENTENCES[:9], out=folder / "mixed"),
        lm.corpora(),
        vectors,
        vectors.nearest("roi"),
        vectors.project(),
        lm.analogies(vectors, write(folder, "analogies.txt", f": {SCRIPT}\nroi reine homme femme\n")),
        lm.word_ratings(vectors, write(folder, "ratings.csv", "roi,reine,9\nroi,poule,1\nvache,poule,5\n")),
    ]


def subclasses(cls):
    return {found for child in cls.__subclasses__() for found in (child, *subclasses(child))}


def test_every_kind_of_result_has_a_picture_and_is_tried_here(results):
    assert {type(result) for result in results} == set(view.registry) - {object}
    for kind in subclasses(Result) - {ResultList, ResultDict}:
        assert view.dispatch(kind) is not view.dispatch(object), kind


def test_each_result_draws_itself_in_both_languages_and_text_stays_text(results):
    for result in results:
        english = result._repr_html_()
        with speaking("fr"):
            french = result._repr_html_()
        assert not any(mark in english + french for mark in ("<img", "${", "{{", "\n")), type(result)
        assert words_of(english) != words_of(french) or type(result).__name__ in ("Translation", "Predictions")
        assert not re.search(r"\d\.\d+(%| bits| nats)", words_of(french)), type(result)


def test_each_result_has_a_table_and_a_short_repr(results):
    for result in results:
        table = result.to_pandas()
        assert isinstance(table, DataFrame)
        assert len(table) > 0, type(result)
        assert len(repr(result)) < 1000, type(result)


def test_a_runs_curve_holds_its_logged_losses_and_may_start_late(results):
    [run] = [result for result in results if type(result).__name__ == "TrainResult"]
    assert run.to_pandas().loss.iloc[-1] == run.train_loss
    assert "history" not in asdict(run)
    training, validation = loss_chart(run.history).axes[0].lines
    assert list(training.get_ydata()) == [entry["loss"] for entry in run.history]
    assert validation.get_xdata()[-1] == 3
    late = as_html(loss_chart(run.history[-1:]), "Training")
    assert late in run.picture(from_step=3)
    assert late not in run.picture()


def test_the_tables_hold_the_figures(trained):
    found = lm.attention(trained("causal"), "Le roi")
    row = found.to_pandas().query("layer == 2 and head == 1 and token == ' roi' and looked_at == 'Le'")
    assert row.weight.tolist() == [found.weights[1][0][2][1]]
    scores = lm.score(trained("ngram"), ["Le roi", "La"])
    table = scores.to_pandas()
    assert list(zip(table.text_number, table.word, strict=True)) == [(1, "Le"), (1, "roi"), (2, "La")]
    assert table.surprisal[1] == scores[0].words[1].surprisal


def test_lists_and_dictionaries_are_ordinary_ones(trained):
    vectors = lm.word_vectors(trained("word2vec"))
    nearest = vectors.nearest("roi", 40)
    plain = [(word, cosine) for word, cosine in nearest]
    assert nearest == plain
    assert str(nearest) == str(plain)
    assert repr(nearest).endswith("more]")
    assert json.dumps(nearest) == json.dumps(plain)
    assert nearest[:2] + nearest[2:] == plain
    for twin in (nearest[:3], copy.deepcopy(nearest), pickle.loads(pickle.dumps(nearest))):
        assert "Nearest to roi" in words_of(twin.picture())
    assert "Nothing to show" in nearest[:0].picture()
    points = vectors.project(["roi", "reine"])
    assert json.loads(json.dumps(points)) == {word: list(point) for word, point in points.items()}
    assert set(asdict(lm.generate(trained("ngram")))) == {"text", "completion", "new_tokens", "seconds", "finished"}
    with pytest.raises(lm.UserError, match="no choice 'layers'. It has: layer, head"):
        lm.attention(trained("causal"), "Le").picture(layers=1)


@pytest.fixture
def by_hand(tmp_path):
    unigrams = {"<s>": (0, 0.5), "a": (0.5, 0.4), "b": (0.25, 0), "</s>": 0.25}
    return written_model(tmp_path, unigrams, {"<s> a": 0.75, "a b": 0.7})


def test_surprisal_is_in_bits_and_the_log_probability_in_nats(by_hand):
    scores = lm.score(by_hand, "b")  # P(b) = 0.5 x 0.25, and P(end) = 0.25, if b has a back-off weight of 1
    bits = -scores[0].log_prob / math.log(2)
    assert f"b 3.0 ■ {bits - 3:.1f} In all, {bits:.1f} bits (log P = {scores[0].log_prob:.1f} nats)" in words_of(
        scores.picture()
    )


def test_a_back_off_shows_its_weight(by_hand):
    paths = lm.backoff_paths(by_hand, "a", "a")
    assert "P(a) = 0.4 × 0.5 = 20%" in words_of(paths.picture())
    with speaking("fr"):
        assert "poids de repli 0,4" in words_of(paths.picture())


def test_top_p_shows_what_it_keeps_and_the_rest_of_the_vocabulary(tmp_path):
    model = written_model(tmp_path, {"<s>": 0, "a": 0.6, "b": 0.3, "</s>": 0.1})
    shown = words_of(lm.next_tokens(model, count=2, top_p=0.8).picture())
    assert re.search(r"2 of the \d+ tokens can be drawn", shown)
    assert re.search(r"␣a 60.0% 66.7% ␣b 30.0% 33.3% \d+ others 10.0% 0.0%", shown)


def test_a_long_result_is_drawn_in_part_and_says_so():
    picture = lm.tokenize(tokenizer_for(["a"], "char"), "a" * 20_000).picture()
    assert "The first 500 of 20,000 are shown" in picture
    assert len(picture) < 100_000


def test_every_drawing_keeps_text_as_text():
    drawings = [
        draw.chips([(SCRIPT, SCRIPT)]),
        draw.table([SCRIPT], [[SCRIPT]]),
        draw.facts({SCRIPT: SCRIPT}),
        draw.bars([(SCRIPT, 1.0)], columns=[SCRIPT, SCRIPT]),
        draw.folded(SCRIPT, ""),
        heat_map([[1.0]], SCRIPT, [SCRIPT], row_title=SCRIPT, column_title=SCRIPT),
        as_html(word_map({SCRIPT: (0, 0)}, (0.5, 0.5)), SCRIPT),
        as_html(curves({SCRIPT: [(1, 1), (2, math.nan)]}, SCRIPT, SCRIPT), SCRIPT),
    ]
    assert not any(mark in drawing for drawing in drawings for mark in ("<img", "${", "{{", "nan"))


def test_the_norms_pictures_come_from_the_norms():
    def sizes(causal):
        table = lm.pooled_cells(causal, (2, 5, 8), (0, 2, 1)).to_pandas()
        return table.groupby("norm").pooled.sum().to_dict()

    assert sizes(causal=False) == {"layer": 8, "rms": 8, "batch": 10, "instance": 5, "group": 20}
    assert sizes(causal=True) == {"layer": 8, "rms": 8, "batch": 6, "instance": 3, "group": 4}


FAULTS = """() => {
    const faults = [];
    for (const picture of document.querySelectorAll(".lm")) {
        const name = picture.parentElement.id;
        const scrolls = [...picture.querySelectorAll(".scrolls")].filter(part => part.checkVisibility());
        if (picture.scrollWidth > picture.clientWidth + 1) faults.push(`${name} falls off`);
        if (scrolls.some(part => part.scrollWidth > part.clientWidth + 1)) faults.push(`${name} scrolls`);
        for (const label of picture.querySelectorAll("text, small, td, p")) {
            const style = getComputedStyle(label);
            const zoom = label.getScreenCTM ? Math.hypot(label.getScreenCTM().a, label.getScreenCTM().b) : 1;
            const pixels = parseFloat(style.fontSize) * zoom;
            if (label.checkVisibility() && pixels < 11.9) faults.push(`${name} is too small`);
            const colour = label.getScreenCTM ? style.fill : style.color;
            if (colour != "rgb(238, 238, 238)") faults.push(`${name} is dark`);
        }
    }
    return [...new Set(faults)];
}"""


@pytest.mark.slow
def test_every_picture_reads_on_a_phone_in_the_dark(results):
    chromium = shutil.which("chromium") or os.environ.get("CHROMIUM")
    if not chromium:
        pytest.skip("there is no chromium on the PATH")
    with speaking("fr"):
        body = "".join(f'<div id="{type(result).__name__}">{result.picture()}</div>' for result in results)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 390, "height": 800})
        page.set_content(f'<!doctype html><body style="background:#111;color:#eee;margin:20px">{body}')
        assert page.locator(".lm").count() == len(results)
        assert page.locator("img").count() == 0
        assert page.evaluate(FAULTS) == ["Attention scrolls", "WordMap scrolls"]  # 20 tokens, and 100 words


def test_a_notebook_gets_a_progress_bar_that_needs_no_widgets(monkeypatch):
    shell = pytest.importorskip("IPython.display")
    shown = []
    for method in ("display", "update"):
        monkeypatch.setattr(
            shell.DisplayHandle, method, lambda _, data, raw, method=method: shown.append((method, data))
        )
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setattr(terminal, "REDRAW_SECONDS", 0)
    with speaking("fr"), terminal.progress_bar(Message("Training")) as update:
        update(0.25, Message("loss {loss:.3f}", loss=1.5))
        update(0.5, "")
    assert [method for method, _ in shown] == ["display", "update", "update"]
    assert words_of(shown[0][1]["text/html"]) == "Entraînement 25 % perte 1,500"
    assert 'value="0.500"' in shown[1][1]["text/html"]
    assert shown[2][1] == {"text/html": ""}


def test_loading_draws_no_bar_and_leaves_those_of_transformers_as_they_were(trained, capsys):
    folder = trained("ngram")
    capsys.readouterr()
    lm.load(folder)
    assert capsys.readouterr().err == ""
    assert set_tqdm_hook(None) is None
