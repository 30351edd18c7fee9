"""The Follow tab: one sentence's way through a Transformer, with heads to switch off."""

import gradio as gr

import hf_lm_course

from ...language import Message
from ..needs import TRACEABLE
from ..offers import Offer
from ..page import UNSEEN, Page
from ..visit import Visit, require_few_tokens

TITLE = Message("Follow")
CHAPTERS = ["10-blocks", "12-gpt-and-bert"]


def heads_of(offer: Offer | None) -> dict[str, tuple[int, int]]:
    """Each (layer, head) of a model, by its name on the page."""
    if offer is None:
        return {}
    config = offer.loaded.model.config
    layers = range(1, config.num_hidden_layers + 1)
    heads = range(1, config.num_attention_heads + 1)
    return {f"{layer}-{head}": (layer, head) for layer in layers for head in heads}


def following(visit: Visit, text: str, name: str, switched_off: list[str]) -> str:
    loaded = visit.model(TRACEABLE, name, text)
    require_few_tokens(loaded, text)
    heads = heads_of(visit.offer(TRACEABLE, name))
    heads_off = [head for head_name, head in heads.items() if head_name in switched_off]
    return hf_lm_course.trace(loaded, text, heads_off=heads_off).picture()


def build(page: Page) -> None:
    page.intro(
        Message("From your sentence to the next word"),
        Message(
            "These are the model's real numbers, layer by layer. Switch a head off, and see the prediction move. "
            "After a race in the Train tab, the model here is yours."
        ),
    )
    with page.question(Message("Follow")):
        text = page.textbox(Message("Start of a sentence"), "Le renard mange la")
        model = page.picker(TRACEABLE)
    switched_off = page.make(
        gr.Dropdown,
        label=Message("Heads switched off (layer-head)"),
        choices=list(heads_of(page.shelf.offers.get(model.value))),
        value=[],
        multiselect=True,
        allow_custom_value=True,  # a head of the last model may still be chosen when the next one is first drawn
    )
    page.panel(following, [text, model, switched_off])

    def offer_heads(request: gr.Request, name: str | None) -> object:
        offered = page.shelf.offered(request.session_hash, TRACEABLE)
        return gr.update(choices=list(heads_of(offered.get(name or ""))), value=[])

    gr.on([model.change], offer_heads, model, switched_off, **UNSEEN)
