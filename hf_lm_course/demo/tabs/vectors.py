"""The Vectors tab: neighbours, arithmetic and a map."""

import gradio as gr

from ...language import Message
from ..needs import VECTORS
from ..page import Page
from ..visit import Visit

TITLE = Message("Vectors")


def neighbours(visit: Visit, query: str, name: str) -> str:
    return visit.offer(VECTORS, name).vectors.nearest(query.strip(), 8).picture()


def word_map(visit: Visit, words: str, name: str) -> str:
    return visit.offer(VECTORS, name).vectors.project(words).picture()


def build(page: Page) -> None:
    with gr.Tabs(elem_id="of-vectors"):
        with page.tab(
            Message("Neighbours"),
            Message("Neighbours and arithmetic"),
            Message("Words used alike get vectors alike. Write one word, or a sum; the figures are cosines."),
            "05-word2vec",
        ):
            controls = [page.textbox(Message("Word or sum"), "roi - homme + femme"), page.picker(VECTORS)]
            page.panel(neighbours, controls, Message("Search"))
        with page.tab(
            Message("Map"),
            Message("A map"),
            Message("Words of a kind lie together. Look for the groups."),
            "05-word2vec",
        ):
            example = "père mère frère sœur fille rouge blanc noir bleu vert deux trois quatre cinq six"
            page.panel(word_map, [page.textbox(Message("Words"), example), page.picker(VECTORS)], Message("Draw"))
