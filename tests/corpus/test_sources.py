"""A corpus is never partial or garbled in silence."""

import hashlib
import os

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hf_lm_course import UserError
from hf_lm_course.corpus import read_corpus
from hf_lm_course.options import CorpusOptions
from hf_lm_course.reading import text as reading
from tests.support.helpers import run_python, write

needs_links = pytest.mark.skipif(os.name == "nt", reason="making a link takes a privilege on Windows")


def read(source, **options):
    return list(read_corpus(source, CorpusOptions(**options)))


def folder_of(path, files):
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        write(path, name, content)
    return path


@needs_links
def test_linked_folders_are_read_once_and_cycles_end(tmp_path, caplog):
    folder_of(tmp_path, {"corpus/a.txt": "a", "corpus/real/b.txt": "b", "elsewhere/c.txt": "c", "outside.txt": "no"})
    corpus = tmp_path / "corpus"
    links = {
        "corpus/alias": corpus / "real",
        "corpus/shelf": tmp_path / "elsewhere",
        "corpus/twice": tmp_path / "elsewhere",
        "corpus/up": tmp_path,
        "corpus/gone.txt": tmp_path / "nothing",
        "corpus/loop": corpus / "loop",
        "elsewhere/back": corpus,
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    assert read(corpus) == ["a", "b", "c"]
    for name in ("alias", "twice", "up", "gone.txt", "loop", "shelf/back"):
        assert name in caplog.text.partition(f"{corpus}: ")[2]


@pytest.mark.parametrize("name", ["run.json", "comparison.json"])
@pytest.mark.parametrize("content", ['{"accuracy": 0.9}', '{\n  "accuracy": 0.9\n}', "[1, 2]"])
def test_someone_elses_record_does_not_hide_a_folder(tmp_path, caplog, name, content):
    assert read(folder_of(tmp_path, {"a.txt": "a", "study/b.txt": "b", f"study/{name}": content})) == ["a", "b"]
    assert name in caplog.text


@needs_links
def test_our_own_output_is_left_out_by_name(trained, tmp_path, caplog):
    write(tmp_path, "a.txt", "a")
    (tmp_path / "model").symlink_to(trained("ngram"))
    assert read(tmp_path) == ["a"]
    assert "model (written by hf_lm_course)" in caplog.text


def test_every_file_left_out_is_named(tmp_path, caplog):
    others = ["b.pdf", "sub/c.doc", "d.xml", "LICENSE", ".draft.txt", "empty.txt"]
    assert read(folder_of(tmp_path, {"a.txt": "a"} | dict.fromkeys(others, ""))) == ["a"]
    for name in others:
        assert name in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "format_name"),
    [
        ("a.txt", "\ufeff<!DOCTYPE html>\n<p>Bonjour</p>", "HTML"),
        ("a.txt", r"{\rtf1\ansi Bonjour}", "RTF"),
        ("a.xml", "<TEI>Bonjour</TEI>", "XML"),
        ("a.DOC", b"PK\x03\x04\xff\x00", "Word"),
        ("a.csv", b"PK\x03\x04\xff\x00", "Excel"),
        ("a.pdf", b"%PDF-1.7\n\xe2\xe3", "PDF"),
        ("a", b"%PDF-1.7\n\xe2\xe3", "PDF"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Excel"),
    ],
)
def test_another_format_is_refused_by_name(tmp_path, name, content, format_name):
    with pytest.raises(UserError, match=f" is .*{format_name}") as caught:
        read(write(tmp_path, name, content))
    assert "--encoding" not in str(caught.value)


def test_each_file_has_its_own_encoding_which_is_named_unless_it_is_utf8(tmp_path, caplog):
    folder_of(tmp_path, {"a.txt": "été".encode("cp1252"), "b.txt": "été", "c.txt": "été".encode("utf-16")})
    assert read(tmp_path) == ["été"] * 3
    assert caplog.messages == [
        f"{tmp_path / 'a.txt'} is read as Windows-1252.",
        f"{tmp_path / 'c.txt'} is read as UTF-16.",
    ]


@given(st.text("aé×Ã©ÿ€🙂 ", min_size=1).filter(str.strip))
@example("the ×")
def test_utf8_is_never_taken_for_another_encoding(tmp_path_factory, text):
    assert read(write(tmp_path_factory.mktemp("text"), "a.txt", text)) == [text]


def test_a_sample_that_ends_inside_a_character_is_still_utf8(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "SAMPLE_BYTES", 1001)
    assert read(write(tmp_path, "a.txt", "é" * 2000)) == ["é" * 2000]


def test_a_named_encoding_reads_any_other_and_never_garbles_utf8(tmp_path):
    assert read(write(tmp_path, "a.txt", "Привет".encode("cp1251")), encoding="cp1251") == ["Привет"]
    with pytest.raises(UserError, match="is UTF-8 text, which --encoding cp1252 would garble"):
        read(write(tmp_path, "new.txt", "été"), encoding="cp1252")


@pytest.mark.parametrize(
    "encoding", ["base64", "rot13", "zlib", "hex", "idna", "unicode_escape", "undefined", "", "\0"]
)
def test_a_codec_that_is_no_encoding_is_refused(tmp_path, encoding):
    with pytest.raises(UserError, match="is not an encoding"):
        read(write(tmp_path, "a.txt", "a"), encoding=encoding)


def test_a_lone_surrogate_is_refused():
    with pytest.raises(UserError, match="Text 2 holds half of a character"):
        read(["a", "b \udce9"])


@pytest.mark.parametrize("text", ["Le renard mange. " * 500, "x" * 5000, "a/" * 5000, "a\nb", "a\0b", "Il dort.", ""])
def test_a_text_is_not_taken_for_a_path(text):
    with pytest.raises(UserError, match="does not exist"):
        read(text)
    assert read([text, "fin"])[-1] == "fin"


def test_a_list_is_of_texts_or_of_files(tmp_path):
    texts = ["All of this is explained in the file notes.txt", "word " * 500 + "README.md"]
    assert read(texts) == texts
    with pytest.raises(UserError, match="misspelt does not exist"):
        read([str(write(tmp_path, "a.txt", "a")), str(tmp_path / "misspelt")])


def test_the_fingerprint_is_of_the_content_and_its_file_is_never_replaced():
    corpus = read_corpus(["été", "b"])
    assert corpus.fingerprint == hashlib.sha256("été".encode() + b"\xffb\xff").hexdigest()[:24]
    path = os.path.join(os.environ["HF_LM_COURSE_CACHE"], f"documents-{corpus.fingerprint}.arrow")
    identity = os.stat(path).st_ino
    assert list(read_corpus(iter(corpus))) == ["été", "b"]
    assert os.stat(path).st_ino == identity


@pytest.mark.slow
def test_a_local_corpus_does_not_import_datasets(corpus):
    program = "import sys, hf_lm_course.corpus as c; c.read_corpus(sys.argv[1]); print('datasets' in sys.modules)"
    assert run_python("-c", program, corpus).strip() == "False"


def test_a_json_array_is_read_when_it_is_named_and_left_out_of_a_folder(tmp_path):
    write(tmp_path, "roman.txt", "Le roi dort.")
    array = write(tmp_path, "words.json", '\n[\n "le",\n "la"\n]')
    assert list(read_corpus(array)) == ["le", "la"]
    assert list(read_corpus(tmp_path)) == ["Le roi dort."]
