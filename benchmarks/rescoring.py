"""rescore on synthetic data: sentences of held-out books, with errors made by a seeded generator."""

import csv
import random
import re
import tempfile
from pathlib import Path

from common import make_parser

import hf_lm_course
from hf_lm_course.corpus import read_corpus

parser = make_parser(__doc__)
parser.add_argument("model")
parser.add_argument("--split", choices=["valid", "test"], default="test")
parser.add_argument("--sentences", type=int, default=300)
options = parser.parse_args()
french = options.data / "french"
LETTERS = "abcdefghijlmnopqrstuvé"
SOUND_ALIKE = [
    "a à",
    "et est",
    "ou où",
    "son sont",
    "ce se",
    "ces ses",
    "on ont",
    "mais mes",
    "sans sent",
    "la là",
    "peu peut",
    "du dû",
]
ENDING_SLIPS = [
    ("aient", "ait"),
    ("ent", "e"),
    ("ait", "ais"),
    ("ées", "é"),
    ("ée", "é"),
    ("er", "é"),
    ("é", "er"),
    ("s", ""),
    ("e", "es"),
]


def sentences(split: str) -> list[str]:
    found = [part for text in read_corpus(french / split) for part in re.split(r"(?<=[.!?]) (?=[A-Z])", text)]
    return random.Random(0).sample([text for text in found if 6 <= len(text.split()) <= 25], options.sentences)


def without_accents(word: str) -> str:
    return word.translate(str.maketrans("éèêàâùûôîç", "eeeaauuoic"))


def with_wrong_ending(word: str) -> str:
    for right, wrong in ENDING_SLIPS:
        if word.endswith(right) and len(word) > 3:
            return word.removesuffix(right) + wrong
    return word


def homophone(word: str) -> str:
    for first, second in map(str.split, SOUND_ALIKE):
        if word in (first, second):
            return second if word == first else first
    return word


def slip(word: str, rng: random.Random) -> str:
    """The word with one kind of error, drawn at random; unchanged if that kind does not apply to it."""
    return rng.choice([without_accents, with_wrong_ending, homophone])(word)


def damaged(text: str, errors: int, rng: random.Random) -> str:
    parts = re.split(r"(\w+)", text)
    places = [index for index, part in enumerate(parts) if part.isalpha() and part.islower()]
    for _ in range(200):
        if not errors or not places:
            break
        place = rng.choice(places)
        wrong = slip(parts[place], rng)
        if wrong != parts[place]:
            parts[place] = wrong
            places.remove(place)
            errors -= 1
    return "".join(parts)


def write_lists(split: str, path: Path) -> Path:
    """Eight hypotheses with up to three errors each, ranked by a noisy count of their errors."""
    rng = random.Random(2)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "score", "hypothesis", "reference"])
        for number, text in enumerate(sentences(split)):
            counts = [rng.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 3]) for _ in range(8)]
            hypotheses = {damaged(text, errors, rng): rng.gauss(-errors, 2) for errors in counts}
            for hypothesis in sorted(hypotheses, key=hypotheses.get, reverse=True):
                writer.writerow([number, hypotheses[hypothesis], hypothesis, text])
    return path


def rescore() -> None:
    with tempfile.TemporaryDirectory() as folder:
        test = write_lists(options.split, Path(folder, "test.csv"))
        valid = write_lists("valid", Path(folder, "valid.csv"))
        found = hf_lm_course.rescore(options.model, test, valid=valid)
    way = (found.wer_before - found.wer_after) / (found.wer_before - found.wer_oracle)
    print(
        f"rescore: word error rate {found.wer_before:.2%} before, {found.wer_after:.2%} after, "
        f"{found.wer_oracle:.2%} at best: {way:.0%} of the way"
    )


rescore()
