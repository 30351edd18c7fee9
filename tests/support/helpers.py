"""What several test files use."""

import math
import os
import re
import subprocess
import sys
from html import unescape
from itertools import islice
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from hf_lm_course import families
from hf_lm_course.corpus import read_corpus
from hf_lm_course.corpus.samples import generated_french
from hf_lm_course.formats.arpa import read_arpa
from hf_lm_course.tokenization.folding import choose_folds
from hf_lm_course.tokenization.learn import learn_tokenizer

ROOT = Path(__file__).parents[2]
SENTENCES = list(islice(generated_french(), 1500))
TRANSLATORS = ["seq2seq", "rnn-seq2seq"]
FAMILIES = [name for name in families.FAMILIES if name not in TRANSLATORS]  # those of plain text
CAUSAL_FAMILIES = ["ngram", "rnn", "causal"]
_TRANSFORMER = {"hidden_size": 32, "max_position_embeddings": 32}
SMALL = {
    "ngram": {},
    "word2vec": {"hidden_size": 16, "subsample": 0, "threads": 1},
    "rnn": {"hidden_size": 32, "sequence_length": 16},
    "causal": _TRANSFORMER,
    "masked": _TRANSFORMER,
    "seq2seq": {"hidden_size": 32, "batch_size": 32},
    "rnn-seq2seq": {"hidden_size": 32, "batch_size": 32},
}
# The target is the source with its first word moved to the end, in capitals.
PAIRS = [(text, f"{text.partition(' ')[2]} {text.split()[0].upper()}") for text in SENTENCES if len(text) < 45]


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the real data is not beside the checkout, in ../shared/data/{name}")
    return path


def random_model(family, **settings):
    """A small model in which every weight and statistic is random, so that nothing hides behind a 0 or a 1."""
    torch.manual_seed(0)
    shape = {
        "vocab_size": 24,
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "bos_token_id": 2,
        "eos_token_id": 3,
        "pad_token_id": 0,
    }
    if not family.startswith("rnn"):
        shape |= {"num_attention_heads": 2, "max_position_embeddings": 32}
    record = families.FAMILIES[family]
    model = record.build(record.config_class(**shape | settings))
    for name, tensor in model.state_dict().items():
        if tensor.ndim > 1 and "running" not in name:
            continue
        if name.endswith(("weight", "var")):
            tensor.uniform_(0.5, 1.5)
        else:
            tensor.normal_(std=0.2)
    return model.eval()


def tokenizer_for(texts, kind="bpe", normalize=False, **options):
    corpus = read_corpus(iter(texts))
    return learn_tokenizer(corpus, kind, folds=choose_folds(corpus, kind, normalize), **options)


def written_model(folder, *orders):
    """An n-gram model from probabilities set by hand: one {"a b": p or (p, back-off weight)} for each order."""
    lines = ["\\data\\", *(f"ngram {n}={len(grams)}" for n, grams in enumerate(orders, 1))]
    for n, grams in enumerate(orders, 1):
        lines.append(f"\\{n}-grams:")
        for gram, figures in grams.items():
            logs = [
                math.log10(figure) if figure else -99
                for figure in (figures if isinstance(figures, tuple) else [figures])
            ]
            lines.append("\t".join(map(str, [logs[0], gram, *logs[1:]])))
    (folder / "written.arpa").write_text("\n".join([*lines, "\\end\\"]), encoding="utf-8")
    return read_arpa(folder / "written.arpa")


def weights(folder):
    return load_file(Path(folder) / "model.safetensors")


def assert_same_weights(first, second, tolerance=0.0):
    torch.testing.assert_close(weights(first), weights(second), atol=tolerance, rtol=0)


def run_python(*arguments, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=280, **options
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def write(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


posix_only = pytest.mark.skipif(os.name != "posix", reason="links and modes need rights that Windows may not give")


def contents(path):
    """The bytes of a file, or those of each visible file below a folder."""
    if path.is_file():
        return {"": path.read_bytes()}
    names = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
    visible = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    return {name.as_posix(): (path / name).read_bytes() for name in visible}


def words_of(picture):
    """What a reader sees, with one space between its parts."""
    return " ".join(unescape(re.sub(r"<style>.*?</style>|<title>.*?</title>|<[^>]*>", " ", picture)).split())


def matching(folder, pattern):
    """The files of a glob. A loop over none would check nothing."""
    found = sorted(folder.glob(pattern))
    assert found, f"nothing matches {pattern} in {folder}"
    return found
