"""Real processes: kills, two that train together, and the program's own pipes."""

import json
import os
import random
import socket
import subprocess
import sys
import time

import psutil
import pytest
import torch

from hf_lm_course import train
from hf_lm_course.training.run import read_metrics
from tests.support.helpers import PAIRS, ROOT, SENTENCES, TRANSLATORS, assert_same_weights, run_python, write

SETTINGS = {"hidden_size": 32, "batch_size": 6}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the processes meet on Linux's loopback interface")


def train_command(corpus, out, family, steps, settings):
    command = ["-m", "hf_lm_course", "train", corpus, "--out", out, "--json", "--device", "cpu"]
    command += ["--model", family, "--preset", "tiny", "--steps", steps]
    return command + [f"--set={key}={value}" for key, value in settings.items()]


def two_processes():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    return ["-m", "torch.distributed.run", "--nproc_per_node", 2, "--master_addr", "127.0.0.1", "--master_port", port]


def kill_when(arguments, ready, **options):
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stderr=subprocess.DEVNULL, **options)
    while not ready():
        assert process.poll() is None, "it ended before it could be killed"
        time.sleep(0.0002)
    for each in [*psutil.Process(process.pid).children(recursive=True), process]:
        each.kill()
    assert process.wait() != 0


def reached(folder, step):
    return any(entry["step"] >= step for entry in read_metrics(folder))


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=pytest.mark.slow if seed < 3 else pytest.mark.release) for seed in range(20)]
)
def test_a_killed_run_resumes_to_the_weights_of_a_whole_one(corpus, tmp_path, seed):
    family = ["masked", "rnn", "causal"][seed % 3]
    step = random.Random(seed).randrange(4, 30)
    settings = SETTINGS | {"dropout": 0.1}
    cut = tmp_path / "cut"
    command = [*train_command(corpus, cut, family, 60, settings), "--save-every", 3]

    def is_saving():
        return any((cut / "checkpoint").glob(".partial-*"))

    if seed % 2 == 0:
        kill_when(command, lambda: reached(cut, step) and is_saving())
    else:
        kill_when(command, lambda: reached(cut, step))
    resumed = json.loads(run_python(*command, "--resume"))
    assert step - 3 <= resumed["resumed_from_step"] < 60
    train(corpus, out=tmp_path / "whole", model=family, preset="tiny", steps=60, set=settings, device="cpu")
    assert_same_weights(cut, tmp_path / "whole")
    assert not is_saving()


@on_linux
@pytest.mark.slow
@pytest.mark.parametrize("family", ["causal", "rnn", "seq2seq"])
def test_two_processes_give_the_weights_of_one_and_resume_after_a_kill(corpus, tmp_path, family):
    if family in TRANSLATORS:
        corpus = write(tmp_path, "pairs.tsv", "\n".join(map("\t".join, [("source", "target"), *PAIRS])))
    settings = SETTINGS | {"batch_size": 5, "learning_rate": 0.005}
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    command = [*train_command(corpus, tmp_path / "two", family, 30, settings), "--save-every", 5]
    kill_when([*two_processes(), *command], lambda: reached(tmp_path / "two", 7), env=env)
    printed = run_python(*two_processes(), *command, "--resume", env=env)
    two = json.loads(printed)  # one JSON value, so one process printed
    one = train(corpus, out=tmp_path / "one", model=family, preset="tiny", steps=30, set=settings, device="cpu")

    assert two["resumed_from_step"] >= 5
    assert_same_weights(tmp_path / "one", tmp_path / "two", tolerance=1e-3)
    assert two["tokens"] == one.tokens
    assert two["valid"]["tokens"] == one.valid.tokens
    assert two["valid"]["documents"] == one.valid.documents
    expected_loss = read_metrics(tmp_path / "one")[-1]["valid_loss"]
    assert read_metrics(tmp_path / "two")[-1]["valid_loss"] == pytest.approx(expected_loss, abs=1e-4)


@on_linux
@pytest.mark.slow
def test_fsdp_resumes_to_the_weights_of_ddp_and_idle_experts_stay_in_step(tmp_path):
    command = [sys.executable, "-m", "tests.support.sharded_run", tmp_path]
    processes = [subprocess.Popen([*command, rank], cwd=ROOT) for rank in "01"]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    assert_same_weights(tmp_path / "fsdp", tmp_path / "ddp", tolerance=1e-4)
    first, second = (torch.load(tmp_path / f"experts-{rank}.pt") for rank in "01")
    torch.testing.assert_close(first, second, atol=0, rtol=0)


@pytest.mark.slow
def test_the_program_writes_utf8_on_a_pipe_whatever_the_code_page(trained):
    command = [sys.executable, "-m", "hf_lm_course", "score", trained("ngram"), "Le roi 狐"]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, check=True)
    assert "狐" in done.stdout.decode("utf-8")


@pytest.mark.slow
def test_the_program_reads_utf8_and_lets_threads_sleep_unless_told_otherwise():
    program = """
import os, sys
from hf_lm_course.cli import main
sys.argv = ["hf-lm", "--version"]
main()
print("torch" in sys.modules, os.environ.get("KMP_BLOCKTIME"), ascii(input()))
"""
    env = {name: value for name, value in os.environ.items() if name not in ("OMP_WAIT_POLICY", "KMP_BLOCKTIME")}
    env["PYTHONIOENCODING"] = "cp1252"

    def run(data, **variables):
        return subprocess.run([sys.executable, "-c", program], input=data, capture_output=True, env=env | variables)

    assert b"False 0 '\\xe9'" in run("é".encode("utf-8-sig")).stdout
    assert b"False None 'e'" in run(b"e", OMP_WAIT_POLICY="ACTIVE").stdout
    assert b"The standard input is not UTF-8" in run("été".encode("cp1252")).stderr


@pytest.mark.slow
@on_linux
@pytest.mark.parametrize("task", ["prefer", "reward"])
def test_post_training_in_two_processes_ends_where_one_does(trained, cli, tmp_path, task):
    rows = "".join(f"{text.split()[0]} {text.split()[1]};dort.;mange.\n" for text in SENTENCES[:7])
    data = write(tmp_path, "a.csv", f"prompt;chosen;rejected\n{rows}")
    arguments = [
        "finetune",
        trained("causal"),
        data,
        "--task",
        task,
        "--valid",
        "none",
        "--steps",
        4,
        "--device",
        "cpu",
    ]
    arguments += ["--set", "batch_size=3"]
    if task == "reward":
        file = write(tmp_path, "mine.py", "def length(prompt, completion, **columns):\n    return len(completion)\n")
        arguments += ["--reward", f"{file}:length"]
    cli(*arguments, "--out", tmp_path / "one")
    command = [*two_processes(), "-m", "hf_lm_course", *arguments, "--out", tmp_path / "two"]
    run_python(*command, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    assert_same_weights(tmp_path / "one", tmp_path / "two", 1e-3)
