"""The Inside tab: attention, positions and norms."""

import gradio as gr

import hf_lm_course

from ...inference.language_model import LanguageModel
from ...language import Message
from ...options import coerce
from ..needs import TRANSFORMER
from ..page import Page, Parts
from ..visit import Visit, require_few_tokens

TITLE = Message("Inside")
NORM_SHAPE = (2, 5, 8)  # (batch, time, channels)
NORMALISED_CELL = (0, 2, 1)
ENCODINGS = {
    "model": Message("the model's own"),
    "sinusoidal": Message("sinusoidal"),
    "rope": Message("RoPE"),
    "integer": Message("integer"),
}
OBJECTIVES = {"masked": Message("masked"), "causal": Message("causal")}


def layers_of(loaded: LanguageModel) -> list[str]:
    return [str(layer + 1) for layer in range(loaded.model.config.get_text_config().num_hidden_layers)]


def heads_of(loaded: LanguageModel) -> list[str]:
    return [str(head + 1) for head in range(loaded.shape.heads)]


def attention(visit: Visit, text: str, name: str, layer: str, head: str) -> str:
    loaded = visit.model(TRANSFORMER, name, text)
    require_few_tokens(loaded, text)
    return hf_lm_course.attention(loaded, text).picture(
        layer=coerce("layer", layer, int), head=coerce("head", head, int)
    )


def positions(visit: Visit, encoding: str, position: int, name: str) -> str:
    source = visit.model(TRANSFORMER, name) if encoding == "model" else encoding
    return hf_lm_course.position_table(source, length=32, width=32).picture(position=position)


def norms(visit: Visit, objective: str) -> str:
    return hf_lm_course.pooled_cells(objective == "causal", NORM_SHAPE, NORMALISED_CELL).picture()


def build(page: Page) -> None:
    with gr.Tabs(elem_id="of-inside"):
        with page.tab(
            Message("Attention"),
            Message("Where each token looks"),
            Message("Each row shows where one token looks. In a causal model, nothing looks to its right."),
            "08-attention",
        ):
            text = page.textbox(Message("Text"), "Les enfants qui regardent la mer sont heureux.")
            model = page.picker(TRANSFORMER)
            with gr.Row():
                layer = page.list_of_parts(Message("Layer"), Parts(model, layers_of))
                head = page.list_of_parts(Message("Head"), Parts(model, heads_of))
            page.panel(attention, [text, model, layer, head], Message("Show"))
        with page.tab(
            Message("Positions"),
            Message("How order gets in"),
            Message(
                "Sinusoids are added to the embeddings. RoPE turns each pair i of channels instead: the first pairs "
                "quickly, the last ones slowly."
            ),
            "09-positions",
        ):
            encoding = page.radio(Message("Encoding"), ENCODINGS, "model")
            position = page.slider(Message("Position"), 0, 31, 3)
            page.panel(positions, [encoding, position, page.picker(TRANSFORMER)])
        with page.tab(
            Message("Norms"),
            Message("What each norm pools"),
            Message(
                "Two texts, with a row for each token and a column for each channel. A causal model may not use "
                "later tokens."
            ),
            "10-blocks",
        ):
            page.panel(norms, [page.radio(Message("Kind of model"), OBJECTIVES, "masked")])
