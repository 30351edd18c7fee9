"""The defaults on a text of one's own, from a few chapters to a shelf of novels: the Transformer against the 5-gram.

Each model is trained with no option, as a whole process, on the start of a text. It is scored on the text's last 300
lines, or on the corpus's own held-out books. The defaults were tuned on other books than these.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from common import ROOT, measure

import hf_lm_course
from hf_lm_course.corpus.documents import first_bytes
from hf_lm_course.corpus.downloads import corpora_folder
from hf_lm_course.corpus.named import manifest

HELD_OUT_LINES = 300
VOCABULARIES = [400, 500, 700, 1024, 2048, 4096, 8192]


class Text(NamedTuple):
    train: Path
    test: Path
    sample_by: str | None = None


def novels(work: Path, size: int, *books: str) -> Text:
    hf_lm_course.corpus_file("corpus:french")  # which downloads them
    folder = corpora_folder() / "downloads" / manifest()["french"].source
    whole = "\n".join((folder / book).read_text(encoding="utf-8") for book in books)
    lines = [line.strip() for line in whole.split("\n") if line.strip()]
    text = Text(work / f"train-{size}.txt", work / f"test-{size}.txt")
    text.train.write_text("\n".join(first_bytes(lines[:-HELD_OUT_LINES], size)), encoding="utf-8")
    text.test.write_text("\n".join(lines[-HELD_OUT_LINES:]), encoding="utf-8")
    return text


def named(corpus: str, test: str, sample_by: str | None = None) -> Text:
    return Text(hf_lm_course.corpus_file(corpus), hf_lm_course.corpus_file(f"{corpus}@{test}"), sample_by)


TEXTS = {
    "50kB": lambda work: novels(work, 50_000, "FRA01302_Flaubert.txt"),
    "300kB": lambda work: novels(work, 300_000, "FRA01302_Flaubert.txt"),
    "2MB": lambda work: novels(work, 2_000_000, "FRA01801_Gay.txt", "FRA04901_Dumas.txt"),
    "29MB": lambda work: named("corpus:french", "test"),
    "english": lambda work: named("corpus:shakespeare", "valid", "document"),
}


def bits_per_byte(model: Path, text: Text) -> float:
    return hf_lm_course.evaluate(model, text.test, sample_by=text.sample_by).bits_per_byte


def train_by_default(checkout: Path, family: str, text: Text, out: Path) -> str:
    os.environ["PYTHONPATH"] = str(checkout.resolve())
    flags = ["--sample-by", text.sample_by] if text.sample_by else []
    command = ["train", text.train, *flags, "--model", family, "--out", out, "--overwrite", "--json"]
    run = measure(sys.executable, "-P", "-m", "hf_lm_course", *command)
    tokens = len(hf_lm_course.load(out).tokenizer)
    return f"{bits_per_byte(out, text):.3f} bits per byte, {tokens} tokens, {run.seconds:.0f} s"


def best_vocabulary(text: Text, out: Path) -> str:
    """Characters alone are the smallest vocabulary of all."""
    choices = [{"tokenizer": "char"}, *({"vocab_size": size} for size in VOCABULARIES)]
    if text.train.stat().st_size > 10_000_000:
        choices = choices[-4:]
    figures = {}
    for choice in choices:
        hf_lm_course.train(text.train, out=out, model="ngram", sample_by=text.sample_by, overwrite=True, **choice)
        [name] = choice.values()
        figures[name] = bits_per_byte(out, text)
    return ", ".join(f"{name}: {figure:.3f}" for name, figure in figures.items())


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--texts", nargs="+", choices=TEXTS, default=list(TEXTS))
parser.add_argument("--models", nargs="*", default=["ngram", "causal"])
parser.add_argument("--checkout", type=Path, default=ROOT, help="train with another version of the package")
parser.add_argument("--no-vocabularies", action="store_true", help="leave out the 5-gram's other vocabularies")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as folder:
    work = Path(folder)
    for name in options.texts:
        text = TEXTS[name](work)
        for family in options.models:
            print(f"{name}, {family}: {train_by_default(options.checkout, family, text, work / 'model')}", flush=True)
        if not options.no_vocabularies:
            print(f"{name}, the 5-gram by its vocabulary: {best_vocabulary(text, work / 'model')}", flush=True)
