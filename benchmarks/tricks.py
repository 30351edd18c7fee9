"""What each trick gains: `speedrun-mini` on French, with one thing taken away at a time. Figures are on `valid`.

A single part gains less than a shared machine's speed drifts, so the parts are compared after the same steps.
The tricks that save time are compared after the same time.
"""

import tempfile
from pathlib import Path

from common import hf_lm, make_parser, spread

NO_NGRAMS = "--set=ngram_embeddings=false"
NO_SHIFT = "--set=token_shift=false"
BUDGETS = {"steps": 300, "minutes": 1}
WITHOUT = {
    "steps": {"nothing": [], "n-gram embeddings": [NO_NGRAMS], "shift": [NO_SHIFT]},
    "minutes": {
        "nothing": [],
        "both parts": [NO_NGRAMS, NO_SHIFT],
        "sampled softmax": ["--set=softmax_samples=0"],
        "the quicker optimiser": ["--set=newton_schulz_steps=5", "--set=embedding_rate=5", "--set=adam_beta2=0.95"],
        "the larger vocabulary": ["--vocab-size", "2048"],
    },
}
parser = make_parser(__doc__, repeats=1)
parser.add_argument("--budgets", nargs="+", choices=BUDGETS, default=list(BUDGETS))
options = parser.parse_args()
french = options.data / "french"
command = ["train", french / "train", "--valid", french / "valid", "--normalize", "--preset", "speedrun-mini"]


def run(flags: list[object], cache: Path) -> dict:
    with tempfile.TemporaryDirectory() as out:
        return hf_lm(*command, "--out", out, *flags, cache=cache).json


with tempfile.TemporaryDirectory() as folder:
    for unit in options.budgets:
        budget = [f"--{unit}", BUDGETS[unit]]
        for name, flags in WITHOUT[unit].items():
            results = [run([*budget, *flags, "--seed", seed], Path(folder)) for seed in range(options.repeats)]
            bits = spread([result["valid"]["bits_per_byte"] for result in results], ".4f")
            speed = spread([result["tokens"] / result["train_seconds"] for result in results], ",.0f")
            print(f"the same {unit}, without {name}: {bits} bits per byte; {speed} tokens/s", flush=True)
