"""Word vectors: neighbours, the map, and the two benchmarks."""

from ...common.language import number, say
from ...evaluation.word_vectors import AnalogyScore, SimilarityScore
from ...inference.vectors import Neighbours, WordMap, WordVectors
from .. import draw, plots
from .captions import left_out

MOST_NEIGHBOURS = 100
MOST_POINTS = 200
WORDS_LISTED = 20


def overview(vectors: WordVectors) -> str:
    return draw.facts(
        {
            say("model", "modèle"): vectors.name,
            say("words", "mots"): len(vectors.words),
            say("numbers in a vector", "nombres par vecteur"): vectors.matrix.shape[1],
            say("first words", "premiers mots"): "  ".join(map(draw.visible, vectors.words[:WORDS_LISTED])),
        }
    )


def neighbours(found: Neighbours) -> str:
    columns = [say("word", "mot"), say("cosine, from −1 to 1", "cosinus, de −1 à 1")]
    picture = draw.heading(say("Nearest to ", "Les plus proches de ") + found.query)
    picture += draw.bars(found[:MOST_NEIGHBOURS], ".2f", columns)
    if any(cosine < 0 for _, cosine in found):
        picture += draw.key({say("positive", "positif"): draw.BLUE, say("negative", "négatif"): draw.ORANGE})
    return picture + left_out(MOST_NEIGHBOURS, len(found))


def word_map(points: WordMap) -> str:
    first, second = (number(share, ".0%") for share in points.shares)
    x_title = say(f"direction 1 ({first} of the variance)", f"direction 1 ({first} de la variance)")
    y_title = say(f"direction 2 ({second} of the variance)", f"direction 2 ({second} de la variance)")
    reading = say(
        "Each dot is a word's vector, scaled to length 1, along the two directions in which these words differ most "
        "(PCA).",
        "Chaque point est le vecteur d'un mot, ramené à une norme de 1, selon les deux directions où ces mots "
        "diffèrent le plus (ACP).",
    )
    shown = dict(list(points.items())[:MOST_POINTS])
    picture = plots.scatter(shown, say("Map of the words", "Carte des mots"), x_title, y_title)
    return picture + draw.caption(reading) + left_out(MOST_POINTS, len(points))


def analogies(score: AnalogyScore) -> str:
    summary = {
        say("accuracy", "exactitude"): draw.figure(score.accuracy, ".1%"),
        say("questions asked", "questions posées"): score.asked,
        say("questions with known words", "questions aux mots connus"): draw.figure(score.coverage, ".1%"),
    }
    return draw.facts(summary) + draw.bars(score.sections.items(), columns=["section", say("accuracy", "exactitude")])


def ratings(score: SimilarityScore) -> str:
    return draw.facts(
        {
            say("Spearman's correlation, from −1 to 1", "corrélation de Spearman, de −1 à 1"): score.spearman,
            say("pairs", "paires"): score.pairs,
            say("pairs with known words", "paires aux mots connus"): draw.figure(score.coverage, ".1%"),
        }
    )
