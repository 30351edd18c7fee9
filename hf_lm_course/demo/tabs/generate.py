"""The Generate tab: sampling, and beam search."""

from collections.abc import Iterator
from functools import partial

import gradio as gr

import hf_lm_course

from ...explain import draw
from .. import limits
from ..needs import CAUSAL
from ..page import Page
from ..visit import Visit, streamed

TITLE = ("Generate", "Générer")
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
        ("The next token", "Le token suivant"),
        (
            "Temperature divides the logits; top-k and top-p cut off the tail.",
            "La température divise les logits ; top-k et top-p coupent la queue.",
        ),
    )
    with page.question(("Predict", "Prédire")):
        start = [page.textbox(("Prompt", "Amorce"), "Le renard mange une"), page.picker(CAUSAL)]
    with gr.Row():
        dials = [
            page.slider(("Temperature", "Température"), 0, 3, 1, 0.05),
            page.slider(("Top-k (0 keeps all)", "Top-k (0 garde tout)"), 0, 50, 0),
            page.slider(("Top-p", "Top-p"), 0.05, 1, 0.9, 0.05),
        ]
    page.panel(next_token, start + dials)
    with page.question(("Write again", "Réécrire"), live=False):
        length = page.slider(("New tokens", "Nouveaux tokens"), 1, limits.NEW_TOKENS, 40)
    page.panel(writing, [*start, *dials, length], pace="writing", random=True)
    page.intro(
        ("Beam search", "La recherche en faisceau"),
        (
            "Each step keeps the likeliest branches, and strikes out the rest. One beam is greedy decoding.",
            "Chaque étape garde les branches les plus probables, et raye les autres. Un seul faisceau, c'est le "
            "décodage glouton.",
        ),
    )
    with gr.Row():
        shape = [
            page.slider(("Beams", "Faisceaux"), 1, limits.BEAMS, 2),
            page.slider(("Steps", "Étapes"), 1, limits.BEAM_STEPS, 4),
        ]
    page.panel(beams, start + shape, pace="slow")
