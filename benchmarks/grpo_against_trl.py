"""The time that GRPO takes to reach a reward on sums, ours and TRL's, from the same half-trained model.

Both draw groups of the same size for as many prompts. TRL has AdamW, at each of a few rates, and its best one counts.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path
from statistics import fmean

from datasets import load_dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

import hf_lm_course

WINDOW = 10  # records, over which the reward is averaged

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--rates", type=float, nargs="+", default=[3e-4, 1e-3])
parser.add_argument("--minutes", type=float, default=3)
options = parser.parse_args()
folder = Path(tempfile.mkdtemp())

Curve = list[tuple[float, float]]  # seconds, and the mean reward of a step


def smoothed(curve: Curve) -> Curve:
    return [
        (curve[end - 1][0], fmean(reward for _, reward in curve[end - WINDOW : end]))
        for end in range(WINDOW, len(curve) + 1)
    ]


class Clock(TrainerCallback):
    def on_train_begin(self, *_: object, **__: object) -> None:
        self.start = time.perf_counter()
        self.curve: Curve = []

    def on_log(self, args: object, state: object, control: object, logs: dict, **_: object) -> None:
        if "reward" in logs:
            self.curve.append((time.perf_counter() - self.start, logs["reward"]))
            control.should_training_stop = self.curve[-1][0] > 60 * options.minutes


def is_right(completions: list[str], answer: list[str], **_: object) -> list[float]:
    return [float(completion.strip() == right) for completion, right in zip(completions, answer, strict=True)]


def with_trl(rate: float, values: dict) -> Curve:
    loaded = hf_lm_course.load(folder / "half")
    settings = GRPOConfig(
        folder / "trl",
        learning_rate=rate,
        lr_scheduler_type="constant",
        max_steps=100_000,
        per_device_train_batch_size=values["batch_size"] * values["group_size"],
        num_generations=values["group_size"],
        max_completion_length=16,
        beta=values["kl_weight"],
        gradient_checkpointing=False,
        logging_steps=3,
        save_strategy="no",
        disable_tqdm=True,
        bf16=False,
        report_to=[],
    )
    data = load_dataset("json", data_files=str(hf_lm_course.corpus_file("sample:sums")), split="train")
    clock = Clock()
    GRPOTrainer(loaded.model, is_right, settings, data, processing_class=loaded.tokenizer, callbacks=[clock]).train()
    return smoothed(clock.curve)


hf_lm_course.train("sample:sums", valid="none", steps=250, out=folder / "half")
run = hf_lm_course.finetune(folder / "half", "sample:sums", task="reward", valid="none", out=folder / "ours")
ours = smoothed([(entry["seconds"], entry["reward"]) for entry in run.history])
values = json.loads((folder / "ours" / "run.json").read_text(encoding="utf-8"))["values"]
print(f"Ours: a reward of {ours[-1][1]:.3f} after {ours[-1][0]:.0f} s")
for rate in options.rates:
    seconds, best = max(with_trl(rate, values), key=lambda point: point[1])
    our_time = next((f"{when:.0f} s" for when, reward in ours if reward >= best), "never")
    print(f"TRL at {rate:g}: its best reward is {best:.3f}, after {seconds:.0f} s. Ours reaches that in {our_time}.")
