"""How many clean sentences of corpus:sequoia the Space's corrector leaves alone. Missing starters are trained."""

import argparse
import random

import hf_lm_course
from hf_lm_course.corpus import read_corpus
from hf_lm_course.demo.starters import FRENCH_CORPUS, starter_models, words_of

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--split", choices=["valid", "test"], default="test")
options = parser.parse_args()

corpus = read_corpus(FRENCH_CORPUS)
[folder] = [folder for folder in starter_models(corpus) if folder.name == "causal"]
model = hf_lm_course.load(folder)
words = words_of(corpus)

treebank = hf_lm_course.corpus_file(f"corpus:sequoia@{options.split}").read_text(encoding="utf-8")
sentences = [line.removeprefix("# text = ") for line in treebank.splitlines() if line.startswith("# text = ")]
random.Random(0).shuffle(sentences)

unchanged = []
doubted = 0
for sentence in sentences:
    found = hf_lm_course.correct(model, sentence, words=words, cautious=True)
    unchanged.append(not found.changes)
    doubted += bool(found.doubts)
    for change in found.changes:
        print(f"{change.before} -> {change.after}")
print(f"Unchanged: {sum(unchanged[:100])} of a seeded 100, and {sum(unchanged)} of all {len(unchanged)}.")
print(f"With a word pointed out as in doubt: {doubted}.")
