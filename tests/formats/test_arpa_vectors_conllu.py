"""ARPA, vector and CoNLL-U files, where their rules are not Python's."""

import math
import struct

import pytest

from hf_lm_course import UserError, import_model, score, word_vectors
from hf_lm_course.corpus.conllu import read_conllu
from hf_lm_course.formats.arpa import read_arpa
from hf_lm_course.formats.vector_files import read_vectors
from tests.support.helpers import write

# `str.split` cuts at each of these, and none of the formats does.
PYTHONS_SPACES = ["\x1c", "\x1f", "\x85", "\xa0", "\u2028", "\u3000"]


def arpa(unigrams, bigrams):
    unigrams = ["-99\t<s>\t-0.25", "-1\t</s>", *unigrams]
    header = ["\\data\\", f"ngram 1={len(unigrams)}", f"ngram 2={len(bigrams)}"]
    return "\n".join([*header, "", "\\1-grams:", *unigrams, "", "\\2-grams:", *bigrams, "", "\\end\\", ""])


def word_holding(space):
    """Cut in two, this word would pass for `a` with a back-off weight."""
    word = f"a{space}2"
    return arpa(["-3\t<unk>", f"-0.5\t{word}"], [f"-0.125\t{word} </s>"]), word, -0.25 - 0.5 - 0.125


def both_unknowns(first, second):
    unigrams = [f"-2\t{first}\t-0.5", f"-3\t{second}\t-0.75", "-1\ta"]
    bigrams = [f"-0.5\ta {first}", f"-0.125\ta {second}"]
    return arpa(unigrams, bigrams), "z a z", (-0.25 - 3) + (-0.75 - 1) - 0.5 + (-0.75 - 1)


ARPA_CASES = {
    **{f"U+{ord(space):04X}": word_holding(space) for space in PYTHONS_SPACES},
    "<unk> then <UNK>": both_unknowns("<unk>", "<UNK>"),
    "<UNK> then <unk>": both_unknowns("<UNK>", "<unk>"),
    "form feed": (arpa(["-3\t<unk>", "-0.5\ta\f2"], ["-0.125\t<unk> </s>"]), "a", -0.25 - 3 - 0.125),
}


@pytest.mark.parametrize("case", ARPA_CASES)
def test_an_arpa_file_has_the_scores_worked_out_by_hand(tmp_path, case):
    content, text, log10 = ARPA_CASES[case]
    (result,) = score(read_arpa(write(tmp_path, "m.arpa", content)), [text])
    assert result.log_prob / math.log(10) == pytest.approx(log10)


@pytest.mark.parametrize("case", ARPA_CASES)
def test_those_are_kenlms_scores(tmp_path, case):
    kenlm = pytest.importorskip("kenlm")
    content, text, log10 = ARPA_CASES[case]
    assert kenlm.Model(str(write(tmp_path, "m.arpa", content))).score(text) == pytest.approx(log10)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (arpa(["-1\t<unk>", "-2\t<unk>"], []), "listed twice"),
        (arpa(["-1\ta"], []) * 2, "a second model"),
    ],
)
def test_an_ambiguous_arpa_file_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read_arpa(write(tmp_path, "m.arpa", content))


def test_an_arpa_file_with_no_end_of_sentence_gets_a_note(tmp_path, caplog):
    read_arpa(write(tmp_path, "m.arpa", arpa([], []).replace("</s>", "</S>")))
    assert "has no 1-gram </s>" in caplog.text


def binary_vectors(*words):
    entries = [word + b" " + struct.pack("<2f", index, 1) + b"\n" for index, word in enumerate(words)]
    return f"{len(words)} 2\n".encode() + b"".join(entries)


@pytest.mark.parametrize("cut", ["café".encode()[:-1], "caf€".encode()[:-1], "caf🙂".encode()[:-3]])
def test_a_word_cut_inside_a_character_leaves_the_others_whole(tmp_path, caplog, cut):
    path = write(tmp_path, "v.bin", binary_vectors(cut, b"caf", "été".encode()))
    vectors = word_vectors(import_model(path, out=tmp_path / "m").path)
    assert vectors.matrix[[vectors.row("caf"), vectors.row("été")]].tolist() == [[1, 1], [2, 1]]
    assert "cut inside a character" in caplog.text


def test_binary_vectors_in_another_encoding_are_not_taken_for_cut_words(tmp_path):
    path = write(tmp_path, "v.bin", binary_vectors("été".encode("latin-1")))
    with pytest.raises(UserError, match="vector 1.*--encoding"):
        read_vectors(path, binary=True)
    assert word_vectors(read_vectors(path, "latin-1", binary=True)).words == ["été"]


@pytest.mark.parametrize("space", PYTHONS_SPACES)
def test_a_vectors_word_may_hold_pythons_white_space(tmp_path, space):
    words = [f"a{space}b", f"a{space}", "a", space]
    text = write(tmp_path, "v.txt", "".join(f"{word} {index} 1\n" for index, word in enumerate(words)))
    binary = write(tmp_path, "v.bin", binary_vectors(*map(str.encode, words)))
    for loaded in (read_vectors(text), read_vectors(binary, binary=True)):
        ids = loaded.tokenizer(" ".join(words), add_special_tokens=False).input_ids
        assert loaded.model.get_input_embeddings().weight[ids, 0].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("v.vec", "2 2\na 1 0\nb 1 0 1\n", "line 3.*4 fields"), ("v.bin", "1 2\na 0.1 0.2\n", "as text")],
)
def test_vectors_that_would_be_misread_are_refused(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        import_model(write(tmp_path, name, content), out=tmp_path / "m")


def conllu_line(id=1, form="a", tag="X", misc="_"):
    return f"{id}\t{form}\t_\t{tag}\t_\t_\t_\t_\t_\t{misc}\n"


@pytest.mark.parametrize(
    ("misc", "space_after"),
    [
        ("SpaceAfter=No", False),
        ("Gloss=x|SpaceAfter=No|Lang=fr", False),
        ("CorrectSpaceAfter=Yes|SpaceAfter=No ", False),
        ("CorrectSpaceAfter=No", True),
        ("SpaceAfter=None", True),
        ("Note=SpaceAfter=No", True),
    ],
)
def test_only_the_whole_attribute_removes_a_space(tmp_path, misc, space_after):
    assert list(read_conllu(write(tmp_path, "a.conllu", conllu_line(misc=misc)))) == [[("a", "X", space_after)]]


@pytest.mark.parametrize("space", PYTHONS_SPACES)
def test_a_conllu_form_may_hold_pythons_white_space_and_a_tag_has_no_padding(tmp_path, space):
    content = conllu_line(1, f"10{space}000", "NUM ") + conllu_line(2, space)
    (sentence,) = read_conllu(write(tmp_path, "a.conllu", content))
    assert sentence == [(f"10{space}000", "NUM", True), (space, "X", True)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (conllu_line(1) + conllu_line("2-1") + conllu_line(2), "line 2.*ends before"),
        (conllu_line("1-2") * 2 + conllu_line(1) + conllu_line(2), "line 2: expected word 1"),
        (conllu_line(form="a\tb", misc="SpaceAfter=No"), "more than 10 cells"),
        (conllu_line("1.0"), "line 1.*an id"),
        ("# global.columns = ID FORM UPOS LEMMA XPOS FEATS HEAD DEPREL DEPS MISC\n" + conllu_line(), "columns"),
    ],
)
def test_a_conllu_file_that_would_be_misread_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        list(read_conllu(write(tmp_path, "a.conllu", content)))


def test_conllu_plus_may_add_columns(tmp_path):
    header = "# global.columns = ID FORM LEMMA UPOS XPOS FEATS HEAD DEPREL DEPS MISC PARSEME:MWE\n"
    assert list(read_conllu(write(tmp_path, "a.conllu", header + conllu_line(misc="_\t*")))) == [[("a", "X", True)]]


@pytest.mark.parametrize("slip", ["noun", "NOUN.", "ＮＯＵＮ"])
def test_two_spellings_of_a_tag_get_a_note(tmp_path, caplog, slip):
    list(read_conllu(write(tmp_path, "a.conllu", conllu_line(1, tag="NOUN") + conllu_line(2, tag=slip))))
    assert f"both the tags 'NOUN' and '{slip}'" in caplog.text
