"""Ten minutes on French with release 1, then today's default and speedrun presets in less time and in as much.

A run's learning rate falls to zero at the end of its budget. So "n times sooner" is tested by a whole run in an n-th of
the time, which must do as well on the validation books. Each model is then scored on the test books by today's code.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import torch
from common import ROOT, make_parser, measure

import hf_lm_course
from hf_lm_course.tasks.preset_choice import operations_per_second

CORPORA = {"french": "french/{}", "wikitext2": "wikitext2/{}.txt.xz"}

parser = make_parser(__doc__)
parser.add_argument("checkout", type=Path, help="of release 1")
parser.add_argument("--corpus", choices=CORPORA, default="french")
parser.add_argument("--minutes", type=float, default=10)
parser.add_argument("--default-sooner", type=float, nargs="*", default=[1.3])
parser.add_argument("--speedrun-sooner", type=float, nargs="*", default=[2, 1])
parser.add_argument("--keep", type=Path, help="a folder in which to keep the models")
options = parser.parse_args()
train, valid, test = (
    options.data.resolve() / CORPORA[options.corpus].format(name) for name in ("train", "valid", "test")
)


def run(title: str, checkout: Path, work: Path, minutes: float, *flags: str) -> None:
    out = (options.keep or work).resolve() / f"{options.corpus}-{title}-{minutes:.2f}"
    peak = max(operations_per_second(torch.device("cpu")) for _ in range(20))
    os.environ["PYTHONPATH"] = str(checkout.resolve())
    command = ["train", train, "--valid", valid, "--out", out, "--normalize", "--minutes", minutes, *flags, "--json"]
    result = measure(sys.executable, "-P", "-m", "hf_lm_course", *command, cache=work / checkout.resolve().name).json

    record = json.loads((out / "run.json").read_text(encoding="utf-8"))
    cost = hf_lm_course.size(out)
    flops = cost.flops_per_token[cost.context]
    if samples := record["values"].get("softmax_samples"):  # only the arithmetic that is really done counts
        flops -= 2 * record["values"]["hidden_size"] * (record["values"]["vocab_size"] - samples)
    speed = result["tokens"] / result["train_seconds"]
    print(
        f"{title} ({record['preset']}), {result['train_seconds']:.0f} s: {result['valid']['bits_per_byte']:.4f} "
        f"bits per byte on valid, {hf_lm_course.evaluate(out, test).bits_per_byte:.4f} on test; {speed:,.0f} tokens/s, "
        f"{3 * flops * speed / peak:.0%} of a matrix product's {peak / 1e9:.0f} GFLOP/s",
        flush=True,
    )


with tempfile.TemporaryDirectory() as folder:
    run("release-1", options.checkout, Path(folder), options.minutes)
    for sooner in options.default_sooner:
        run("default", ROOT, Path(folder), options.minutes / sooner)
    for sooner in options.speedrun_sooner:
        run("speedrun", ROOT, Path(folder), options.minutes / sooner, "--preset", "speedrun")
