"""The Generate tab: sampling, and beam search."""

from collections.abc import Iterator
from functools import partial

import gradio as gr

import hf_lm_course

from ...drawing import draw
from ...language import Message
from .. import limits
from ..needs import CAUSAL
from ..page import Page
from ..visit import Visit, streamed

TITLE = Message("Generate")
CHAPTERS = ["13-decoding"]
CANDIDATES = 20


def next_token(visit: Visit, prompt: str, name: str, temperature: float, top_k: int, top_p: float) -> str:
    loaded = visit.model(CAUSAL, name, prompt)
    found = hf_lm_course.next_tokens(
        loaded, prompt, count=CANDIDATES, temperature=temperature, top_k=top_k, top_p=top_p
    )
    return found.picture()


def writing(
    visit: Visit, prompt: str, name: str, temperature: float, top_k: int, top_p: float, length: int
) -> Iterator[str]:
    loaded = visit.model(CAUSAL, name, prompt)
    write = partial(
        hf_lm_course.generate, loaded, prompt, temperature=temperature, top_k=top_k, top_p=top_p, max_new_tokens=length
    )
    generation = yield from streamed(visit, write, partial(draw.continued, prompt))
    yield generation.picture()


def beams(visit: Visit, prompt: str, name: str, width: int, steps: int) -> str:
    loaded = visit.model(CAUSAL, name, prompt)
    return hf_lm_course.beam_tree(loaded, prompt, beams=width, max_new_tokens=steps).picture()


def build(page: Page) -> None:
    page.intro(
        Message("The next token"),
        Message("Temperature divides the logits; top-k and top-p cut off the tail."),
    )
    with page.question(Message("Predict")):
        start = [page.textbox(Message("Prompt"), "Le renard mange une"), page.picker(CAUSAL)]
    with gr.Row():
        dials = [
            page.slider(Message("Temperature"), 0, 3, 1, 0.05),
            page.slider(Message("Top-k (0 keeps all)"), 0, 50, 0),
            page.slider(Message("Top-p"), 0.05, 1, 0.9, 0.05),
        ]
    page.panel(next_token, start + dials)
    with page.question(Message("Write again"), live=False):
        length = page.slider(Message("New tokens"), 1, limits.NEW_TOKENS, 40)
    page.panel(writing, [*start, *dials, length], pace="writing", random=True)
    page.intro(
        Message("Beam search"),
        Message("Each step keeps the likeliest branches, and strikes out the rest. One beam is greedy decoding."),
    )
    with gr.Row():
        shape = [
            page.slider(Message("Beams"), 1, limits.BEAMS, 2),
            page.slider(Message("Steps"), 1, limits.BEAM_STEPS, 4),
        ]
    page.panel(beams, start + shape, pace="slow")
