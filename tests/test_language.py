"""English and French: errors, notes and numbers, for one reader or for many at once."""

import ast
import re
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from helpers import ROOT

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.common import language
from hf_lm_course.common.french import FRENCH_BLANK, catalogue, in_french, phrases
from hf_lm_course.common.language import number, speaking
from hf_lm_course.common.notes import collecting_notes, log


def test_an_error_is_french_with_its_hints_and_leaves_the_users_words_alone(monkeypatch):
    monkeypatch.setattr(language, "_everyones", "en")
    hf_lm_course.set_language("fr")
    with pytest.raises(UserError) as error:
        hf_lm_course.train("nowhere", out="nowhere", stepz=3)
    assert str(error.value) == (
        "L'option 'stepz' n'existe pas. Vouliez-vous dire 'steps' ? Les réglages d'un modèle vont dans set={...}."
    )
    with pytest.raises(UserError, match="language"):
        hf_lm_course.set_language("de")


def test_numbers_follow_the_language():
    assert [number(-1234.5), number(0.471, ".1%")] == ["-1,234.5", "47.1%"]
    with speaking("fr"):
        assert [number(-1234.5), number(0.471, ".1%")] == ["-1\u202f234,5", "47,1\u202f%"]


def test_a_message_with_no_french_is_known_to_have_none():
    assert in_french("There is nothing to score: a text is empty. Nobody has translated this.") is None


def test_readers_at_the_same_moment_each_get_their_own_notes_in_their_own_language():
    together = Barrier(2)

    def visit(language, name):
        with speaking(language), collecting_notes() as notes:
            together.wait()
            log.warning("That makes %s tokens, and %s reads %d at most.", "1,200", name, 64)
            together.wait()
        return notes

    with ThreadPoolExecutor(2) as pool:
        english, french = pool.map(visit, ["en", "fr"], ["a", "b,{0}.c"])
    assert english == ["That makes 1,200 tokens, and a reads 64 at most."]
    assert french == ["Cela fait 1\u202f200 tokens, et b,{0}.c en lit 64 au plus."]


def test_messages_in_a_row_are_each_translated():
    missing = "m has no vector for {!r}: its corpus lacks that word, or has it too seldom."
    french = "m n'a pas de vecteur pour {!r} : ce mot est absent de son corpus, ou y est trop rare."
    message = f"{missing.format('a')} Did you mean 'b' or 'c'? {missing.format('Oui. Non')}"
    assert in_french(message) == f"{french.format('a')} Vouliez-vous dire 'b' ou 'c' ? {french.format('Oui. Non')}"


def test_each_pattern_finds_its_own_french_and_places_only_the_blanks_that_it_has():
    for english, french in (catalogue() | phrases()).items():
        blanks = [f"<{place}>" for place in range(english.count("{}"))]
        message = "".join(words + blank for words, blank in zip(english.split("{}"), [*blanks, ""], strict=True))
        expected = FRENCH_BLANK.sub(lambda place, blanks=blanks: blanks[int(place[1])], french)
        with speaking("fr"):
            assert language.translated(message) == expected


SPEAKERS = {"UserError", "Diverged", "MissingColumn", "BrokenRule", "NotApplicable", "log.warning"}
FOLDERS = [
    "common",
    "corpus",
    "evaluation",
    "explain",
    "families",
    "formats",
    "inference",
    "tasks",
    "tokenization",
    "training",
]
# Most of their words come from elsewhere in the code, so the catalogue has them as they come out.
ASSEMBLED = {
    "{} pair(s) of {} {}.",
    "{}: {} Put quotes around a sentence that holds {}. {}",
    "{} pair(s) of {} {}. {}",
    "{}, line {}: {}.",
}


def pattern_of(call):
    """The wording of an error or a note, with {} for each field of an f-string, and for each %s of the log."""
    match call.args:
        case [ast.JoinedStr(values=parts), *_]:
            return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in parts)
        case [ast.Constant(value=str(wording))]:
            return wording
        case [ast.Constant(value=str(wording)), *_]:
            return re.sub(r"%[-+\d.]*[a-z]", "{}", wording).replace("%%", "%")
    return ""


def test_every_error_and_note_has_its_french():
    patterns = set()
    for folder in FOLDERS:
        for file in (ROOT / "hf_lm_course" / folder).rglob("*.py"):
            calls = [node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.Call)]
            patterns |= {pattern_of(call).strip() for call in calls if ast.unparse(call.func) in SPEAKERS}
    worded = {pattern for pattern in patterns if re.search("[a-z]", pattern)}
    assert len(worded) > 300
    assert sorted(worded - ASSEMBLED - set(catalogue())) == [], "Add their French in hf_lm_course/common/french/."
