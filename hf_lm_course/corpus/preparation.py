"""From the files of a named corpus, as their authors publish them, to the text of the one file that we read."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path

from ..common.json_values import Json, to_json
from ..reading.text import read_lines, stem

Preparation = Callable[[list[Path], str], Iterator[str]]  # the files of a split and its name -> pieces of text


def joined(files: list[Path], split: str) -> Iterator[str]:
    for file in files:
        for line in read_lines(file):
            yield line.removesuffix("\n") + "\n"


def trimmed_lines(files: list[Path], split: str) -> Iterator[str]:
    for line in joined(files, split):
        if line.strip():
            yield line.strip() + "\n"


def wikitext(files: list[Path], split: str) -> Iterator[str]:
    """Its rare words are already written `<unk>`, which n-gram toolkits keep for their own unknown word."""
    for line in trimmed_lines(files, split):
        yield line.replace("<unk>", "UNK")


def nine_tenths_and_one(files: list[Path], split: str) -> Iterator[str]:
    text = "".join(joined(files, split))
    border = len(text) * 9 // 10
    yield text[:border] if split == "train" else text[border:]


def sources_and_targets(files: list[Path], split: str) -> Iterator[str]:
    sources, targets = files
    for source, target in zip(read_lines(sources), read_lines(targets), strict=True):
        yield to_json({"source": source.strip(), "target": target.strip()}) + "\n"


def marked_pairs(files: list[Path], split: str) -> Iterator[str]:
    """CLAMS has a file for each phenomenon, in which each False line goes with the True line above it."""
    good = ""
    for file in files:
        for line in read_lines(file):
            mark, sentence = line.strip().split("\t")
            if mark == "True":
                good = sentence
            else:
                yield to_json({"good": good, "bad": sentence, "phenomenon": stem(file)}) + "\n"


def _squad_paragraphs(files: list[Path]) -> Iterator[tuple[str, list[Json]]]:
    """Each paragraph on one line, with its questions, from a file in SQuAD's layout."""
    for article in json.loads("".join(joined(files, "")))["data"]:
        for paragraph in article["paragraphs"]:
            yield " ".join(paragraph["context"].strip().splitlines()), paragraph["qas"]


def squad_passages(files: list[Path], split: str) -> Iterator[str]:
    for passage, _ in _squad_paragraphs(files):
        yield passage + "\n"


def squad_questions(files: list[Path], split: str) -> Iterator[str]:
    for passage, questions in _squad_paragraphs(files):
        for each in questions:
            yield (
                to_json({"question": each["question"], "answer": each["answers"][0]["text"], "passage": passage}) + "\n"
            )


PREPARATIONS: dict[str, Preparation] = {
    function.__name__: function
    for function in (
        joined,
        trimmed_lines,
        wikitext,
        nine_tenths_and_one,
        sources_and_targets,
        marked_pairs,
        squad_passages,
        squad_questions,
    )
}
