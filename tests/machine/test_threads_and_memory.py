"""Sharing a machine, and leaving a caller's process as it was."""

import gc
import logging
import os
import signal
import sys
import time
from itertools import count

import psutil
import pytest
import torch
from accelerate.state import is_initialized as accelerate_is_initialized
from threadpoolctl import threadpool_info

from hf_lm_course import UserError, evaluate, load, train
from hf_lm_course.machine import limits, threads, waiting
from hf_lm_course.machine.tensor_float import rounded_products
from hf_lm_course.machine.threads import using_threads
from hf_lm_course.training.loop import Loop
from tests.support.helpers import SENTENCES, SMALL


@pytest.fixture
def container(tmp_path, monkeypatch):
    """container(own, files) lays out control groups: the process's own list of them, and their files."""

    def lay_out(own, files):
        for name, text in (files | {"own": own}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        monkeypatch.setattr(limits, "CGROUPS", tmp_path)
        monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")

    return lay_out


@pytest.mark.parametrize(
    ("own", "name"), [("0::/a", "a/memory.max"), ("4:memory:/a", "memory/a/memory.limit_in_bytes")]
)
def test_the_memory_follows_the_limit_of_a_container(container, own, name):
    container(own, {name: "1000000", "memory.max": "max"})
    assert limits.available_memory() == 1_000_000


def blas_threads():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_a_count_of_threads_nests_and_is_restored():
    before = (torch.get_num_threads(), blas_threads())
    with using_threads(3), using_threads(None):
        assert torch.get_num_threads() == 3
        with using_threads(1):
            assert set(blas_threads()) <= {1}
            assert os.environ["TOKENIZERS_PARALLELISM"] == "false"
        assert torch.get_num_threads() == 3
    assert (torch.get_num_threads(), blas_threads()) == before
    with pytest.raises(UserError, match="the most is 1,024"), using_threads(10**6):
        pass


def test_by_default_there_are_no_more_threads_than_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(threads, "available_cores", lambda: 2)
    torch.set_num_threads(8)  # as torch would on a large host
    try:
        with using_threads(None):
            assert torch.get_num_threads() == 2
        assert torch.get_num_threads() == 8
    finally:
        torch.set_num_threads(1)


@pytest.mark.parametrize("flags", [["--threads", 3], ["--set", "threads=3"], ["--threads", 2, "--set", "threads=3"]])
def test_training_takes_its_threads_from_either_flag(cli, corpus, tmp_path, monkeypatch, flags):
    seen = []

    def look_and_leave(loop):
        seen.append(torch.get_num_threads())
        sys.exit()

    monkeypatch.setattr(Loop, "take_steps", look_and_leave)
    with pytest.raises(SystemExit):
        cli("train", corpus, "--out", tmp_path / "out", "--preset", "tiny", *flags)
    assert seen == [3]
    assert torch.get_num_threads() == 1


def test_a_public_function_computes_with_the_threads_it_is_given(trained):
    loaded = load(trained("rnn"))
    seen = set()
    loaded.model.get_input_embeddings().register_forward_hook(lambda *_: seen.add(torch.get_num_threads()))
    evaluate(loaded, SENTENCES[:2], threads=3)
    assert seen == {3}
    assert torch.get_num_threads() == 1


def wait_until(condition, what):
    deadline = time.monotonic() + 120  # only so that a failure ends
    while not condition():
        assert time.monotonic() < deadline, what
        time.sleep(0.01)


@pytest.mark.skipif(sys.platform != "linux" or limits.available_cores() < 2, reason="it takes GNU OpenMP and two cores")
@pytest.mark.parametrize("crowd", [count().__next__, lambda: None], ids=["always queued", "the system does not tell"])
def test_a_spare_team_of_threads_is_kept_for_as_long_as_the_machine_is_crowded(monkeypatch, crowd):
    for name in ("OMP_WAIT_POLICY", "GOMP_SPINCOUNT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(waiting, "SECONDS_TO_NOTICE_A_CROWD", 0.02)
    monkeypatch.setattr(waiting, "SECONDS_TO_NOTICE_CALM", 0.02)
    monkeypatch.setattr(waiting, "seconds_queued", crowd)

    with using_threads(2):
        torch.ones(2**16)
        earlier = {thread.id for thread in psutil.Process().threads()}

        def new_threads():
            return len({thread.id for thread in psutil.Process().threads()} - earlier)

        with waiting.giving_way(), waiting.giving_way():  # as under `hf-lm train`; one watcher serves both
            wait_until(lambda: new_threads() > limits.available_cores() + 1, "no spare team was started")
            assert torch.get_num_threads() == 2
            monkeypatch.setattr(waiting, "seconds_queued", lambda: 0)
            wait_until(lambda: new_threads() == 1, "the spare team outlasts the crowd")
        wait_until(lambda: new_threads() == 0, "the watcher is still there")


def test_the_time_queued_is_summed_over_the_threads(tmp_path, monkeypatch):
    monkeypatch.setattr(waiting, "OWN_THREADS", tmp_path)
    assert waiting.seconds_queued() is None
    for thread, record in {"71": "900000000 250000000 12", "72": "5 1500000000 3"}.items():
        (tmp_path / thread).mkdir()
        (tmp_path / thread / "schedstat").write_text(record)
    assert waiting.seconds_queued() == 1.75


def state_of_the_process():
    logger = logging.getLogger("hf_lm_course")
    return {
        "environment": dict(os.environ),
        "collector": gc.get_threshold(),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "threads": torch.get_num_threads(),
        "seed": torch.initial_seed(),
        "accelerate": accelerate_is_initialized(),
        "logging": (logger.level, list(logger.handlers), logger.propagate),
    }


def test_a_callers_process_is_left_as_it_was(cli, tmp_path, corpus):
    options = {"preset": "tiny", "steps": 2, "set": SMALL["causal"], "valid": "none"}
    train(SENTENCES[:50], out=tmp_path / "first", **options)  # libraries set variables of their own when imported
    torch.manual_seed(123)
    before = state_of_the_process()
    train(SENTENCES[:50], out=tmp_path / "second", threads=1, **options)
    cli("train", corpus, "--out", tmp_path / "third", "--preset", "tiny", "--steps", 2, "--valid", "none")
    assert state_of_the_process() == before


def test_tensor_float32_ends_with_its_block_and_yields_to_the_callers_choice():
    matmul = torch.backends.cuda.matmul
    with rounded_products():
        assert matmul.fp32_precision == "tf32"
        assert torch.get_float32_matmul_precision() == "high"
    assert matmul.fp32_precision == "none"
    assert torch.get_float32_matmul_precision() == "highest"

    matmul.fp32_precision = "ieee"
    try:
        with rounded_products():
            assert matmul.fp32_precision == "ieee"
    finally:
        matmul.fp32_precision = "none"


@pytest.mark.parametrize("argument", ["caf\udce9", "a \ud800 b"])
def test_an_argument_that_is_not_utf8_is_refused(cli, argument):
    with pytest.raises(SystemExit, match="is not UTF-8 text"):
        cli("generate", "some-model", argument)
