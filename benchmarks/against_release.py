"""This checkout against another, such as the last release: training each family, scoring and decoding.

Each checkout has a process that stays alive, and the two take turns at every task. Both call only public functions.
The output is each one's time, and how many times quicker this checkout is. A network's loss on held-out lines
shows that both have learnt as much.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import ROOT, make_parser, report, unpacked

NETWORK = {"preset": "small", "steps": 100, "vocab_size": 2048}
TRAININGS = {
    "causal": NETWORK,
    "causal-float32": NETWORK | {"set": {"mixed_precision": "no"}},
    "masked": NETWORK,
    "rnn": NETWORK,
    "seq2seq": NETWORK,
    "word2vec": {"epochs": 2, "tokenizer": "whitespace"},
    "ngram": {"tokenizer": "whitespace"},
}
QUICK = ("ngram", "word2vec")  # these take the whole text
TASKS = [
    *[("train", name) for name in TRAININGS],
    *[("score", family) for family in ("ngram", "causal", "rnn")],
    *[("decode", family) for family in ("ngram", "causal", "rnn")],
]


def examples_for(name: str, lines: list[str]) -> list:
    if name == "seq2seq":
        return [(line[:100], line[100:200]) for line in lines if line[100:200].strip()]
    return lines


def perform(action: str, name: str, text: Path) -> float:
    """Seconds, or for "test" a loss. It runs in a worker, whose folder holds the models that it has trained."""
    import hf_lm_course

    lines = text.read_text(encoding="utf-8").splitlines()
    if action == "train":
        examples = examples_for(name, lines if name in QUICK else lines[:8000])
        shared = {"model": name.partition("-")[0], "valid": "none", "device": "cpu", "overwrite": True}
        return hf_lm_course.train(examples, out=name, **shared, **TRAININGS[name]).train_seconds
    model = hf_lm_course.load(name, device="cpu")
    if action == "decode":
        return hf_lm_course.generate(model, "The", min_new_tokens=500, max_new_tokens=500, seed=0).seconds
    if action == "test":
        held_out = [line[:200] for line in lines[-60:]]
        result = hf_lm_course.evaluate(model, examples_for(name, held_out))
        return result.loss or result.pseudo_loss
    began = time.perf_counter()
    hf_lm_course.evaluate(model, lines if name in QUICK else lines[-600:])
    return time.perf_counter() - began


def serve(text: Path, as_program: bool) -> None:
    if as_program:  # running hf-lm sets the process up as it is for the command line
        from hf_lm_course.cli import main

        sys.argv = ["hf-lm", "--version"]
        main()
    print("ready", flush=True)
    for request in sys.stdin:
        print(perform(*json.loads(request), text), flush=True)


class Worker:
    def __init__(self, checkout: Path, folder: Path, flags: list[str]) -> None:
        folder.mkdir()
        self.log = folder / "log.txt"
        env = os.environ | {"PYTHONPATH": str(checkout.resolve()), "HF_LM_COURSE_CACHE": str(folder / "cache")}
        with self.log.open("wb") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            command = [sys.executable, str(Path(__file__).resolve()), str(checkout), *flags]
            self.process = subprocess.Popen(command, cwd=folder, env=env, text=True, **pipes)
        while self.answer() != "ready":
            pass

    def answer(self) -> str:
        line = self.process.stdout.readline()
        if not line:
            sys.exit(self.log.read_text(encoding="utf-8")[-2000:])
        return line.strip()

    def perform(self, task: tuple[str, str]) -> float:
        print(json.dumps(task), file=self.process.stdin, flush=True)
        return float(self.answer())


def compare(other: Path, data: Path, repeats: int, as_program: bool, only: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--serve", str(unpacked(data / "wikitext2" / "train.txt.xz", Path(folder)))]
        if as_program:
            flags.append("--as-program")
        theirs = Worker(other, Path(folder, "theirs"), flags)
        ours = Worker(ROOT, Path(folder, "ours"), flags)
        for task in TASKS:
            if only and task[1] not in only:
                continue
            rounds = [(theirs.perform(task), ours.perform(task)) for _ in range(repeats)]
            report(" ".join(task), *zip(*rounds, strict=True))
            if task[0] == "train" and task[1] not in QUICK:
                their_loss, our_loss = (worker.perform(("test", task[1])) for worker in (theirs, ours))
                print(f"  held-out loss: peer {their_loss:.3f}, ours {our_loss:.3f}", flush=True)
        for worker in (theirs, ours):
            worker.process.communicate()


parser = make_parser(__doc__)
parser.add_argument("checkout", type=Path)
parser.add_argument("--as-program", action="store_true", help="set each process up as hf-lm does, not as a notebook")
parser.add_argument("--only", nargs="+", choices=TRAININGS, default=[], help="the models to time")
parser.add_argument("--serve", type=Path, help="be a worker, on this text")
options = parser.parse_args()
if options.serve:
    serve(options.serve, options.as_program)
else:
    compare(options.checkout, options.data, options.repeats, options.as_program, options.only)
