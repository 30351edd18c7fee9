"""The Vectors tab: neighbours, arithmetic and a map."""

from ...language import Message
from ..needs import VECTORS
from ..page import Page
from ..visit import Visit

TITLE = Message("Vectors")
CHAPTERS = ["05-word2vec"]


def neighbours(visit: Visit, query: str, name: str) -> str:
    return visit.offer(VECTORS, name).vectors.nearest(query.strip(), 8).picture()


def word_map(visit: Visit, words: str, name: str) -> str:
    return visit.offer(VECTORS, name).vectors.project(words).picture()


def build(page: Page) -> None:
    page.intro(
        Message("Neighbours and arithmetic"),
        Message("Words used alike get vectors alike. Write one word, or a sum; the figures are cosines."),
    )
    with page.question(Message("Search")):
        query = page.textbox(Message("Word or sum"), "roi - homme + femme")
        model = page.picker(VECTORS)
    page.panel(neighbours, [query, model])
    page.intro(
        Message("A map"),
        Message("The two directions in which these words differ most. Look for groups."),
    )
    example = "roi reine homme femme renard poule vache herbe pomme château forêt mange regarde"
    with page.question(Message("Draw")):
        inputs = [page.textbox(Message("Words"), example), page.picker(VECTORS)]
    page.panel(word_map, inputs)
