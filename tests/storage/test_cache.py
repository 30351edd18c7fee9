"""The cache holds users' texts: it is private, it forgets, and its failures are named."""

import os
import signal
import stat
from contextlib import contextmanager

import pytest

import hf_lm_course as lm
from hf_lm_course import UserError
from tests.support.helpers import ROOT, SENTENCES, matching, run_python

resource = pytest.importorskip("resource")  # Windows has neither it nor modes
NGRAM = ROOT / "tests" / "fixtures" / "format-1" / "ngram"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_LM_COURSE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def holds(cache, text):
    return any(text.encode() in file.read_bytes() for file in cache.rglob("*") if file.is_file())


def test_nobody_else_may_read_it(cache):
    lm.evaluate(NGRAM, ["Mon journal intime"])
    assert holds(cache, "Mon journal intime")
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [cache, *matching(cache, "**/*")]} == {0}


def make_older(cache, days):
    for file in cache.iterdir():
        earlier = file.stat().st_mtime - days * 24 * 3600
        os.utime(file, (earlier, earlier))


def test_past_its_limit_the_oldest_goes_first(cache, monkeypatch):
    texts = [f"Texte {number}. " + "Le roi mange. " * 500 for number in range(3)]
    lm.evaluate(NGRAM, texts[:1])
    size_of_one = sum(file.stat().st_size for file in cache.iterdir())
    monkeypatch.setenv("HF_LM_COURSE_CACHE_LIMIT", str(int(2.05 * size_of_one)))
    for text in texts[1:]:
        make_older(cache, days=1)
        lm.evaluate(NGRAM, [text])
    assert [holds(cache, text) for text in texts] == [False, True, True]


def test_what_has_not_been_used_for_a_month_goes_and_so_do_a_kills_leftovers(cache):
    lm.evaluate(NGRAM, ["Mon journal intime"])
    make_older(cache, days=31)
    (cache / ".partial-abcd1234").mkdir()
    (cache / ".partial-abcd1234" / "documents").write_text("Mon journal intime")
    (cache / "notes.txt").write_text("Not ours")
    lm.evaluate(NGRAM, ["Autre chose"])
    assert not holds(cache, "Mon journal intime")
    assert holds(cache, "Not ours")


@contextmanager
def files_of_at_most(size):
    """As good as a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_failed_write_names_the_cache_and_the_remedy(cache):
    with pytest.raises(UserError, match="the cache.*HF_LM_COURSE_CACHE"), files_of_at_most(1000):
        lm.evaluate(NGRAM, SENTENCES)


@pytest.mark.parametrize(("format", "name"), [("gguf", "model.gguf"), ("stock", "folder")])
def test_a_failed_write_names_the_file(tmp_path, format, name):
    lm.train(SENTENCES[:50], out=tmp_path / "model", preset="llama", steps=1, set={"hidden_size": 32})
    with pytest.raises(UserError, match=f"Cannot write to .*{name}: .*Make room"), files_of_at_most(30_000):
        lm.export_model(tmp_path / "model", format=format, out=tmp_path / name)
    assert not (tmp_path / name).exists()


def test_kernels_run_with_no_folder_to_keep_them_in(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "from numba.core import caching\n"
        "def refuse(locator): raise PermissionError('read-only')\n"
        "caching._CacheLocator.ensure_cache_path = refuse\n"
        "from hf_lm_course.kernels.compiling import compiled\n"
        "def double(x): return 2 * x\n"
        "print(compiled(double)(21))\n"
    )
    assert run_python(script) == "42\n"
