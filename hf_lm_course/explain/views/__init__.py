"""The picture of each result. A notebook and the demo both draw through this table."""

import inspect
from collections.abc import Callable

from ...common.errors import UserError
from ...common.language import say
from ...common.results import Result
from ..draw import Picture, caption
from . import applications, decoding, inside, measures, probabilities, sizes, tokens, tracing, training, vectors

# By the name of the result's class, as some of those classes lie in `tasks`, which imports this folder.
VIEWS: dict[str, Callable[..., str]] = {
    "Alignment": inside.alignment,
    "AnalogyScore": vectors.analogies,
    "Angles": inside.angles,
    "Attention": inside.attention,
    "BackoffPaths": probabilities.backoff_paths,
    "BeamTree": decoding.beam_tree,
    "Candidates": decoding.next_tokens,
    "Contender": training.contender,
    "Conversation": applications.conversation,
    "Corpora": measures.corpora,
    "Correction": applications.correction,
    "Drafts": decoding.drafts,
    "Evaluation": measures.evaluation,
    "Familiarity": measures.familiarity,
    "Generation": decoding.generation,
    "Generations": decoding.generations,
    "Guesses": probabilities.guesses,
    "Influence": inside.influence,
    "Leanings": applications.leanings,
    "LectureSizes": sizes.lecture,
    "Merges": tokens.merges,
    "Mixed": measures.mixture,
    "Neighbours": vectors.neighbours,
    "Overlaps": measures.overlaps,
    "PairsResult": measures.pairs,
    "PooledCells": inside.pooled_cells,
    "PositionTable": inside.positions,
    "Ranking": training.ranking,
    "Rescoring": applications.rescoring,
    "Search": decoding.search,
    "SimilarityScore": vectors.ratings,
    "Size": sizes.size,
    "TextScore": probabilities.text_score,
    "TextScores": probabilities.text_scores,
    "Tokens": tokens.tokens,
    "Trace": tracing.trace,
    "TrainResult": training.run,
    "Translation": applications.translation,
    "Verdicts": measures.verdicts,
    "WordMap": vectors.word_map,
    "WordVectors": vectors.overview,
}


def picture_of(result: Result, **choices: object) -> Picture:
    view = next(VIEWS[cls.__name__] for cls in type(result).__mro__ if cls.__name__ in VIEWS)
    _, *offered = inspect.signature(view).parameters
    for name in choices:
        if name not in offered:
            raise UserError(f"This picture has no choice {name!r}. It has: {', '.join(offered) or '-'}.")
    if isinstance(result, list | dict) and not result:
        return Picture.of(caption(say("Nothing to show.", "Rien à montrer.")))
    return Picture.of(view(result, **choices))
