"""How often `search` puts the paragraph of a question of PIAF first, and among the first five."""

import argparse
import json
import time

import hf_lm_course

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models", nargs="*", help="each is compared with BM25")
options = parser.parse_args()
lines = hf_lm_course.corpus_file("corpus:piaf-questions").read_text(encoding="utf-8").rstrip("\n").split("\n")
questions = [json.loads(line) for line in lines]

for model in [None, *options.models]:
    start = time.perf_counter()
    index = hf_lm_course.search_index("corpus:piaf", model=model)
    first = 0
    among_five = 0
    for each in questions:
        found = [passage.text for passage in index.best(each["question"], top=5)]
        first += each["passage"] in found[:1]
        among_five += each["passage"] in found
    seconds = time.perf_counter() - start
    recalls = f"{first / len(questions):.1%} at 1, {among_five / len(questions):.1%} at 5"
    print(f"{model or 'BM25'}: recall {recalls}, in {seconds:.0f} s")
