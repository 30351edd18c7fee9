"""Every command asks only for operators and types that a Mac's GPU has, as torch's own list of kernels tells."""

import json

import pytest
import torch

from tests.support.helpers import PAIRS, SENTENCES, SMALL, TRANSLATORS, write
from tests.support.mps_kernels import recording

TEXT = "Le roi voit la reine."
PARTS = [
    {"norm_type": "batch", "position_encoding": "learned", "norm_placement": "post"},
    {"norm_type": "instance", "position_encoding": "sinusoidal", "optimizer": "adamw", "max_grad_norm": 1},
    {"norm_type": "group", "position_encoding": "integer", "dropout": 0.1},
    {"position_encoding": "alibi", "mlp": "moe"},
    {"position_encoding": "relative"},
]
TRAININGS = [
    *[(family, {}) for family in ("causal", "masked", "rnn")],
    *[(family, parts) for family in ("causal", "masked") for parts in PARTS],
    ("rnn", {"cell": "gru"}),
    ("rnn", {"cell": "elman"}),
    ("word2vec", {"optimizer": "adamw"}),
]


@pytest.fixture
def missing_on_mps(cli):
    """missing_on_mps(command, ...) runs the commands, and gives what they lack with the lines that ask for it."""

    def run(*commands):
        with recording() as record:
            for command in commands:
                cli(*command)
        assert record.seen
        return dict(record.missing)

    return run


def test_the_recorder_finds_a_missing_kernel_and_float64_unless_they_are_on_the_host():
    matrix = torch.eye(3)
    with recording() as record:
        torch.mode(matrix.cpu().double())
        (matrix @ matrix * 0.5).softmax(-1)
        assert not record.missing
        torch.mode(matrix.double())
        matrix.numpy()
    assert record.missing.keys() == {"mode", "float64", "numpy() without cpu()"}


@pytest.mark.slow
@pytest.mark.parametrize(("family", "settings"), TRAININGS)
def test_training(missing_on_mps, tmp_path, family, settings):
    corpus = write(tmp_path, "text.txt", "\n".join(SENTENCES[:40]))
    valid = write(tmp_path, "valid.txt", TEXT)
    command = ["train", corpus, "--valid", valid, "--out", tmp_path / "out", "--model", family]
    command += ["--preset", "tiny", "--steps", 1]
    command += [f"--set={key}={value}" for key, value in (SMALL[family] | settings).items()]
    assert missing_on_mps(command) == {}


@pytest.mark.parametrize("family", ["ngram", "word2vec", "rnn", "causal", "masked"])
def test_scoring(missing_on_mps, trained, tmp_path, family):
    model = trained(family)
    text = write(tmp_path, "text.txt", "\n".join(SENTENCES[:3]))
    pairs = write(tmp_path, "pairs.csv", f"good,bad\n{TEXT},Le roi voient la reine.")
    commands = [["eval", model, text], ["score", model, TEXT], ["pairs", model, pairs]]
    assert missing_on_mps(*commands) == {}


@pytest.mark.parametrize("family", ["ngram", "rnn", "causal"])
def test_decoding_and_its_applications(missing_on_mps, trained, tmp_path, family):
    model = trained(family)
    words = write(tmp_path, "words.txt", TEXT)
    lists = write(tmp_path, "lists.csv", f"id,hypothesis\n1,{TEXT}\n1,Le roi.")
    generate = ["generate", model, "Le", "--max-new-tokens", 3]
    commands = [
        [*generate, "--greedy"],
        [*generate, "--top-k", 5, "--top-p", 0.9, "--temperature", 0.7],
        [*generate, "--beams", 2],
        ["correct", model, "Le roi voti", "--words", words],
        ["rescore", model, lists],
        ["explain", "next", model, "Le"],
    ]
    assert missing_on_mps(*commands) == {}


@pytest.mark.parametrize("family", TRANSLATORS)
def test_translating(missing_on_mps, tmp_path, family):
    pairs = write(tmp_path, "pairs.tsv", "\n".join(map("\t".join, [("source", "target"), *PAIRS[:4]])))
    model = tmp_path / "out"
    commands = [
        ["train", pairs, "--valid", "none", "--out", model, "--model", family, "--preset", "tiny", "--steps", 1],
        ["translate", model, TEXT, "Le roi.", "--beams", 2, "--max-new-tokens", 3],
        ["score", model, TEXT, "--context", TEXT],
        ["explain", "attention", model, TEXT, "--target", TEXT],
    ]
    assert missing_on_mps(*commands) == {}


def test_looking_inside(missing_on_mps, trained):
    commands = [
        ["explain", "attention", trained("causal"), TEXT],
        ["explain", "influence", trained("causal"), TEXT],
        ["explain", "influence", trained("rnn"), TEXT],
        ["explain", "fill", trained("masked"), "Le [MASK] voit"],
        ["explain", "beams", trained("causal"), "Le"],
        ["vectors", "nearest", trained("word2vec"), "roi"],
        ["counts", trained("ngram"), "Le"],
    ]
    assert missing_on_mps(*commands) == {}


@pytest.mark.parametrize(
    ("family", "task", "record"),
    [
        ("masked", "classify", lambda text: {"text": text, "label": len(text) % 2}),
        ("causal", "complete", lambda text: {"prompt": text, "completion": "Oui."}),
    ],
)
def test_fine_tuning(missing_on_mps, trained, tmp_path, family, task, record):
    data = write(tmp_path, "data.jsonl", "\n".join(json.dumps(record(text)) for text in SENTENCES[:10]))
    command = ["finetune", trained(family), data, "--task", task, "--out", tmp_path / "out", "--steps", 1]
    assert missing_on_mps(command) == {}
