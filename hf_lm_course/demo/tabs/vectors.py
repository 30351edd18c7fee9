"""The Vectors tab: neighbours, arithmetic and a map."""

from ..needs import VECTORS
from ..page import Page
from ..visit import Visit

TITLE = ("Vectors", "Vecteurs")
CHAPTERS = ["05-word2vec"]


def neighbours(visit: Visit, query: str, name: str) -> str:
    return visit.offer(VECTORS, name).vectors.nearest(query.strip(), 8).picture()


def word_map(visit: Visit, words: str, name: str) -> str:
    return visit.offer(VECTORS, name).vectors.project(words).picture()


def build(page: Page) -> None:
    page.intro(
        ("Neighbours and arithmetic", "Voisins et arithmétique"),
        (
            "Words used alike get vectors alike. Write one word, or a sum; the figures are cosines.",
            "Des mots employés de même ont des vecteurs proches. Écrivez un mot ou une somme ; les nombres sont "
            "des cosinus.",
        ),
    )
    with page.question(("Search", "Chercher")):
        query = page.textbox(("Word or sum", "Mot ou somme"), "roi - homme + femme")
        model = page.picker(VECTORS)
    page.panel(neighbours, [query, model])
    page.intro(
        ("A map", "Une carte"),
        (
            "The two directions in which these words differ most. Look for groups.",
            "Les deux directions où ces mots diffèrent le plus. Cherchez les groupes.",
        ),
    )
    example = "roi reine homme femme renard poule vache herbe pomme château forêt mange regarde"
    with page.question(("Draw", "Dessiner")):
        inputs = [page.textbox(("Words", "Mots"), example), page.picker(VECTORS)]
    page.panel(word_map, inputs)
