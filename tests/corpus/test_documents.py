import bz2
import gzip
import json
import lzma

import datasets
import pandas
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hf_lm_course import UserError
from hf_lm_course.corpus import read_corpus, split_corpus
from hf_lm_course.corpus.documents import cut
from hf_lm_course.corpus.samples import NOUNS, tagged_sentences
from hf_lm_course.options import CorpusOptions
from tests.support.helpers import SENTENCES, write

TEXTS = ["L'été, déjà.", "NA", 'Il dit "oui"; non']
PLAIN = "\n".join(TEXTS) + "\n"
CSV = 'id,text\n1,"L\'été, déjà."\n2,NA\n3,"Il dit ""oui""; non"\n'
JSONL = "".join(json.dumps({"text": text}) + "\n" for text in TEXTS)


def read(source, **options):
    return list(read_corpus(source, CorpusOptions(**options)))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("plain.txt", PLAIN),
        ("Mon livre [é] (1).TXT", "\ufeff" + "\r\n\r\n \r\n".join(TEXTS)),
        ("mac.txt", "\r".join(TEXTS)),
        ("windows.txt", PLAIN.encode("cp1252")),
        ("wide.txt", PLAIN.replace("\n", "\r\n").encode("utf-16")),
        ("big-endian.txt", f"\ufeff{PLAIN}".encode("utf-16-be")),
        ("windows.txt.gz", gzip.compress(PLAIN.encode("cp1252"), mtime=0)),
        ("a.txt.gz", gzip.compress(PLAIN.encode(), mtime=0)),
        ("a.txt.bz2", bz2.compress(PLAIN.encode())),
        ("a.CSV.XZ", lzma.compress(CSV.encode())),
        ("a.csv", CSV),
        ("spaced.csv", CSV.replace("id,", "id, ").replace("1,", "1, ").replace("2,", "2, ")),
        ("excel.csv", '\ufeffID;Text\r\n1;L\'été, déjà.\r\n;\r\n2;NA\r\n3;"Il dit ""oui""; non"'),
        ("raw.tsv", "text\tid\n" + "".join(f"{text}\t1\n" for text in TEXTS)),
        ("quoted.tsv", 'text\tid\nL\'été, déjà.\t1\nNA\t2\n"Il dit ""oui""; non"\t3\n'),
        ("a.jsonl", "\ufeff" + JSONL + "\n"),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert read(write(tmp_path, name, content)) == TEXTS


def test_parquet_folders_datasets_and_iterables(tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"body": TEXTS}), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet", column="body") == TEXTS
    (tmp_path / "sub").mkdir()
    write(tmp_path / "sub", "b.txt", "b")
    write(tmp_path, "picture.png", b"\x89PNG")
    write(tmp_path, ".hidden.txt", "hidden")
    assert read(tmp_path, column="body") == [*TEXTS, "b"]
    assert read([str(tmp_path / "sub" / "b.txt")] * 2) == ["b", "b"]
    assert read(datasets.Dataset.from_dict({"text": TEXTS})) == read(TEXTS) == read(iter(TEXTS)) == TEXTS


def test_a_hub_dataset_is_asked_for_by_name_config_and_split(monkeypatch):
    def load_dataset(path, name, split, streaming):
        return datasets.Dataset.from_dict({"text": [f"{path} {name} {split}"]})

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    assert read("owner/books") == ["owner/books None train"]
    assert read("owner/books:fr@test") == ["owner/books fr test"]


def test_sample_by(tmp_path):
    path = write(tmp_path, "a.txt", "a\r\nb\r\n \r\n\r\nc\r\n")
    assert read(path, sample_by="paragraph") == ["a\nb", "c"]
    assert read(path, sample_by="document") == ["a\nb\n \n\nc\n"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("empty.txt", "", "is empty"),
        ("blank.txt", "\n \n", "is empty"),
        ("russian.txt", "Привет, как дела у тебя сегодня".encode("cp1251"), "--encoding"),
        ("stray.txt", PLAIN.encode() * 500 + b"\xe9 a", "--encoding"),
        ("wide-no-bom.txt", "abc".encode("utf-16-le"), "--encoding"),
        ("cut.txt", "été".encode()[:-1], "cut short"),
        ("cut.txt.gz", gzip.compress(PLAIN.encode(), mtime=0)[:-12], "cut short"),
        ("cut.txt.xz", lzma.compress(PLAIN.encode())[:-30], "cut short"),
        ("cut.jsonl", JSONL[:-5], "line 3: cut short"),
        ("cut.csv", CSV[:-5], "line 4"),
        ("cut.parquet", b"PAR1 and no more", "cut short"),
        ("other.csv", "id,body\n1,a\n", "--column"),
        ("list.jsonl", '{"text": ["a"]}', "not text"),
        ("half.jsonl", '{"text": "\\ud83d"}', "half of a character"),
        ("a.zip", b"PK", "Unpack"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message) as caught:
        read(write(tmp_path, name, content))
    assert name in str(caught.value)


def test_a_missing_file_gets_close_spellings(tmp_path):
    write(tmp_path, "corpus.txt", "a")
    with pytest.raises(UserError, match=r"corpsu.txt does not exist. Did you mean .*corpus.txt"):
        read(tmp_path / "corpsu.txt")


def test_the_held_out_blocks_are_seeded_contiguous_and_disjoint():
    corpus = read_corpus([f"{number} is a line of its own" for number in range(2000)])
    training, held_out = split_corpus(corpus, None, CorpusOptions(), seed=0)
    _, again = split_corpus(corpus, None, CorpusOptions(), seed=0)
    _, other = split_corpus(corpus, None, CorpusOptions(), seed=1)
    assert sorted([*training, *held_out]) == sorted(corpus)
    assert list(held_out) == list(again) != list(other)
    numbers = [int(line.split()[0]) for line in held_out]
    assert 90 <= len(numbers) <= 110
    assert sum(number - 1 not in numbers for number in numbers) == 4
    assert split_corpus(corpus, "none", CorpusOptions(), 0) == (corpus, None)


def test_a_single_document_is_cut_between_words_to_hold_some_out():
    corpus = read_corpus([" ".join(SENTENCES)])
    training, held_out = split_corpus(corpus, None, CorpusOptions(), 0)
    assert training.bytes + held_out.bytes == corpus.bytes
    assert 0.04 < held_out.bytes / corpus.bytes < 0.06
    assert sorted(" ".join([*training, *held_out]).split()) == sorted(" ".join(SENTENCES).split())


@given(st.text("ab \n"), st.integers(1, 9))
def test_pieces_join_back(text, size):
    assert "".join(cut(text, size)) == text


def test_the_generated_french_agrees():
    for sentence in tagged_sentences(500):
        (determiner, _), (noun, _) = sentence[:2]
        plural = determiner in ("Les", "Des")
        if not plural:
            assert determiner in (["La", "Une"] if NOUNS[noun].feminine else ["Le", "Un", "L'"])
        assert (noun not in NOUNS) == plural
        assert all(word.endswith("nt") == plural for word, tag in sentence if tag in ("VERB", "AUX"))
    assert read_corpus("sample:python").bytes > 200_000


def test_an_open_file_reads_as_its_path_does(tmp_path):
    with write(tmp_path, "a.txt", "Il dort.\n\nElle mange.\n").open() as file:
        assert list(read_corpus(file)) == ["Il dort.", "Elle mange."]


@pytest.mark.parametrize("table", [dict, pandas.DataFrame])
def test_a_table_is_not_read_as_its_column_names(table):
    with pytest.raises(UserError, match="Pass its column"):
        read_corpus(table({"text": ["Il dort."]}))
