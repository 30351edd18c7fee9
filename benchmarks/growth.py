"""Time and peak memory of each family, as a whole process, on french/train and on ten times as much.

Each further copy has the words of its lines shuffled, so that it brings new n-grams: more than real text would.
The families share one cache at each size, so the first to use a tokenizer pays for learning it and for tokenizing.
"""

import random
import tempfile
from pathlib import Path

from common import hf_lm, parser

from hf_lm_course.corpus import read_corpus

options = parser(__doc__)
options.add_argument("--copies", type=int, nargs="*", default=[1, 10])
asked = options.parse_args()
BUDGETS = {
    "causal": ["--steps", 20],
    "rnn": ["--steps", 20],
    "masked": ["--steps", 20],
    "word2vec": ["--epochs", 1],
    "ngram": [],
}
books, draw = list(read_corpus(asked.data / "french" / "train")), random.Random(0)


def run(title: str, work: Path, family: str) -> None:
    found = hf_lm(
        "train",
        work / "text.txt",
        "--out",
        work / family,
        "--model",
        family,
        "--valid",
        "none",
        *BUDGETS[family],
        cache=work / "cache",
    )
    print(
        f"{title}, {family}: {found.seconds:.0f} s in all, {found.json['train_seconds']:.1f} s training, "
        f"{found.peak_bytes / 1e9:.2f} GB",
        flush=True,
    )


for copies in asked.copies:
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "text.txt").open("w", encoding="utf-8") as file:
            for copy in range(copies):
                file.writelines(
                    " ".join(draw.sample(words, len(words)) if copy else words) + "\n"
                    for words in map(str.split, books)
                )
        for family in BUDGETS:
            run(f"{copies} x", Path(folder), family)
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "text.txt").write_text(" ".join(books * 3), encoding="utf-8")
    run("100 MB on one line", Path(folder), "causal")
