"""Real processes: kills, and two that train together."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import psutil
import pytest
from helpers import ROOT, assert_same_weights, run_python

from hf_lm_course import train
from hf_lm_course.training.run import read_metrics

SETTINGS = {"hidden_size": 32, "batch_size": 6}


def flags(corpus, out, family, steps, settings):
    changes = [f"--set={key}={value}" for key, value in settings.items()]
    return [
        "-m",
        "hf_lm_course",
        "train",
        corpus,
        "--out",
        out,
        "--model",
        family,
        "--preset",
        "tiny",
        "--steps",
        steps,
        "--json",
        *changes,
    ]


def kill_when(arguments, ready, **options):
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stderr=subprocess.DEVNULL, **options)
    while not ready():
        assert process.poll() is None, "it ended before it could be killed"
        time.sleep(0.0002)
    for each in [*psutil.Process(process.pid).children(recursive=True), process]:
        each.kill()
    assert process.wait() == -signal.SIGKILL


def reached(folder, step):
    return any(entry["step"] >= step for entry in read_metrics(folder))


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=pytest.mark.slow if seed < 3 else pytest.mark.release) for seed in range(20)]
)
def test_a_killed_run_resumes_to_the_weights_of_a_whole_one(corpus, tmp_path, seed):
    family, step, settings = (
        ["masked", "rnn", "causal"][seed % 3],
        random.Random(seed).randrange(4, 30),
        SETTINGS | {"dropout": 0.1},
    )
    arguments, partial = (
        [*flags(corpus, tmp_path / "cut", family, 60, settings), "--save-every", 3],
        tmp_path / "cut" / "checkpoint",
    )
    during_a_save = seed % 2 == 0
    kill_when(
        arguments, lambda: reached(tmp_path / "cut", step) and (not during_a_save or any(partial.glob(".partial-*")))
    )
    assert step - 3 <= json.loads(run_python(*arguments, "--resume"))["resumed_from_step"] < 60
    train(corpus, out=tmp_path / "whole", model=family, preset="tiny", steps=60, set=settings)
    assert_same_weights(tmp_path / "cut", tmp_path / "whole")
    assert not any(partial.glob(".partial-*"))


@pytest.mark.slow
@pytest.mark.parametrize("family", ["causal", "rnn"])
def test_two_processes_give_the_weights_of_one_and_resume_after_a_kill(corpus, tmp_path, family):
    def launched():
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            launcher = [
                "-m",
                "torch.distributed.run",
                "--nproc_per_node",
                2,
                "--master_addr",
                "127.0.0.1",
                "--master_port",
                free.getsockname()[1],
            ]
        return [*launcher, *flags(corpus, tmp_path / "two", family, 30, settings), "--save-every", 5, "--device", "cpu"]

    settings, env = SETTINGS | {"batch_size": 5, "learning_rate": 0.005}, os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    kill_when(launched(), lambda: reached(tmp_path / "two", 7), env=env)
    two = json.loads(run_python(*launched(), "--resume", env=env))  # one JSON value, so one process printed
    one = train(corpus, out=tmp_path / "one", model=family, preset="tiny", steps=30, set=settings)
    assert two["resumed_from_step"] >= 5
    assert_same_weights(tmp_path / "one", tmp_path / "two", tolerance=1e-3)
    assert (two["tokens"], two["valid"]["tokens"], two["valid"]["documents"]) == (
        one.tokens,
        one.valid.tokens,
        one.valid.documents,
    )
    assert read_metrics(tmp_path / "two")[-1]["valid_loss"] == pytest.approx(
        read_metrics(tmp_path / "one")[-1]["valid_loss"], abs=1e-4
    )


@pytest.mark.slow
def test_fsdp_trains_and_resumes_to_the_weights_of_ddp(tmp_path):
    script = ROOT / "tests" / "sharded_run.py"
    processes = [subprocess.Popen([sys.executable, script, tmp_path, rank]) for rank in "01"]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    assert_same_weights(tmp_path / "fsdp", tmp_path / "ddp", tolerance=1e-4)
