"""The Inside tab: attention, positions and norms."""

import gradio as gr
import numpy as np

import hf_lm_course

from ...common.errors import UserError
from ...explain import draw, plots
from .. import limits
from ..needs import TRANSFORMER
from ..page import Page, Visit

TITLE = ("Inside", "À l'intérieur")
NORM_SHAPE = (2, 5, 8)  # (batch, time, channels)
NORMALISED_CELL = (0, 2, 1)
LOOKS_BACK_ONLY = {"masked": False, "causal": True}


def attention(visit: Visit, text: str, name: str, layer: int, head: int) -> str:
    loaded = visit.model(TRANSFORMER, name)
    most = limits.ATTENTION_TOKENS
    if len(hf_lm_course.tokenize(loaded.tokenizer, text)) > most:
        raise UserError(visit.say(f"At most {most} tokens fit here.", f"Au plus {most} tokens tiennent ici."))
    result = hf_lm_course.attention(loaded, text)

    # The sliders reach as far as the largest model on offer.
    layers = len(result.weights)
    heads = len(result.weights[0])
    layer = min(int(layer), layers)
    head = min(int(head), heads)
    title = visit.say(
        f"Layer {layer} of {layers}, head {head} of {heads}", f"Couche {layer} sur {layers}, tête {head} sur {heads}"
    )
    return draw.heading(title) + plots.heat_map(result.weights[layer - 1][head - 1], title, result.tokens)


def positions(visit: Visit, encoding: str, position: int, name: str) -> str:
    source = visit.model(TRANSFORMER, name) if encoding == "model" else encoding
    rows = [row[:48] for row in hf_lm_course.position_table(source, length=32, width=32).rows]
    table_title = visit.say("Position ↓, channel →", "Position ↓, canal →")
    table = draw.heading(table_title) + plots.dense_map(rows, table_title, "position", "")

    angles = hf_lm_course.rope_angles(int(position), width=32)[:8]
    dials_title = f"RoPE, position {position}"
    dials = draw.heading(dials_title) + plots.dials(angles, dials_title)
    return draw.side_by_side([table, dials])


def norms(visit: Visit, objective: str) -> str:
    is_causal = LOOKS_BACK_ONLY[objective]
    pictures = []
    for name, pooled in hf_lm_course.pooled_cells(is_causal, NORM_SHAPE, NORMALISED_CELL).items():
        cells = np.array(pooled, dtype=float)  # 1 is drawn in blue, and -1 in orange
        cells[NORMALISED_CELL] = -1
        texts = [plots.heat_map(text, name) for text in cells.tolist()]
        pictures.append(draw.heading(name) + "<br>".join(texts))
    return draw.side_by_side(pictures)


def build(page: Page) -> None:
    page.intro(
        ("Attention", "L'attention"),
        (
            "Each row shows where one token looks. In a causal model, nothing looks to its right.",
            "Chaque ligne montre où regarde un token. Dans un modèle causal, rien ne regarde à droite.",
        ),
    )
    with gr.Row():
        text = page.textbox(("Text", "Texte"), "Les vaches qui regardent le roi mangent.")
        model = page.picker(TRANSFORMER)
    configs = [loaded.model.config for loaded in page.shelf.offered(None, TRANSFORMER).values()]
    most_layers = max((config.num_hidden_layers for config in configs), default=0)
    most_heads = max((config.num_attention_heads for config in configs), default=0)
    with gr.Row():  # a slider needs two values at least
        layer = page.slider(("Layer", "Couche"), 1, max(2, most_layers), 1)
        head = page.slider(("Head", "Tête"), 1, max(2, most_heads), 1)
    page.panel(attention, [text, model, layer, head])
    page.intro(
        ("Positions", "Les positions"),
        (
            "Sinusoids are added to the embeddings. RoPE turns each pair i of channels instead: the first pairs "
            "quickly, the last ones slowly.",
            "Les sinusoïdes s'ajoutent aux embeddings. RoPE fait plutôt tourner chaque paire i de canaux : vite "
            "pour les premières, lentement pour les dernières.",
        ),
    )
    with gr.Row():
        encoding = page.make(
            gr.Radio, label=("Table", "Table"), choices=["sinusoidal", "rope", "integer", "model"], value="sinusoidal"
        )
        position = page.slider(("Position", "Position"), 0, 31, 3)
    page.panel(positions, [encoding, position, model])
    page.intro(
        ("What each norm pools", "Ce que chaque norme regroupe"),
        (
            "Two texts, with a row for each token and a column for each channel. The orange value is normalised "
            "with the blue ones. A causal model may not use later tokens.",
            "Deux textes, avec une ligne par token et une colonne par canal. La valeur orange est normalisée avec "
            "les bleues. Un modèle causal n'a pas droit aux tokens suivants.",
        ),
    )
    objective = page.make(gr.Radio, label=("Model", "Modèle"), choices=list(LOOKS_BACK_ONLY), value="masked")
    page.panel(norms, [objective])
