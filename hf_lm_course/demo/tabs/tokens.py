"""The Tokens tab: three tokenizers side by side, and BPE merge by merge."""

from functools import cache

from transformers import PreTrainedTokenizerBase

import hf_lm_course

from ...corpus.documents import first_bytes
from ...drawing import draw
from ...explain.tokens import Merges
from ...language import Message, say
from ..needs import SCORER
from ..page import Page
from ..shelf import Shelf
from ..starters import TOY_CORPUS
from ..visit import Visit

TITLE = Message("Tokens")
CHAPTERS = ["01-tokens", "06-bpe"]
KINDS = {"char": Message("Characters"), "word": Message("Words"), "bpe": Message("BPE")}
LECTURE_CORPUS = ["hug"] * 10 + ["pug"] * 5 + ["pun"] * 12 + ["bun"] * 4 + ["hugs"] * 5
MERGES = 7  # after which each of its words is one token
EXCERPT_BYTES = 1_000_000


@cache
def three_tokenizers(shelf: Shelf) -> dict[str, PreTrainedTokenizerBase]:
    """Learnt from the start of the starters' corpus. With more tokens, BPE would keep each word of the toy whole."""
    excerpt = list(first_bytes(shelf.corpus, EXCERPT_BYTES))
    sizes = {"bpe": 360 if shelf.corpus.name == TOY_CORPUS else 1000}
    return {
        kind: hf_lm_course.train_tokenizer(iter(excerpt), tokenizer=kind, normalize=True, vocab_size=sizes.get(kind))
        for kind in KINDS
    }


@cache
def lecture_merges() -> Merges:
    return hf_lm_course.replay_merges(LECTURE_CORPUS, merges=MERGES)


def tokens(visit: Visit, text: str, name: str) -> str:
    tokenizers = {say(KINDS[kind]): tokenizer for kind, tokenizer in three_tokenizers(visit.shelf).items()}
    if name:
        tokenizers[say("The model {name}", name=name)] = visit.model(SCORER, name).tokenizer
    picture = ""
    for title, tokenizer in tokenizers.items():
        picture += draw.heading(title) + hf_lm_course.tokenize(tokenizer, text).picture()
    return picture


def merges(visit: Visit, done: int) -> str:
    return lecture_merges().picture(done=done)


def build(page: Page) -> None:
    three_tokenizers(page.shelf)  # trained now, so that the first visitor does not wait
    page.intro(
        Message("Three ways to cut a text"),
        Message(
            "Characters make long sequences, and words leave some of the text unknown. BPE lies between. Try a "
            "sentence of your own."
        ),
    )
    with page.question(Message("Cut")):
        inputs = [page.textbox(Message("Text"), "Le renard mange la poulette."), page.picker(SCORER)]
    page.panel(tokens, inputs)
    page.intro(
        Message("BPE, merge by merge"),
        Message("At each step, the most frequent pair of the corpus becomes one token."),
    )
    page.panel(merges, [page.slider(Message("Merges"), 0, len(lecture_merges()), 1)])
