"""The Inside tab: attention, positions and norms."""

import gradio as gr

import hf_lm_course

from ...language import Message
from ..needs import TRANSFORMER
from ..page import Page
from ..visit import Visit, require_few_tokens

TITLE = Message("Inside")
CHAPTERS = ["08-attention", "09-positions", "10-blocks"]
NORM_SHAPE = (2, 5, 8)  # (batch, time, channels)
NORMALISED_CELL = (0, 2, 1)
ENCODINGS = {
    "model": Message("the model's own"),
    "sinusoidal": Message("sinusoidal"),
    "rope": Message("RoPE"),
    "integer": Message("integer"),
}
OBJECTIVES = {"masked": Message("masked"), "causal": Message("causal")}


def attention(visit: Visit, text: str, name: str, layer: int, head: int) -> str:
    loaded = visit.model(TRANSFORMER, name, text)
    require_few_tokens(loaded, text)
    found = hf_lm_course.attention(loaded, text)
    # The sliders reach as far as the largest model on offer.
    return found.picture(layer=min(layer, len(found.weights)), head=min(head, len(found.weights[0])))


def positions(visit: Visit, encoding: str, position: int, name: str) -> str:
    source = visit.model(TRANSFORMER, name) if encoding == "model" else encoding
    return hf_lm_course.position_table(source, length=32, width=32).picture(position=position)


def norms(visit: Visit, objective: str) -> str:
    return hf_lm_course.pooled_cells(objective == "causal", NORM_SHAPE, NORMALISED_CELL).picture()


def build(page: Page) -> None:
    page.intro(
        Message("Attention"),
        Message("Each row shows where one token looks. In a causal model, nothing looks to its right."),
    )
    with page.question(Message("Show")):
        text = page.textbox(Message("Text"), "Les vaches qui regardent le roi mangent.")
        model = page.picker(TRANSFORMER)
    configs = [offer.loaded.model.config for offer in page.shelf.offered(None, TRANSFORMER).values()]
    most_layers = max((config.num_hidden_layers for config in configs), default=0)
    most_heads = max((config.num_attention_heads for config in configs), default=0)
    with gr.Row():  # a slider needs two values at least
        layer = page.slider(Message("Layer"), 1, max(2, most_layers), 1)
        head = page.slider(Message("Head"), 1, max(2, most_heads), 1)
    page.panel(attention, [text, model, layer, head])
    page.intro(
        Message("Positions"),
        Message(
            "Sinusoids are added to the embeddings. RoPE turns each pair i of channels instead: the first pairs "
            "quickly, the last ones slowly."
        ),
    )
    with gr.Row():
        encoding = page.radio(Message("Encoding"), ENCODINGS, "model")
        model = page.picker(TRANSFORMER)
        position = page.slider(Message("Position"), 0, 31, 3)
    page.panel(positions, [encoding, position, model])
    page.intro(
        Message("What each norm pools"),
        Message(
            "Two texts, with a row for each token and a column for each channel. The orange value is normalised with "
            "the blue ones. A causal model may not use later tokens."
        ),
    )
    objective = page.radio(Message("Kind of model"), OBJECTIVES, "masked")
    page.panel(norms, [objective])
