"""correct and rescore on synthetic data: sentences of held-out books, with errors made by a seeded generator.

The generator shares no code with the corrector, though it makes the same kinds of slip.
"""

import csv
import random
import re
import tempfile
from pathlib import Path

from common import parser

import hf_lm_course
from hf_lm_course.corpus import read_corpus

options = parser(__doc__)
options.add_argument("model")
options.add_argument("--split", choices=["valid", "test"], default="test")
options.add_argument("--sentences", type=int, default=300)
options.add_argument("--only", choices=["correct", "rescore"])
asked = options.parse_args()
french = asked.data / "french"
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
    return random.Random(0).sample([text for text in found if 6 <= len(text.split()) <= 25], asked.sentences)


def slip(word: str, draw: random.Random, typos: bool) -> str:
    """The word with a lost accent, a wrong ending, a homophone or a typing error; unchanged if the kind drawn does
    not apply.
    """
    kind, at = draw.randrange(4 if typos else 3), draw.randrange(len(word))
    if kind == 0:
        return word.translate(str.maketrans("éèêàâùûôîç", "eeeaauuoic"))
    if kind == 1:
        return next(
            (word.removesuffix(old) + new for old, new in ENDING_SLIPS if word.endswith(old) and len(word) > 3), word
        )
    if kind == 2:
        return next(
            (other for pair in map(str.split, SOUND_ALIKE) if word in pair for other in pair if other != word), word
        )
    edits = [
        word[at + 1 :],
        draw.choice(LETTERS) + word[at:],
        draw.choice(LETTERS) + word[at + 1 :],
        word[at : at + 2][::-1] + word[at + 2 :],
    ]
    return word[:at] + draw.choice(edits) if len(word) > 3 else word


def damaged(text: str, errors: int, draw: random.Random, typos: bool) -> str:
    parts = re.split(r"(\w+)", text)
    places = [index for index, part in enumerate(parts) if part.isalpha() and part.islower()]
    for _ in range(200):
        if errors and places and (wrong := slip(parts[place := draw.choice(places)], draw, typos)) != parts[place]:
            parts[place], errors = wrong, errors - 1
            places.remove(place)
    return "".join(parts)


def correct() -> None:
    draw, listed = random.Random(1), hf_lm_course.WordList(read_corpus(french / "train"))
    texts = sentences(asked.split)
    text = "\n".join(damaged(sentence, 1, draw, typos=True) for sentence in texts)
    meant, typed = re.findall(r"\w+", "\n".join(texts)), re.findall(r"\w+", text)
    ours = re.findall(r"\w+", hf_lm_course.correct(asked.model, text, words=listed).text)

    def most_frequent(word: str) -> str:
        known = not word.islower() or word in listed.counts
        return (
            word if known else max((other for other, _ in listed.candidates(word)), key=listed.counts.get, default=word)
        )

    for name, found in {
        "correct": ours,
        "the most frequent candidate for each unknown word": map(most_frequent, typed),
    }.items():
        rows = list(zip(meant, typed, found, strict=True))
        mended, spoilt = [a == c for a, b, c in rows if a != b], [a != c for a, b, c in rows if a == b]
        print(
            f"{name}: {sum(mended) / len(mended):.1%} of {len(mended)} errors mended, "
            f"{sum(spoilt) / len(spoilt):.2%} of {len(spoilt)} right words changed"
        )


def write_lists(split: str, path: Path) -> Path:
    """Eight hypotheses with up to three errors each, ranked by a noisy count of their errors."""
    draw = random.Random(2)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "score", "hypothesis", "reference"])
        for number, text in enumerate(sentences(split)):
            counts = [draw.choice([0, 1, 1, 1, 2, 2, 2, 3, 3, 3]) for _ in range(8)]
            hypotheses = {damaged(text, errors, draw, typos=False): draw.gauss(-errors, 2) for errors in counts}
            writer.writerows(
                [number, score, guess, text] for guess, score in sorted(hypotheses.items(), key=lambda item: -item[1])
            )
    return path


def rescore() -> None:
    with tempfile.TemporaryDirectory() as folder:
        found = hf_lm_course.rescore(
            asked.model,
            write_lists(asked.split, Path(folder, "a.csv")),
            valid=write_lists("valid", Path(folder, "dev.csv")),
        )
    way = (found.wer_before - found.wer_after) / (found.wer_before - found.wer_oracle)
    print(
        f"rescore: word error rate {found.wer_before:.2%} before, {found.wer_after:.2%} after, "
        f"{found.wer_oracle:.2%} at best: {way:.0%} of the way"
    )


for part in (correct, rescore):
    if asked.only in (None, part.__name__):
        part()
