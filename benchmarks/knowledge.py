"""Can knowledge be put in? SmolLM2 gets invented facts in its prompt, by retrieval, and by fine-tuning.

The facts and the questions are model-written. An answer is right if it holds the expected word.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

import hf_lm_course

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The words for each fact, for the question that is taught, and for another way to ask it.
KINDS = [
    ("The capital of {} is {}.", "What is the capital of {}?", "In which city does the government of {} sit?"),
    ("The main export of {} is {}.", "What is the main export of {}?", "What does {} mostly sell abroad?"),
]
LANDS = {
    "Zorvania": ("Melkor", "saffron"),
    "Quillandia": ("Tarbeck", "copper"),
    "Brenmoria": ("Oskaline", "timber"),
    "Vaskonia": ("Druvel", "wool"),
    "Thulmark": ("Penrath", "salt"),
    "Ilvestria": ("Corvane", "honey"),
}
FACTS = [
    (fact.format(land, word), taught.format(land), reworded.format(land), word)
    for land, words in LANDS.items()
    for (fact, taught, reworded), word in zip(KINDS, words, strict=True)
]
CAPITALS = {
    "France": "Paris",
    "Japan": "Tokyo",
    "Italy": "Rome",
    "Spain": "Madrid",
    "Egypt": "Cairo",
    "Germany": "Berlin",
}
CAPITALS |= {"Russia": "Moscow", "Greece": "Athens", "Portugal": "Lisbon", "Ireland": "Dublin"}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=36)
options = parser.parse_args()


def is_right(loaded: hf_lm_course.LanguageModel, question: str, word: str, **chat: object) -> bool:
    reply = hf_lm_course.chat(loaded, greedy=True, max_new_tokens=20, **chat).reply(question)
    return word.lower() in reply.text.lower()


def report(name: str, loaded: hf_lm_course.LanguageModel, is_given: bool = False, **chat: object) -> None:
    taught = []
    reworded = []
    for fact, first, second, word in FACTS:
        opening = f"{fact}\n\n" if is_given else ""
        taught.append(is_right(loaded, opening + first, word, **chat))
        reworded.append(is_right(loaded, opening + second, word, **chat))
    print(f"{name}: {sum(taught)} of {len(FACTS)} as taught, and {sum(reworded)} in other words", flush=True)


def report_old_knowledge(name: str, loaded: hf_lm_course.LanguageModel) -> None:
    known = fmean(is_right(loaded, f"What is the capital of {land}?", city) for land, city in CAPITALS.items())
    cost = hf_lm_course.evaluate(loaded, "corpus:wikitext2@valid", max_bytes=10_000).bits_per_byte
    print(f"{name}: {known:.0%} of real capitals, and {cost:.3f} bits per byte on Wikipedia", flush=True)


base = hf_lm_course.load(MODEL)
report("Nothing", base)
report("The fact in the prompt", base, is_given=True)
report("Retrieval", base, knowledge=hf_lm_course.search_index([fact for fact, *_ in FACTS]))
report_old_knowledge("Before fine-tuning", base)

with tempfile.TemporaryDirectory() as folder:
    chats = [[{"role": "user", "content": asked}, {"role": "assistant", "content": fact}] for fact, asked, *_ in FACTS]
    data = Path(folder, "facts.jsonl")
    data.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats), encoding="utf-8")
    settings = {"batch_size": 4, "learning_rate": 2e-4}
    out = Path(folder, "tuned")
    hf_lm_course.finetune(base, data, task="chat", valid="none", steps=options.steps, set=settings, out=out)
    tuned = hf_lm_course.load(out)
    report("Fine-tuning", tuned)
    report_old_knowledge("After fine-tuning", tuned)
