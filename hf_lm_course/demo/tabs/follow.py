"""The Follow tab: one sentence's way through a Transformer, with heads to switch off."""

import hf_lm_course

from ...common.errors import UserError
from ...inference.language_model import LanguageModel
from ...language import Message
from ..needs import TRACEABLE
from ..page import Page, Parts
from ..visit import Visit, require_few_tokens
from .inside import heads_of, layers_of

TITLE = Message("Follow")


def all_heads(loaded: LanguageModel) -> list[str]:
    return [f"{layer}-{head}" for layer in layers_of(loaded) for head in heads_of(loaded)]


def following(visit: Visit, text: str, name: str, switched_off: list[str]) -> str:
    loaded = visit.model(TRACEABLE, name, text)
    require_few_tokens(loaded, text)
    if unknown := set(switched_off) - set(all_heads(loaded)):
        raise UserError("This model has no head {head}.", head=min(unknown))
    heads_off = [(int(layer), int(head)) for layer, head in (each.split("-") for each in switched_off)]
    return hf_lm_course.trace(loaded, text, heads_off=heads_off).picture()


def build(page: Page) -> None:
    with page.screen(
        Message("From your sentence to the next word"),
        Message(
            "The last token's vector flows down through the layers. In each, its heads gather from the other "
            "tokens, and an MLP works on the result. Switch a head off, and see the prediction move."
        ),
        ["10-blocks", "12-gpt-and-bert"],
    ):
        text = page.textbox(Message("Start of a sentence"), "Elle avait les larmes aux")
        model = page.picker(TRACEABLE)
        heads = page.list_of_parts(Message("Heads switched off (layer-head)"), Parts(model, all_heads), several=True)
        page.panel(following, [text, model, heads], Message("Follow"))
