"""A few texts by a new model, for its card, with how much of each it has copied from its corpus."""

import torch

from ..common.devices import seeded
from ..common.files import Json
from ..corpus import Corpus
from ..evaluation.copying import SHORTEST_COPY, find_overlaps
from ..inference.loading import LanguageModel
from ..tokenization.ids import boundaries

SAMPLES = 3
SAMPLE_TOKENS = 64


def card_samples(loaded: LanguageModel, corpus: Corpus) -> dict[str, Json]:
    """A section for each."""
    bos, eos = boundaries(loaded.tokenizer)
    starts = torch.full((SAMPLES, 1), bos, device=loaded.model.device)
    with seeded(0, loaded.model.device):
        rows = loaded.model.generate(
            starts,
            attention_mask=torch.ones_like(starts),
            do_sample=True,
            top_k=0,
            top_p=1.0,
            temperature=1.0,
            max_new_tokens=min(SAMPLE_TOKENS, (loaded.context or SAMPLE_TOKENS) - 1),
            pad_token_id=eos,
        )
    texts = loaded.tokenizer.batch_decode(rows, skip_special_tokens=True)
    return {
        f"Sample {number}, and its overlap with the corpus": {
            "text": found.text,
            "longest passage that stands in the corpus": found.longest or "none",
            f"share of words in shared runs of {SHORTEST_COPY} or more": f"{found.share:.0%}",
        }
        for number, found in enumerate(find_overlaps(corpus, texts), 1)
    }
