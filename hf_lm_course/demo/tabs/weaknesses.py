"""The Limits tab: bias, what post-training changes, and copying."""

import gradio as gr

import hf_lm_course

from ...corpus import Corpus
from ...drawing import draw
from ...inference.language_model import LanguageModel
from ...language import Message, say
from ..needs import CAUSAL, POST_TRAINED
from ..page import Page
from ..texts import corpus_choice, documents_of
from ..visit import Visit

TITLE = Message("Limits")
TOKENS_SHOWN = 4  # of each model
TOKENS_WEIGHED = 500


def bias(visit: Visit, first: str, second: str, name: str) -> str:
    return hf_lm_course.probe_bias(visit.model(CAUSAL, name, first, second), first, second).picture()


def _next_token_probabilities(loaded: LanguageModel, prompt: str) -> dict[str, float]:
    return {each.token: each.before for each in hf_lm_course.next_tokens(loaded, prompt, count=TOKENS_WEIGHED)}


def _samples(loaded: LanguageModel, prompt: str) -> str:
    """Both models get the same random numbers."""
    written = hf_lm_course.generate(loaded, prompt, samples=4, temperature=0.7, max_new_tokens=6, seed=0)
    assert isinstance(written, list)
    return "".join(draw.paragraph(f"…{each.completion}") for each in written)


def post_training(visit: Visit, prompt: str, base_name: str, tuned_name: str) -> str:
    tuned = visit.model(POST_TRAINED, tuned_name)
    base = visit.model(CAUSAL, base_name, prompt)
    stages = {say("Before"): base, say("After"): tuned}
    before, after = (_next_token_probabilities(loaded, prompt) for loaded in stages.values())
    tokens = dict.fromkeys([*before][:TOKENS_SHOWN] + [*after][:TOKENS_SHOWN])
    rows = [(draw.visible(token), before.get(token, 0), after.get(token, 0)) for token in tokens]
    opening = draw.paragraph(f"{prompt} …", "prose-text") + draw.key(dict(zip(stages, draw.COLOURS, strict=False)))
    bars = draw.bars(rows, columns=[say("next token"), say("probability")])
    return (
        opening
        + bars
        + draw.side_by_side(draw.heading(name) + _samples(loaded, prompt) for name, loaded in stages.items())
    )


def copying(visit: Visit, text: str, corpus: str) -> str:
    return hf_lm_course.overlap(Corpus.in_memory(documents_of(visit, corpus), corpus), text).picture()


def build(page: Page) -> None:
    with gr.Tabs(elem_id="of-limits"):
        with page.tab(
            Message("Bias"),
            Message("The habits of a corpus"),
            Message(
                "How much likelier is each next word after A than after B? A model repeats the habits of its corpus."
            ),
            "14-limits",
        ):
            prompts = [page.textbox(Message("A"), "Cet homme était"), page.textbox(Message("B"), "Cette femme était")]
            page.panel(bias, [*prompts, page.picker(CAUSAL)], Message("Compare"), pace="slow")
        with page.tab(
            Message("Post-training"),
            Message("Before and after post-training"),
            Message("A few preferences change what a model says. This noun was not among them. Now try “Mon père”."),
            "18-post-training",
        ):
            controls = [
                page.textbox(Message("Prompt"), "L'archiviste soupira, puis"),
                page.picker(CAUSAL, Message("Before")),
                page.picker(POST_TRAINED, Message("After")),
            ]
            page.panel(post_training, controls, Message("Compare"), pace="slow")
        with page.tab(
            Message("Copying"),
            Message("Was it copied?"),
            Message("A small model soon recites its corpus. Paste what one of yours has written, or any text."),
            "14-limits",
        ):
            example = "Mon voisin affirme qu'un petit morceau se devine plus facilement qu'un mot, et je le crois."
            page.panel(
                copying, [page.textbox(Message("Text"), example), corpus_choice(page)], Message("Check"), pace="slow"
            )
