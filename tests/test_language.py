"""English and French: errors, notes and numbers, for one reader or for many at once."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.common import language
from hf_lm_course.common.french import FRENCH_BLANK, catalogue, in_french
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


def test_the_french_uses_no_blank_that_the_english_lacks():
    for english, french in catalogue().items():
        assert all(int(place) < english.count("{}") for place, _ in FRENCH_BLANK.findall(french)), english
