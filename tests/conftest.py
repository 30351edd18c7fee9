import os
import tempfile

# Before torch is imported: the test models are too small for threads to help, and the cache must not be the user's.
os.environ["OMP_NUM_THREADS"] = "1"
_cache = tempfile.TemporaryDirectory()
os.environ["HF_LM_COURSE_CACHE"] = _cache.name

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import hf_lm_course  # noqa: E402
from hf_lm_course.applications.correction import lexicon  # noqa: E402
from hf_lm_course.applications.correction.hunspell import paradigms  # noqa: E402
from hf_lm_course.cli import main  # noqa: E402
from hf_lm_course.common.notes import log  # noqa: E402
from tests.support.helpers import PAIRS, SENTENCES, SMALL, TRANSLATORS  # noqa: E402
from tests.support.tiny_dictionary import AFF, DIC  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def no_download_of_the_dictionary():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lexicon, "_dictionary", lambda language: list(paradigms(DIC, AFF)))
        yield


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text("\n".join(SENTENCES) + "\n", encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def trained(tmp_path_factory, corpus):
    """trained(family) is the folder of a small model of the generated French, trained once."""
    root = tmp_path_factory.mktemp("models")

    def folder(family):
        if not (root / family).exists():
            budget = {"word2vec": {"epochs": 30}, "masked": {"steps": 500}}.get(family, {"steps": 150})
            data = PAIRS if family in TRANSLATORS else corpus
            hf_lm_course.train(data, out=root / family, model=family, preset="tiny", set=SMALL[family], **budget)
        return root / family

    return folder


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs hf-lm in this process, and returns what it printed."""
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(log, name, getattr(log, name))

    def run(*arguments):
        capsys.readouterr()
        main([str(argument) for argument in arguments])
        return capsys.readouterr().out

    return run
