"""Is reasoning hard? Three-digit sums, written in three ways; then voting; then GRPO from a half-trained model."""

import argparse
import tempfile
from pathlib import Path

from common import spread

import hf_lm_course

WRITINGS = ["sample:sums", "sample:sums-reversed", "sample:sums-steps"]
SHORT_STEPS = 250
LONG_STEPS = 600
SAMPLES = 8

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", type=int, default=3)
options = parser.parse_args()
seeds = range(options.seeds)
folder = tempfile.TemporaryDirectory()


def trained(writing: str, steps: int, seed: int) -> Path:
    out = Path(folder.name, f"{writing.removeprefix('sample:')}-{steps}-{seed}")
    if not out.exists():
        hf_lm_course.train(writing, valid="none", steps=steps, seed=seed, out=out)
    return out


def report(name: str, writing: str, models: list[str | Path]) -> None:
    tests = [hf_lm_course.evaluate(model, f"{writing}@test", samples=SAMPLES) for model in models]
    longer = [hf_lm_course.evaluate(model, f"{writing}@longer") for model in models]
    figures = {
        "greedy": [test.exact_match for test in tests],
        "majority": [test.majority for test in tests],
        f"pass@{SAMPLES}": [test.pass_at_n for test in tests],
        "four digits": [test.exact_match for test in longer],
    }
    print(f"{name}: " + "; ".join(f"{what} {spread(shares, '.1%')}" for what, shares in figures.items()), flush=True)


for steps, writings in [(SHORT_STEPS, WRITINGS), (LONG_STEPS, WRITINGS[:2])]:
    for writing in writings:
        report(f"{writing}, {steps} steps", writing, [trained(writing, steps, seed) for seed in seeds])

runs = [
    hf_lm_course.finetune(
        trained("sample:sums", SHORT_STEPS, seed),
        "sample:sums",
        task="reward",
        valid="none",
        seed=seed,
        out=Path(folder.name, f"rewarded-{seed}"),
    )
    for seed in seeds
]
report(f"sample:sums, {SHORT_STEPS} steps and then GRPO", "sample:sums", [run.path for run in runs])
print(f"GRPO took {spread([run.train_seconds for run in runs], '.0f')} s.")
