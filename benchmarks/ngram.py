"""N-grams against KenLM: the same probabilities on WikiText-2, then a 5-gram of enwiki built and queried."""

import math
import os
import re
import tempfile
import time
from pathlib import Path

import numpy as np
from common import hf_lm, measure, parser, report, unpacked

import hf_lm_course
from hf_lm_course.corpus import read_corpus
from hf_lm_course.inference.causal_scores import causal_log_probs
from hf_lm_course.tokenization.ids import tokenize_corpus

options = parser(__doc__)
options.add_argument("--kenlm", type=Path, required=True, help="the folder of lmplz, build_binary and query")
options.add_argument("--only", choices=["agreement", "speed"])
asked = options.parse_args()
NGRAM = ["--model", "ngram", "--tokenizer", "whitespace", "--valid", "none", "--overwrite"]


def lmplz(text: Path, order: int, arpa: Path) -> list:
    return [asked.kenlm / "lmplz", "-o", order, "-S", "4G", "-T", arpa.parent, "--text", text, "--arpa", arpa]


def their_scores(arpa: Path, text: Path) -> np.ndarray:
    printed = measure(asked.kenlm / "query", "-v", "word", arpa, stdin=text).output
    return np.array(re.findall(r"=\d+ \d+ (\S+)\t", printed), float)


def our_scores(folder: Path, text: Path) -> np.ndarray:
    loaded = hf_lm_course.load(folder)
    stream = tokenize_corpus(read_corpus(text), loaded.tokenizer)
    return np.delete(causal_log_probs(loaded, stream), stream.offsets[:-1]) / math.log(10)


def agreement(work: Path) -> None:
    train, test = (unpacked(asked.data / "wikitext2" / f"{name}.txt.xz", work) for name in ("train", "test"))
    for order in (3, 5):
        measure(*lmplz(train, order, work / "theirs.arpa"))
        hf_lm_course.train(
            train,
            out=work / "ours",
            model="ngram",
            tokenizer="whitespace",
            valid="none",
            overwrite=True,
            set={"order": order},
        )
        hf_lm_course.export_model(work / "ours", format="arpa", out=work / "ours.arpa", overwrite=True)
        hf_lm_course.import_model(work / "theirs.arpa", out=work / "theirs", overwrite=True)
        theirs, ours = their_scores(work / "theirs.arpa", test), our_scores(work / "ours", test)
        print(
            f"order {order}, {len(ours):,} tokens: perplexity {10 ** -theirs.mean():.3f} in KenLM, "
            f"{10 ** -ours.mean():.3f} here"
        )
        gaps = (
            abs(their_scores(work / "ours.arpa", test) - ours).max(),
            abs(our_scores(work / "theirs", test) - theirs).max(),
        )
        print(f"  largest gap in log10 on a word: {gaps[0]:.1e} on our file, {gaps[1]:.1e} on theirs", flush=True)


def speed(work: Path) -> None:
    text, arpa, binary = (
        unpacked(asked.data / "enwiki" / "enwiki.txt.xz", work),
        work / "wiki.arpa",
        work / "wiki.binary",
    )
    rounds = []
    for _ in range(asked.repeats):
        counting, packing = measure(*lmplz(text, 5, arpa)), measure(asked.kenlm / "build_binary", arpa, binary)
        ours = hf_lm("train", text, "--out", work / "wiki", *NGRAM, order=5)
        loading = measure(asked.kenlm / "query", "-v", "summary", binary).seconds
        querying = measure(asked.kenlm / "query", "-v", "summary", binary, stdin=text).seconds - loading
        with tempfile.TemporaryDirectory() as os.environ["HF_LM_COURSE_CACHE"]:
            loaded = hf_lm_course.load(work / "wiki")
            began = time.perf_counter()
            thousands = hf_lm_course.evaluate(loaded, text).tokens / 1e3
            scoring = time.perf_counter() - began
        del loaded
        rounds.append(
            [
                (counting.seconds + packing.seconds, ours.seconds),
                (max(counting.peak_bytes, packing.peak_bytes) / 1e6, ours.peak_bytes / 1e6),
                (binary.stat().st_size / 1e6, sum(file.stat().st_size for file in (work / "wiki").iterdir()) / 1e6),
                (thousands / querying, thousands / scoring),
            ]
        )
    names = {"build": "s", "peak memory": "MB", "size": "MB", "scoring, from the text file": "thousand words/s"}
    for (name, unit), pairs in zip(names.items(), zip(*rounds, strict=True), strict=True):
        report(name, *zip(*pairs, strict=True), unit)


for part in (agreement, speed):
    if asked.only in (None, part.__name__):
        with tempfile.TemporaryDirectory() as folder:
            part(Path(folder))
