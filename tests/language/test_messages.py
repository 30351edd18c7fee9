"""English and French: errors, notes and numbers, for one reader or for many at once."""

import ast
import copy
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from string import Formatter
from threading import Barrier

import pytest

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.common.notes import collecting_notes, warn
from hf_lm_course.language import Message, joined, number, reader, say, speaking
from hf_lm_course.language.messages import french_catalogue
from tests.support.helpers import ROOT, matching


def test_an_error_is_french_with_its_hints_and_leaves_the_users_words_alone(monkeypatch):
    monkeypatch.setattr(reader, "_everyones", "en")
    hf_lm_course.set_language("fr")
    with pytest.raises(UserError) as error:
        hf_lm_course.train("nowhere", out="nowhere", stepz=3)
    assert str(error.value) == (
        "L'option 'stepz' n'existe pas. Vouliez-vous dire 'steps' ? Les réglages d'un modèle vont dans set={...}."
    )
    with pytest.raises(UserError, match="il faut 'en' ou 'fr'"):
        hf_lm_course.set_language("de")


def test_an_error_keeps_its_text_whoever_reads_it_later():
    error = UserError("There is no family {name!r}.{hint}", name="{x}", hint="")
    with speaking("fr"):
        for each in (error, copy.deepcopy(error), pickle.loads(pickle.dumps(error))):
            assert str(each) == "There is no family '{x}'."
            assert say(each.message) == "La famille '{x}' n'existe pas."


def test_numbers_follow_the_language():
    assert [number(-1234.5), number(0.471, ".1%")] == ["-1,234.5", "47.1%"]
    with speaking("fr"):
        assert [number(-1234.5), number(0.471, ".1%")] == ["-1\u202f234,5", "47,1\u202f%"]


@pytest.mark.parametrize(
    ("count", "english", "french"),
    [(0, "0 merges", "0 fusion"), (1, "1 merge", "1 fusion"), (2, "2 merges", "2 fusions")],
)
def test_each_language_has_its_own_plurals(count, english, french):
    message = Message("After {done} {done:merge|merges}", done=count)
    assert [message, message.translated("fr")] == [f"After {english}", f"Après {french}"]


def test_only_a_message_is_translated_within_another():
    assert joined([Message("hidden"), "", "hidden"], ", ").translated("fr") == "caché, hidden"


def test_readers_at_the_same_moment_each_get_their_own_notes_in_their_own_language():
    together = Barrier(2)

    def visit(language, name):
        with speaking(language), collecting_notes() as notes:
            together.wait()
            warn("That makes {count} tokens, and {model} reads {context} at most.", count=70, model=name, context=64)
            together.wait()
        return notes

    with ThreadPoolExecutor(2) as pool:
        english, french = pool.map(visit, ["en", "fr"], ["a", "1,200.5{0}"])
    assert english == ["That makes 70 tokens, and a reads 64 at most."]
    assert french == ["Cela fait 70 tokens, et 1,200.5{0} en lit 64 au plus."]


def name_of(node):
    return ast.unparse(node).rpartition(".")[2]


def calls_that_word_a_message():
    """Each with its place. Every subclass of UserError counts."""
    files = matching(ROOT / "hf_lm_course", "**/*.py")
    nodes = [(file, node) for file in files for node in ast.walk(ast.parse(file.read_bytes()))]
    speakers = {"Message", "say", "warn", "inform", "mistake", "slip", "edge_case", "UserError"}
    for _, node in nodes:
        if isinstance(node, ast.ClassDef) and "UserError" in map(name_of, node.bases):
            speakers.add(node.name)
    for file, node in nodes:
        if isinstance(node, ast.Call):
            place = f"{file.relative_to(ROOT)}:{node.lineno}"
            is_logged = ast.unparse(node.func) in ("log.info", "log.warning")
            assert file.name == "notes.py" or not is_logged, f"{place}: use warn or inform"
            if name_of(node.func) in speakers:
                yield place, node


def blanks_of(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name}


def test_every_message_has_its_french_and_both_fill_the_blanks_that_it_is_given():
    catalogue = french_catalogue()
    templates = {}
    for place, call in calls_that_word_a_message():
        first = call.args[0]
        assert not isinstance(first, ast.JoinedStr | ast.BinOp), f"{place}: give a template, and its arguments by name"
        if not isinstance(first, ast.Constant):  # a message that was made elsewhere
            continue
        english = first.value
        if call.keywords:
            given = {keyword.arg for keyword in call.keywords}
            assert blanks_of(english) == given == blanks_of(catalogue.get(english, english)), place
        else:
            assert not re.search(r"\{\w", english), f"{place}: nothing fills its blank"
        assert "(s)" not in english + catalogue.get(english, ""), f"{place}: write {{count:word|words}}"
        if re.search("[A-Za-z]", re.sub(r"\{[^|}]*\}", "", english)):
            templates[english] = place
    lacking = {english: place for english, place in templates.items() if english not in catalogue}
    assert lacking == {}, "Add their French in hf_lm_course/language/french/."
    assert catalogue.keys() - templates.keys() == set(), "No message uses these any more."
