"""Using and measuring a fine-tuned classifier or tagger."""

import csv
import json
import tracemalloc

import pandas
import pytest
import transformers

import hf_lm_course
from hf_lm_course import UserError, evaluate, predict
from hf_lm_course.corpus.conllu import Tagged, as_conllu, read_conllu
from hf_lm_course.evaluation.labelling import compare_labels
from hf_lm_course.tokenization.reading_words import words_of
from tests.support.helpers import SENTENCES, write


def kind_of(text):
    return "pluriel" if text.startswith("Les") else "singulier"


def tagged(text):
    words = words_of(text)
    tags = {"du": "ADP+DET", ".": "PUNCT"} | dict.fromkeys(["le", "la", "les", "l'", "un", "une"], "DET")
    spaced = [text[end : end + 1] in " " for _, end in words.spans]
    return [Tagged(form, tags.get(form.lower(), "X"), space) for form, space in zip(words.forms(), spaced, strict=True)]


@pytest.fixture(scope="module")
def tuned(trained, tmp_path_factory):
    """The result of each task, and the file that it was measured on."""
    folder = tmp_path_factory.mktemp("tuned")
    found = {}
    for task, name, header, line in [
        ("classify", "csv", "text;label\n", lambda text: f"{text};{kind_of(text)}\n"),
        ("tag", "conllu", "", lambda text: as_conllu(tagged(text))),
    ]:
        data = write(folder, f"train.{name}", header + "".join(map(line, SENTENCES[:300])))
        test = write(folder, f"test.{name}", header + "".join(map(line, SENTENCES[300:360])))
        found[task] = (
            hf_lm_course.finetune(trained("masked"), data, task=task, test=test, steps=40, out=folder / task),
            test,
        )
    return found


@pytest.mark.parametrize(
    "words",
    [
        "Aujourd'hui|,|l'|élève|a|-t-il|payé|3,50|€|?",
        "Donne|-le|-moi|,|dit|-elle|à|M.|Dupont|...",
        "jusqu’|à|10 000|porte-clés|,|c'est-à-dire|quelqu'un|peut-être",
        "www.lemonde.fr/a-b|,|a.b@c.fr|(|12:30|)|celui-ci|vis-à-vis|Aix-en-Provence",
    ],
)
def test_words_are_cut_as_a_french_reader_cuts_them(words):
    text = words.replace("|", " ").replace(" -", "-").replace("' ", "'").replace("’ ", "’").replace(" ,", ",")
    assert words_of(text).forms() == words.split("|")


@pytest.mark.parametrize("task", ["classify", "tag"])
def test_eval_gives_the_accuracy_that_finetune_reported(tuned, cli, task):
    result, test = tuned[task]
    measured = json.loads(cli("eval", result.path, test, "--json"))
    assert measured["accuracy"] == result.metrics["accuracy"] > 0.8
    assert "precision" in cli("eval", result.path, test)
    assert "<svg" in evaluate(result.path, test).picture()


def test_the_figures_of_each_label():
    found = compare_labels(guesses=list("aabb"), truths=list("aaab"))
    assert (found.accuracy, found.confusion) == (0.75, {"a": {"a": 2, "b": 1}, "b": {"a": 0, "b": 1}})
    assert vars(found.labels["a"]) == pytest.approx({"precision": 1, "recall": 2 / 3, "f1": 0.8, "support": 3})
    assert found.macro_f1 == pytest.approx((0.8 + 2 / 3) / 2)


def test_labels_may_be_in_another_case_or_numbers_but_not_others(tuned, caplog):
    result, test = tuned["classify"]
    table = pandas.read_csv(test, sep=";")
    for labels in (table.label.str.upper(), table.label.map({"pluriel": 0, "singulier": 1})):
        assert evaluate(result.path, table.assign(label=labels)).accuracy == result.metrics["accuracy"]
    evaluate(result.path, table.replace("pluriel", "pluriel."))
    assert "count as wrong: 'pluriel.'" in caplog.text
    with pytest.raises(UserError, match="knows none of these labels"):
        evaluate(result.path, table.assign(label="autre"))


def test_a_classifier_adds_to_her_own_columns(tuned, cli, tmp_path):
    model = tuned["classify"][0].path
    file = write(tmp_path, "a.csv", "id;Texte;label\n007;Les vaches mangent.;x\n008;;y\n009;=1+1;z\n")
    cli("predict", model, "--file", file, "--out", tmp_path / "b.csv")
    rows = list(csv.reader((tmp_path / "b.csv").read_text(encoding="utf-8").splitlines(), delimiter=";"))
    assert rows[0] == ["id", "Texte", "label", "lm_label", "probability"]
    assert rows[1][:4] == ["007", "Les vaches mangent.", "x", "pluriel"]
    assert rows[2] == ["008", "", "y", "", ""]
    assert rows[3][1] == "'=1+1"
    with pytest.raises(SystemExit, match="is the input"):
        cli("predict", model, "--file", file, "--out", file, "--overwrite")

    frame = predict(model, pandas.DataFrame({"text": SENTENCES[:3], "n": [1, 2, 3]}, index=list("abc")))
    pipe = transformers.pipeline("text-classification", model, device="cpu")
    assert list(frame.index) == list("abc")
    assert list(frame.probability) == pytest.approx([each["score"] for each in pipe(SENTENCES[:3])], abs=1e-4)


def test_a_long_text_is_tagged_to_its_end(tuned, cli):
    text = "  " + " ".join(SENTENCES[:40]) + "\n" + "le renard ’ € " * 100
    [found] = json.loads(cli("predict", tuned["tag"][0].path, text, "--json"))
    assert all(text[word["start"] : word["end"]] == word["text"] for word in found["words"])
    assert "".join(word["text"] for word in found["words"]) == "".join(text.split())


def test_tags_are_written_as_conllu_that_reads_back(tuned, cli, tmp_path):
    result, test = tuned["tag"]
    cli("predict", result.path, "--file", test, "--out", tmp_path / "a.conllu")
    assert evaluate(result.path, tmp_path / "a.conllu").accuracy == 1
    forms = [[[token.form for token in each] for each in read_conllu(file)] for file in (test, tmp_path / "a.conllu")]
    assert forms[0] == forms[1]
    assert "hf_lm_course.predict(" in (test.parent / "tag" / "README.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_a_classifier_labels_many_rows_in_flat_memory(tuned, cli, tmp_path):
    def peak(rows):
        file = write(tmp_path, f"{rows}.csv", "text,note\n" + f"Le roi dort.,{'x' * 2000}\n" * rows)
        tracemalloc.start()
        cli("predict", tuned["classify"][0].path, "--file", file, "--out", tmp_path / f"out{rows}.csv")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(5000) * 1.5 > peak(25_000)


def test_a_language_model_is_no_classifier(trained):
    with pytest.raises(UserError, match="neither a classifier nor a tagger"):
        predict(trained("causal"), "Le roi dort.")


def test_finetune_says_when_it_loses_to_the_baseline(trained, tmp_path, caplog):
    data = write(tmp_path, "a.csv", "text;label\n" + "".join(f"{text};a\n" for text in SENTENCES[:30]) + "Non.;b\n")
    test = write(tmp_path, "b.csv", "text;label\nLe roi dort.;a\n")
    hf_lm_course.finetune(trained("causal"), data, task="classify", test=test, steps=1, out=tmp_path / "out")
    assert "no better than its baseline" in caplog.text
