"""Time to nanoGPT's loss on Tiny Shakespeare, and on a CPU the loss after its whole time. One round for each seed."""

import sys
import tempfile
from pathlib import Path

import torch
from common import Measured, hf_lm, make_parser, measure, report, spread
from nanogpt_recipe import RECIPES, windowed_loss

import hf_lm_course

parser = make_parser(__doc__)
parser.add_argument("--device", choices=RECIPES, default="cpu")
parser.add_argument("--whole-time-repeats", type=int, default=1)
parser.add_argument("--peer-steps", type=int, help="shorten the recipe; the whole-time runs are then left out")
parser.add_argument("--our-steps", type=int)
options = parser.parse_args()
SPEEDRUN_STEPS = 60
folder = options.data / "shakespeare"


def run_peer(seed: int) -> Measured:
    flags = ["--steps", options.peer_steps] if options.peer_steps else []
    return measure(sys.executable, Path(__file__).with_name("nanogpt_recipe.py"), folder, options.device, seed, *flags)


def run_ours(seed: int, *flags: object) -> tuple[Measured, float]:
    """The run, and its loss as the peer's is measured."""
    shared = ["--sample-by", "document", "--tokenizer", "char", "--valid", "none", "--device", options.device]
    with tempfile.TemporaryDirectory() as out:
        run = hf_lm("train", folder / "train.txt", "--out", out, "--seed", seed, *shared, *flags)
        loaded = hf_lm_course.load(out, device=options.device)
    text = (folder / "valid.txt").read_text(encoding="utf-8")
    ids = torch.tensor(loaded.tokenizer(text, add_special_tokens=False, verbose=False).input_ids, device=options.device)
    return run, windowed_loss(loaded.model, ids, RECIPES[options.device].context)


def our_recipes() -> dict[str, list[object]]:
    if options.device == "cuda":
        steps = options.our_steps or 800
        return {"large": ["--preset", "large", "--steps", steps, "--set", "dropout=0.2", "--set", "evaluations=0"]}
    if options.our_steps:
        return {"tiny": ["--preset", "tiny", "--steps", options.our_steps]}
    return {"tiny": ["--preset", "tiny"], "speedrun": ["--preset", "speedrun-tiny", "--steps", SPEEDRUN_STEPS]}


peer = []
results: dict[str, list[tuple[Measured, float]]] = {name: [] for name in our_recipes()}
for seed in range(options.repeats):
    peer.append(run_peer(seed))
    for name, flags in our_recipes().items():
        results[name].append(run_ours(seed, *flags))

peer_losses = [run.json["loss"] for run in peer]
peer_seconds = [run.json["train_seconds"] for run in peer]
for name, rounds in results.items():
    ours, our_losses = zip(*rounds, strict=True)
    print(f"{name}, loss: peer {spread(peer_losses, '.3f')}, ours {spread(our_losses, '.3f')}")
    report("training", peer_seconds, [run.json["train_seconds"] for run in ours])
    report("whole process", [run.seconds for run in peer], [run.seconds for run in ours])
    print(f"tokens read: peer {peer[0].json['tokens']:,}, ours {ours[0].json['tokens']:,}")
    print(f"our GFLOP/s: {spread([run.json['flops'] / run.json['train_seconds'] / 1e9 for run in ours])}", flush=True)

if options.device == "cpu" and options.whole_time_repeats and not options.peer_steps:
    losses = []
    for seed, seconds in enumerate(peer_seconds[: options.whole_time_repeats]):
        _, loss = run_ours(seed, "--minutes", seconds / 60)
        losses.append(loss)
    print(f"loss after the recipe's whole time, with --minutes alone: {spread(losses, '.3f')}")
