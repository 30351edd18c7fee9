"""What each trick of the speedrun gains: `speedrun-mini` for a fixed time, with one thing taken away at a time.

All runs get the same time, and not the same steps, so a trick must pay for its own cost. Figures are on `valid`.
"""

import tempfile
from pathlib import Path

from common import hf_lm, make_parser, spread

EXTRAS = ["--set=ngram_embeddings=false", "--set=value_embeddings=false", "--set=token_shift=false"]
WITHOUT = {
    "nothing": [],
    "n-gram embeddings": EXTRAS[0:1],
    "value embeddings": EXTRAS[1:2],
    "token shift": EXTRAS[2:3],
    "all three": EXTRAS,
    "sampled softmax": ["--set=softmax_samples=0"],
    "the quicker optimiser": ["--set=newton_schulz_steps=5", "--set=embedding_rate=5", "--set=adam_beta2=0.95"],
    "the larger vocabulary": ["--vocab-size", "2048"],
}
parser = make_parser(__doc__, repeats=1)
parser.add_argument("--minutes", type=float, default=1)
options = parser.parse_args()
french = options.data / "french"
command = ["train", french / "train", "--valid", french / "valid", "--normalize", "--preset", "speedrun-mini"]

with tempfile.TemporaryDirectory() as cache:
    for name, flags in WITHOUT.items():
        results = []
        for seed in range(options.repeats):
            with tempfile.TemporaryDirectory() as out:
                budget = ["--minutes", options.minutes, "--seed", seed]
                results.append(hf_lm(*command, "--out", out, *budget, *flags, cache=Path(cache)).json)
        bits = spread([result["valid"]["bits_per_byte"] for result in results], ".4f")
        speed = spread([result["tokens"] / result["train_seconds"] for result in results], ",.0f")
        print(f"without {name}: {bits} bits per byte; {speed} tokens/s", flush=True)
