"""Runs that were begun under other defaults: python tests/support/earlier_runs.py, with that package on the path.

For each, it keeps the record and the checkpoint of a start, and the loss that the same package reaches on resuming.
"""

import json
import shutil
import tempfile
import textwrap
from pathlib import Path

import hf_lm_course

FIXTURES = Path(__file__).parents[1] / "fixtures"
BEGUN = FIXTURES / "defaults-1"
ANIMALS = ["renard", "loup", "chat", "coq", "bœuf", "cerf", "rat"]
SENTENCES = [
    f"Le {one}, cet e\u0301té, suit l’{'â' * len(one)}ne et le {other}\u00ad." for one in ANIMALS for other in ANIMALS
]
BOOK = "\n\n".join(textwrap.fill(" ".join(SENTENCES[start : start + 7]), 60) for start in range(42))
LABELLED = "text\tlabel\n" + "\n".join(f"{text}\t{len(text) % 2}" for text in SENTENCES[:20] * 2)
SHAPE = {"hidden_size": 4, "num_attention_heads": 2, "num_hidden_layers": 1, "max_position_embeddings": 16}


def written(out, name, text):
    path = out.parent / name
    path.write_bytes(text.encode())
    return path


def book(out, **budget):
    result = hf_lm_course.train(written(out, "book.txt", BOOK), out=out, seed=1, set=SHAPE, tokenizer="word", **budget)
    return result.valid.loss


def normalized(out, **budget):
    options = {"normalize": True, "tokenizer": "word", "model": "rnn", "set": {"hidden_size": 4}}
    return hf_lm_course.train(written(out, "book.txt", BOOK), out=out, **options, **budget).valid.loss


def classifier(out, **budget):
    options = {"task": "classify", "lora": True, "seed": 1, "set": {"lora_rank": 1}}
    data = written(out, "data.tsv", LABELLED)
    result = hf_lm_course.finetune(FIXTURES / "format-1" / "masked", data, out=out, **options, **budget)
    return result.history[-1]["valid_loss"] + result.history[-1]["loss"]


def comparison(out, steps, resume=False):
    """Only its record is kept, so each model is trained on resuming."""
    options = {"models": "ngram", "vary": {"order": [2, 3]}, "seed": 1, "resume": resume}
    return hf_lm_course.compare(written(out, "book.txt", BOOK), out=out, **options)[0].bits_per_byte


RUNS = [book, normalized, classifier, comparison]


def record(run, work):
    out = work / run.__name__
    run(out, steps=3)
    kept = BEGUN / run.__name__
    for name in ("run.json", "comparison.json", "metrics.jsonl", "checkpoint/state.safetensors"):
        if (out / name).exists():
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
            (kept / name).write_bytes((out / name).read_bytes().replace(bytes(work), b"."))
    shutil.rmtree(out)
    return run(shutil.copytree(kept, out), steps=6, resume=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        losses = {run.__name__: record(run, Path(folder)) for run in RUNS}
    (BEGUN / "expected.json").write_text(json.dumps(losses, indent=2) + "\n")
