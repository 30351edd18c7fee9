"""Named corpora, downloaded from a local server, and the cap on bytes."""

import functools
import hashlib
import re
import shutil
import threading
import time
import zipfile
from dataclasses import replace
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import datasets
import pytest

import hf_lm_course
from hf_lm_course import UserError
from hf_lm_course.corpus import read_corpus, read_parallel
from hf_lm_course.corpus.named import manifest
from hf_lm_course.options import CorpusOptions
from tests.support.helpers import SENTENCES, write


class BusyHandler(SimpleHTTPRequestHandler):
    """It first gives its `refusals`, each a status and its headers."""

    def do_GET(self):
        self.asked.append(self.path.rpartition("/")[2])
        if not self.refusals:
            return super().do_GET()
        status, headers = self.refusals.pop(0)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """publish(name, split, files) serves these files, and pins the corpus to them."""
    handler = functools.partial(BusyHandler, directory=tmp_path / "site")
    monkeypatch.setattr(BusyHandler, "refusals", [], raising=False)
    monkeypatch.setattr(BusyHandler, "asked", [], raising=False)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("HF_LM_COURSE_MIRROR", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("HF_LM_COURSE_CORPORA", str(tmp_path / "corpora"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def serve(name, split, files):
        folder = tmp_path / "site" / manifest()[name].source
        folder.mkdir(parents=True)
        hashes = {}
        for file, content in files.items():
            hashes[file] = "sha256:" + hashlib.sha256(write(folder, file, content).read_bytes()).hexdigest()
        monkeypatch.setitem(manifest(), name, replace(manifest()[name], splits={split: hashes}))
        return folder

    yield serve
    server.shutdown()
    server.server_close()


def test_every_file_is_pinned_to_a_commit_and_a_hash():
    for corpus in hf_lm_course.corpora():
        assert re.search(r"/[0-9a-f]{40}/", corpus.source)
        for files in corpus.splits.values():
            assert files
            assert all(re.fullmatch(r"sha256:[0-9a-f]{64}|git:[0-9a-f]{40}", pin) for pin in files.values())


def test_a_corpus_is_downloaded_once_and_credited(publish, cli, tmp_path):
    folder = publish("french", "train", {"a.txt": " Un.\n\nDeux.", "b.txt": "\n".join(SENTENCES[:50])})
    assert list(read_corpus("corpus:french"))[:3] == ["Un.", "Deux.", SENTENCES[0]]
    (folder / "a.txt").unlink()
    cli("train", "corpus:french@train", "--model", "ngram", "--out", tmp_path / "model")
    assert "ELTeC-fra" in (tmp_path / "model" / "README.md").read_text(encoding="utf-8")


def test_pairs_and_minimal_pairs_come_by_name(publish, trained):
    publish("multi30k-en-fr", "train", {"a.en": "one\ntwo\n", "a.fr": "un\ndeux\n"})
    assert list(read_parallel("corpus:multi30k-en-fr")) == [("one", "un"), ("two", "deux")]
    publish("clams-fr", "test", {"order.txt": "True\tLe roi mange.\nFalse\troi Le mange.\nFalse\tmange Le roi.\n"})
    result = hf_lm_course.pairs(trained("ngram"), "corpus:clams-fr")
    assert (result.pairs, result.accuracy, list(result.phenomena)) == (2, 1, ["order"])


@pytest.mark.parametrize("pin", [None, "git:ce013625030ba8dba906f756967f9e9ca394464a"])  # of "hello\n"
def test_a_changed_or_missing_file_is_refused_and_not_kept(publish, pin):
    folder = publish("wikitext2", "train", {"a.txt": "hello\n"})
    if pin:
        manifest()["wikitext2"].splits["train"]["a.txt"] = pin
    write(folder, "a.txt", "<html>Sign in</html>")
    with pytest.raises(UserError, match="thrown away"):
        read_corpus("corpus:wikitext2")
    (folder / "a.txt").unlink()
    with pytest.raises(UserError, match="could not be downloaded.*404"):
        read_corpus("corpus:wikitext2")
    write(folder, "a.txt", "hello\n")
    assert list(read_corpus("corpus:wikitext2")) == ["hello"]


def test_a_busy_server_is_asked_again_when_it_says(publish, monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    publish("french", "train", {"a.txt": "Un.\n"})
    BusyHandler.refusals += [(429, {"Retry-After": "17"}), (503, {}), (429, {})]
    assert list(read_corpus("corpus:french")) == ["Un."]
    assert waits[0] == 17
    assert 2 <= waits[1] < waits[2]


def test_a_second_try_goes_on_from_the_files_that_came(publish):
    folder = publish("french", "train", {"a.txt": "Un.\n", "b.txt": "Deux.\n"})
    (folder / "b.txt").rename(folder / "away.txt")
    with pytest.raises(UserError, match="404"):
        read_corpus("corpus:french")
    (folder / "away.txt").rename(folder / "b.txt")
    assert list(read_corpus("corpus:french")) == ["Un.", "Deux."]
    assert BusyHandler.asked == ["a.txt", "b.txt", "b.txt"]


@pytest.mark.parametrize("is_unzipped", [False, True])
def test_a_class_needs_only_the_teachers_archive(publish, cli, tmp_path, monkeypatch, is_unzipped):
    publish("french", "train", {"a.txt": "Un.\n"})
    archive = tmp_path / "corpora.zip"
    cli("corpora", "corpus:french", "--pack", archive)
    if is_unzipped:
        shutil.unpack_archive(archive, archive := tmp_path / "unzipped")
    monkeypatch.setenv("HF_LM_COURSE_CORPORA", str(tmp_path / "student"))
    assert hf_lm_course.unpack_corpora(archive) == ["corpus:french"]
    assert list(read_corpus("corpus:french")) == ["Un."]
    assert BusyHandler.asked == ["a.txt"]


def test_an_archive_gives_only_the_pinned_files(publish, tmp_path):
    publish("french", "train", {"a.txt": "Un.\n"})
    for name, message in [("../other.txt", "holds no corpus"), (manifest()["french"].source + "a.txt", "was changed")]:
        with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
            archive.writestr(name, "Autre.\n")
        with pytest.raises(UserError, match=message):
            hf_lm_course.unpack_corpora(tmp_path / "a.zip")
    with pytest.raises(UserError, match="Cannot unpack"):
        hf_lm_course.unpack_corpora(write(tmp_path, "b.zip", "no archive"))
    assert not (tmp_path / "corpora").exists()


@pytest.mark.parametrize(("name", "hint"), [("corpus:frensh", "corpus:french"), ("corpus:french@dev", "only train")])
def test_a_wrong_name_gets_the_right_ones(name, hint):
    with pytest.raises(UserError, match=hint):
        read_corpus(name)


def test_a_cap_streams_a_hub_dataset_and_stops(monkeypatch):
    def endless():
        while True:
            yield {"text": "été"}

    def load_dataset(path, name, split, streaming):
        assert (path, name, split, streaming) == ("wikimedia/wikipedia", "20231101.fr", "train", True)
        return datasets.IterableDataset.from_generator(endless)

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    assert list(read_corpus("wikimedia/wikipedia:20231101.fr", CorpusOptions(max_bytes=17))) == ["été"] * 3


def test_a_cap_cuts_no_character_and_spares_the_validation_text(tmp_path):
    assert list(read_corpus(["été long"], CorpusOptions(max_bytes=4))) == ["ét"]
    result = hf_lm_course.train(SENTENCES, valid=SENTENCES[:90], max_bytes=200, model="ngram", out=tmp_path)
    assert result.valid.documents == 90
    assert result.tokens < 200
