"""Time to nanoGPT's loss on Tiny Shakespeare, and on a CPU the loss after its whole time. One round for each seed."""

import sys
import tempfile
from pathlib import Path

import torch
from common import Measured, hf_lm, measure, parser, report, spread
from nanogpt_recipe import RECIPES, windowed_loss

import hf_lm_course

options = parser(__doc__)
options.add_argument("--device", choices=RECIPES, default="cpu")
options.add_argument("--whole-time-repeats", type=int, default=1)
asked = options.parse_args()
folder = asked.data / "shakespeare"
OURS = {
    "cpu": ["--preset", "tiny"],
    "cuda": ["--preset", "large", "--steps", 800, "--set", "dropout=0.2", "--set", "evaluations=0"],
}


def ours(seed: int, *flags: object) -> tuple[Measured, float]:
    with tempfile.TemporaryDirectory() as out:
        text = ["--sample-by", "document", "--tokenizer", "char", "--valid", "none"]
        run = hf_lm(
            "train", folder / "train.txt", "--out", out, *text, "--seed", seed, "--device", asked.device, *flags
        )
        loaded = hf_lm_course.load(out, device=asked.device)
    ids = loaded.tokenizer((folder / "valid.txt").read_text(), add_special_tokens=False).input_ids
    return run, windowed_loss(
        lambda rows: loaded.model(rows).logits, torch.tensor(ids, device=asked.device), RECIPES[asked.device]["context"]
    )


peer, quick = [], []
for seed in range(asked.repeats):
    peer.append(measure(sys.executable, Path(__file__).with_name("nanogpt_recipe.py"), folder, asked.device, seed))
    quick.append(ours(seed, *OURS[asked.device]))
print(
    f"loss: peer {spread([run.json['loss'] for run in peer], '.3f')}, ours {spread([loss for _, loss in quick], '.3f')}"
)
report("training", [run.json["train_seconds"] for run in peer], [run.json["train_seconds"] for run, _ in quick])
report("whole process", [run.seconds for run in peer], [run.seconds for run, _ in quick])
print(f"tokens read: peer {peer[0].json['tokens']:,}, ours {quick[0][0].json['tokens']:,}", flush=True)
if asked.device == "cpu" and asked.whole_time_repeats:
    losses = [
        ours(seed, "--minutes", run.json["train_seconds"] / 60)[1]
        for seed, run in enumerate(peer[: asked.whole_time_repeats])
    ]
    print(f"loss after the recipe's whole time, with --minutes alone: {spread(losses, '.3f')}")
