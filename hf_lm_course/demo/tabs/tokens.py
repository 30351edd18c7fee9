"""The Tokens tab: three tokenizers side by side, and BPE merge by merge."""

from functools import cache

import gradio as gr
from transformers import PreTrainedTokenizerBase

import hf_lm_course

from ...corpus.samples import course_prose
from ...drawing import draw
from ...explain.tokens import Merges
from ...language import Message, say
from ..needs import SCORER
from ..page import Page
from ..visit import Visit

TITLE = Message("Tokens")
KINDS = {"char": Message("Characters"), "word": Message("Words"), "bpe": Message("BPE")}
LECTURE_CORPUS = ["hug"] * 10 + ["pug"] * 5 + ["pun"] * 12 + ["bun"] * 4 + ["hugs"] * 5
MERGES = 7  # after which each of its words is one token
BPE_SIZE = 1000


@cache
def three_tokenizers() -> dict[str, PreTrainedTokenizerBase]:
    prose = list(course_prose())
    sizes = {"bpe": BPE_SIZE}
    return {
        kind: hf_lm_course.train_tokenizer(iter(prose), tokenizer=kind, normalize=True, vocab_size=sizes.get(kind))
        for kind in KINDS
    }


@cache
def lecture_merges() -> Merges:
    return hf_lm_course.replay_merges(LECTURE_CORPUS, merges=MERGES)


def tokens(visit: Visit, text: str, name: str) -> str:
    picture = ""
    for kind, tokenizer in three_tokenizers().items():
        picture += draw.heading(say(KINDS[kind])) + hf_lm_course.tokenize(tokenizer, text).picture(legend=False)
    own = hf_lm_course.tokenize(visit.model(SCORER, name).tokenizer, text)
    return picture + draw.heading(say("The model's own tokens")) + own.picture()


def merges(visit: Visit, done: int) -> str:
    return lecture_merges().picture(done=done)


def build(page: Page) -> None:
    with gr.Tabs(elem_id="of-tokens"):
        with page.tab(
            Message("Cut a text"),
            Message("Three ways to cut a text"),
            Message(
                "Characters make long sequences, and words leave some of the text unknown. BPE lies between. These "
                "three have learnt from a few pages of the course."
            ),
            "01-tokens",
        ):
            controls = [page.textbox(Message("Text"), "Le modèle lit un roman."), page.picker(SCORER)]
            page.panel(tokens, controls, Message("Cut"))
        with page.tab(
            Message("BPE"),
            Message("BPE, merge by merge"),
            Message("At each step, the most frequent pair of the corpus becomes one token."),
            "06-bpe",
        ):
            page.panel(merges, [page.slider(Message("Merges"), 0, MERGES, 1)])
