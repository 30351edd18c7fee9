"""Which tokens of a prompt sway a prediction."""

import math
from dataclasses import dataclass

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.results import Result
from ..inference.language_model import ModelSource
from ..inference.loading import load_model
from ..inference.notices import note_prompt
from ..inference.prompts import open_prompt
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..options import LoadOptions, takes_options
from ..tokenization.conversations import bos_opens_turns
from .predictions import TEXTS_AT_ONCE, next_log_probs, reach, spelt
from .spelling import labels

MOST_TOKENS = 1000  # within the model's reach. Each takes a pass over all the others


@dataclass
class Influence(Result):
    prediction: str
    probability: float
    sways: list[tuple[str, float]]  # for each token, the nats that the prediction loses without it

    def records(self) -> list[Json]:
        return [{"token": token, "nats_lost": loss} for token, loss in self.sways]


@takes_options
@with_threads_and_plugins
def influence(model: ModelSource, prompt: str, *, options: LoadOptions) -> Influence:
    """Take each token out in turn, and see what becomes of the likeliest next token. It works on any causal model."""
    loaded = load_model(model, options).require("causal", to=Message("predict the next token"))
    note_prompt(loaded.tokenizer, prompt)
    ids = open_prompt(loaded, prompt).ids
    first = 0 if bos_opens_turns(loaded.tokenizer) else 1  # BOS stays, where there is one
    if len(ids) < 2:
        raise UserError("The prompt is empty, or has no token that could be taken out.")
    # A token that the model cannot see has no influence, and needs no pass.
    first_seen = max(first, len(ids) - (reach(loaded) or len(ids)))
    if len(ids) - first_seen > MOST_TOKENS:
        raise UserError(
            "The model runs once without each token, so it takes a prompt of {most_tokens:,} tokens at most, and this "
            "one has {count:,}. Give only its end.",
            most_tokens=MOST_TOKENS,
            count=len(ids) - first,
        )

    log_probs = next_log_probs(loaded, [ids])[0]
    prediction = int(log_probs.argmax())
    log_prob = float(log_probs[prediction])
    earliest = max(0, first_seen - 1)  # taking a token out lets one more come into view
    losses = [0.0] * (first_seen - first)
    for batch_start in range(first_seen, len(ids), TEXTS_AT_ONCE):
        places = range(batch_start, min(batch_start + TEXTS_AT_ONCE, len(ids)))
        shortened = [ids[earliest:place] + ids[place + 1 :] for place in places]
        losses += (log_prob - next_log_probs(loaded, shortened)[:, prediction]).tolist()
    sways = list(zip(labels(loaded.tokenizer, ids[first:]), losses, strict=True))
    return Influence(spelt(loaded, [prediction]), math.exp(log_prob), sways)
