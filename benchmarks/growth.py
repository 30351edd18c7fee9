"""Time and peak memory of each family, as a whole process, on french/train and on ten times as much.

Each further copy has the words of its lines shuffled, so that it brings new n-grams: more than real text would.
The families share one cache at each size, so the first to use a tokenizer pays for learning it and for tokenizing.
"""

import random
import tempfile
from pathlib import Path

from common import hf_lm, make_parser

from hf_lm_course.corpus import read_corpus

parser = make_parser(__doc__)
parser.add_argument("--copies", type=int, nargs="*", default=[1, 10])
parser.add_argument("--only", help="one family, and no corpus on one line")
options = parser.parse_args()
BUDGETS = {
    "causal": ["--steps", 20],
    "rnn": ["--steps", 20],
    "masked": ["--steps", 20],
    "word2vec": ["--epochs", 1],
    "ngram": ["--memory", "2GB"],
}
books = list(read_corpus(options.data / "french" / "train"))
rng = random.Random(0)


def write_copies(path: Path, copies: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        for copy in range(copies):
            for line in books:
                words = line.split()
                if copy > 0:
                    words = rng.sample(words, len(words))
                file.write(" ".join(words) + "\n")


def run(title: str, work: Path, family: str) -> None:
    flags = ["--out", work / family, "--model", family, "--valid", "none", *BUDGETS[family]]
    found = hf_lm("train", work / "text.txt", *flags, cache=work / "cache")
    times = f"{found.seconds:.0f} s in all, {found.json['train_seconds']:.1f} s training"
    print(
        f"{title}, {family}: {times}, {found.peak_bytes / 1e9:.2f} GB; {found.json['parameters']:,} parameters",
        flush=True,
    )


for copies in options.copies:
    with tempfile.TemporaryDirectory() as folder:
        write_copies(Path(folder, "text.txt"), copies)
        for family in [options.only] if options.only else BUDGETS:
            run(f"{copies} x", Path(folder), family)
if not options.only:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "text.txt").write_text(" ".join(books * 3), encoding="utf-8")
        run("100 MB on one line", Path(folder), "causal")
