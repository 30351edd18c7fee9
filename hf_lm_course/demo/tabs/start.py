"""The first screen: what this is, a model that writes French, and the ways in."""

import re
from collections.abc import Iterator
from functools import partial

import hf_lm_course

from ...common.json_values import Json
from ...drawing import draw
from ...inference.decoding import Generation
from ...language import Message, say
from ..needs import CAUSAL
from ..page import Page
from ..visit import Visit, streamed

TITLE = Message("Welcome")
WHOLE_SENTENCES = re.compile(r".*[.!?…»]", re.DOTALL)
TOUR = {  # by the tab that each opens
    "Follow": (
        Message("Follow a sentence"),
        Message("Watch your words flow through a Transformer, layer by layer."),
    ),
    "Tokens": (
        Message("Start at the beginning"),
        Message("The tabs go in the lecture's order, from tokens to the models' limits."),
    ),
    "Apply": (
        Message("Put it to work"),
        Message("Correct, tag, translate, search and chat."),
    ),
    "Train": (
        Message("Train your own"),
        Message("Race three models on a text of yours, in half a minute."),
    ),
}


def welcome(visit: Visit, prompt: str, name: str) -> Iterator[str]:
    """Each press of the button has its own seed."""
    loaded = visit.model(CAUSAL, name, prompt)
    settings: Json = {
        "temperature": 0.7,
        "top_p": 0.9,
        "min_new_tokens": 25,
        "max_new_tokens": 70,
        "seed": visit.question,
    }
    write = partial(hf_lm_course.generate, loaded, prompt, **settings)
    generation = yield from streamed(visit, write, partial(draw.continued, prompt))
    assert isinstance(generation, Generation)
    sentences = WHOLE_SENTENCES.match(generation.completion)
    yield draw.continued(prompt, sentences[0] if sentences else generation.completion)


def tour() -> str:
    cards = ""
    for tab, (title, promise) in TOUR.items():
        cards += f'<button data-open="{tab}"><b>{draw.text(say(title))}</b>{draw.text(say(promise))}</button>'
    return f'<nav class="tour">{cards}</nav>'


def build(page: Page) -> None:
    with page.screen(
        Message("A machine that guesses the next word"),
        Message(
            "That is all that a language model is. This one is small enough to take apart, and every number on "
            "these pages is its own. Start a sentence in French, and it will go on."
        ),
    ):
        controls = [
            page.textbox(Message("Start of a sentence"), "Ce soir-là, la comtesse"),
            page.picker(CAUSAL),
        ]
        page.panel(welcome, controls, Message("Write again"), pace="writing", is_repeatable=False)
    page.html(tour, "ways-in")
