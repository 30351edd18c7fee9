"""The Generate tab: sampling, and beam search."""

from collections.abc import Iterator
from functools import partial

import gradio as gr
from gradio.components import Component

import hf_lm_course

from ...drawing import draw
from ...language import Message
from .. import limits
from ..needs import CAUSAL
from ..page import Page
from ..visit import Visit, streamed

TITLE = Message("Generate")
CANDIDATES = 10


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


def sampling_controls(page: Page, prompt: str, temperature: float) -> list[Component]:
    return [
        page.textbox(Message("Prompt"), prompt),
        page.picker(CAUSAL),
        page.slider(Message("Temperature"), 0, 3, temperature, 0.05),
        page.slider(Message("Top-k (0 keeps all)"), 0, 50, 0),
        page.slider(Message("Top-p"), 0.05, 1, 0.9, 0.05),
    ]


def build(page: Page) -> None:
    with gr.Tabs(elem_id="of-generate"):
        with page.tab(
            Message("One token"),
            Message("The next token"),
            Message("Temperature divides the logits; top-k and top-p cut off the tail."),
            "13-decoding",
        ):
            page.panel(next_token, sampling_controls(page, "Il ouvrit la", 1), Message("Predict"))
        with page.tab(
            Message("Sampling"),
            Message("A text, drawn token by token"),
            Message("Near a temperature of 0 it repeats itself, and above 1 it raves."),
            "13-decoding",
        ):
            controls = sampling_controls(page, "Ce matin-là, la jeune fille", 0.7)
            length = page.slider(Message("New tokens"), 1, limits.NEW_TOKENS, 60)
            page.panel(writing, [*controls, length], Message("Write again"), pace="writing", is_repeatable=False)
        with page.tab(
            Message("Beams"),
            Message("Beam search"),
            Message("Each step keeps the likeliest branches, and strikes out the rest. One beam is greedy decoding."),
            "13-decoding",
        ):
            controls = [
                page.textbox(Message("Prompt"), "Les enfants jouaient dans le"),
                page.picker(CAUSAL),
                page.slider(Message("Beams"), 1, limits.BEAMS, 2),
                page.slider(Message("Steps"), 1, limits.BEAM_STEPS, 4),
            ]
            page.panel(beams, controls, Message("Search"), pace="slow")
