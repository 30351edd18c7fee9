"""A few texts by a new model, for its card, with how much of each it has copied from its corpus."""

from ...common.json_values import Json
from ...corpus import Corpus
from ...evaluation.copying import SHORTEST_COPY, find_overlaps
from ...inference.decoding import continue_ids
from ...inference.language_model import LanguageModel
from ...options import DecodingOptions
from ...tokenization.ids import boundaries

SAMPLES = 3
SAMPLE_TOKENS = 64


def card_samples(loaded: LanguageModel, corpus: Corpus) -> dict[str, Json]:
    """A section for each."""
    bos, _ = boundaries(loaded.tokenizer)
    texts = [
        continue_ids(loaded, [bos], DecodingOptions(max_new_tokens=SAMPLE_TOKENS, seed=seed)).text
        for seed in range(SAMPLES)
    ]
    return {
        f"Sample {number}, and its overlap with the corpus": {
            "text": found.text,
            "longest passage that stands in the corpus": found.longest or "none",
            f"share of words in shared runs of {SHORTEST_COPY} or more": f"{found.share:.0%}",
        }
        for number, found in enumerate(find_overlaps(corpus, texts), 1)
    }
