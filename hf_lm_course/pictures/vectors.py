"""Word vectors: neighbours, the map, and the two benchmarks."""

from ..drawing import draw
from ..drawing.charts import as_html
from ..drawing.word_map import word_map
from ..evaluation.word_vectors import AnalogyScore, SimilarityScore
from ..inference.vectors import Neighbours, WordMap, WordVectors
from ..language import say
from .captions import left_out
from .registry import view

MOST_NEIGHBOURS = 100
MOST_POINTS = 200
WORDS_LISTED = 20


@view.register
def overview(vectors: WordVectors) -> str:
    return draw.facts(
        {
            say("model"): vectors.name,
            say("words"): len(vectors.words),
            say("numbers in a vector"): vectors.matrix.shape[1],
            say("first words"): "  ".join(map(draw.visible, vectors.words[:WORDS_LISTED])),
        }
    )


@view.register
def neighbours(found: Neighbours) -> str:
    columns = [say("word"), say("cosine, from −1 to 1")]
    picture = draw.heading(say("Nearest to ") + found.query)
    picture += draw.bars(found[:MOST_NEIGHBOURS], ".2f", columns)
    if any(cosine < 0 for _, cosine in found):
        picture += draw.key({say("positive"): draw.BLUE, say("negative"): draw.ORANGE})
    return picture + left_out(MOST_NEIGHBOURS, len(found))


@view.register
def projection(points: WordMap) -> str:
    reading = say(
        "Each dot is a word's vector, scaled to length 1, along the two directions in which these words differ most "
        "(PCA)."
    )
    shown = dict(list(points.items())[:MOST_POINTS])
    picture = as_html(word_map(shown, points.shares), say("Map of the words"))
    return picture + draw.caption(reading) + left_out(MOST_POINTS, len(points))


@view.register
def analogies(score: AnalogyScore) -> str:
    summary = {
        say("accuracy"): draw.figure(score.accuracy, ".1%"),
        say("questions asked"): score.asked,
        say("questions with known words"): draw.figure(score.coverage, ".1%"),
    }
    return draw.facts(summary) + draw.bars(score.sections.items(), columns=["section", say("accuracy")])


@view.register
def ratings(score: SimilarityScore) -> str:
    return draw.facts(
        {
            say("Spearman's correlation, from −1 to 1"): score.spearman,
            say("pairs"): score.pairs,
            say("pairs with known words"): draw.figure(score.coverage, ".1%"),
        }
    )
