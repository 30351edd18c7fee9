"""Real mistakes, and clean sentences from the same source, corrected by us and by Grammalecte.

`french_errors/faulty.tsv` has the columns `written` and `corrected`, and `clean.txt` a sentence on each line. Both are
drawn from the `dev` split of UD French GSD, whose annotators marked the mistakes. Debian has python3-grammalecte.
"""

import json
import re
import subprocess
import time
from collections.abc import Callable
from difflib import SequenceMatcher

from common import make_parser

import hf_lm_course

# It takes the first suggestion for each fault of grammar, and of spelling outside capitalised words.
GRAMMALECTE = """
import json, sys, grammalecte
checker = grammalecte.GrammarChecker("fr")
checker.getGCEngine().setOptions(dict.fromkeys(["typo", "apos", "esp", "nbsp", "unit", "num", "nf", "chim"], False))
texts = []
for text in json.load(sys.stdin):
    grammar, spelling = checker.getParagraphErrors(text, bSpellSugg=True)
    faults = list(grammar) + [fault for fault in spelling if not fault["sValue"][0].isupper()]
    limit = len(text)
    for fault in sorted(faults, key=lambda fault: -fault["nStart"]):
        if fault.get("aSuggestions") and fault["nEnd"] <= limit:
            text = text[: fault["nStart"]] + fault["aSuggestions"][0] + text[fault["nEnd"] :]
            limit = fault["nStart"]
    texts.append(text)
print(json.dumps(texts))
"""

parser = make_parser(__doc__)
parser.add_argument("models", nargs="*", default=["model:french"])
parser.add_argument("--python", default="/usr/bin/python3", help="one that can import grammalecte")
options = parser.parse_args()
folder = options.data / "french_errors"
faulty = [line.split("\t") for line in (folder / "faulty.tsv").read_text(encoding="utf-8").splitlines()[1:]]
clean = (folder / "clean.txt").read_text(encoding="utf-8").splitlines()


def words_of(text: str) -> list[str]:
    """The kind of apostrophe and of space does not count."""
    return re.findall(r"[\w-]+'?|\S", text.replace("’", "'"))


def edits(before: str, after: str) -> set[tuple[int, tuple[str, ...]]]:
    """The place of each word that changes, and what it becomes."""
    old, new = words_of(before), words_of(after)
    found = set()
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if kind == "replace" and end - start == new_end - new_start:
            found |= {(start + step, (new[new_start + step],)) for step in range(end - start)}
        elif kind != "equal":
            found.add((start, tuple(new[new_start:new_end])))
    return found


def report(name: str, correct: Callable[[list[str]], list[str]]) -> None:
    start = time.perf_counter()
    outputs = correct([written for written, _ in faulty] + clean)
    seconds = time.perf_counter() - start
    mistakes = 0
    mended = 0
    for (written, corrected), output in zip(faulty, outputs[: len(faulty)], strict=True):
        mistakes += len(edits(written, corrected))
        mended += len(edits(written, corrected) & edits(written, output))
    left_alone = sum(not edits(text, output) for text, output in zip(clean, outputs[len(faulty) :], strict=True))
    print(f"{name}: {mended} of {mistakes} mended, {left_alone} of {len(clean)} left alone, in {seconds:.0f} s")


def grammalecte(texts: list[str]) -> list[str]:
    printed = subprocess.check_output([options.python, "-c", GRAMMALECTE], input=json.dumps(texts), text=True)
    return json.loads(printed.splitlines()[-1])


def ours(model: str) -> Callable[[list[str]], list[str]]:
    loaded = hf_lm_course.load(model)
    return lambda texts: [hf_lm_course.correct(loaded, text).text for text in texts]


report("Grammalecte", grammalecte)
for model in options.models:
    report(model, ours(model))
