"""The likeliest continuation of all, which greedy decoding may miss."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ..common.errors import UserError
from ..common.results import Result
from ..inference.decoding import stop_tokens
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load_model
from ..inference.notices import note_prompt
from ..inference.prompts import Prompt, open_prompt
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..options import Count, LoadOptions, coerce, takes_options
from .predictions import TEXTS_AT_ONCE, next_log_probs, spelt

MOST_PREFIXES = 5000
MOST_STEPS = 100


@dataclass
class Search(Result):
    greedy: str
    greedy_log_prob: float
    best: str
    best_log_prob: float
    sequences: int  # how many there are
    explored: int  # how many prefixes had to be run to rule out the others
    prompt: str = ""


class Prefix(NamedTuple):
    log_prob: float
    ids: list[int]


def _extended_log_probs(loaded: LanguageModel, prompt: Prompt, prefixes: list[Prefix]) -> Tensor:
    """The log-probability of each prefix followed by each token: (prefixes, vocabulary)."""
    texts = [prompt.ids + prefix.ids for prefix in prefixes]
    log_probs = prompt.constrain(torch.tensor(texts), next_log_probs(loaded, texts))
    return torch.tensor([[prefix.log_prob] for prefix in prefixes]) + log_probs


def _greedy(loaded: LanguageModel, prompt: Prompt, steps: int, stops: list[int]) -> Prefix:
    prefix = Prefix(0.0, [])
    for _ in range(steps):
        log_prob, token = _extended_log_probs(loaded, prompt, [prefix])[0].max(0)
        prefix = Prefix(float(log_prob), [*prefix.ids, int(token)])
        if int(token) in stops:
            break
    return prefix


def _extensions_above(loaded: LanguageModel, prompt: Prompt, prefixes: list[Prefix], bound: float) -> list[Prefix]:
    extensions = []
    for first in range(0, len(prefixes), TEXTS_AT_ONCE):
        batch = prefixes[first : first + TEXTS_AT_ONCE]
        totals = _extended_log_probs(loaded, prompt, batch)
        for row, token in (totals > bound).nonzero().tolist():
            extensions.append(Prefix(float(totals[row, token]), [*batch[row].ids, token]))
        if len(extensions) > MOST_PREFIXES + len(prefixes):
            raise _too_many_prefixes()
    return extensions


def _likeliest_extension(loaded: LanguageModel, prompt: Prompt, prefixes: list[Prefix]) -> Prefix:
    candidates = []
    for first in range(0, len(prefixes), TEXTS_AT_ONCE):
        batch = prefixes[first : first + TEXTS_AT_ONCE]
        totals = _extended_log_probs(loaded, prompt, batch)
        row, token = divmod(int(totals.argmax()), totals.shape[1])
        candidates.append(Prefix(float(totals[row, token]), [*batch[row].ids, token]))
    return max(candidates)


def _too_many_prefixes() -> UserError:
    return UserError(
        "Searching that many tokens takes more than {most_prefixes:,} prefixes here. Ask for fewer.",
        most_prefixes=MOST_PREFIXES,
    )


@takes_options
@with_threads_and_plugins
def exhaustive_search(model: ModelSource, prompt: str = "", *, max_new_tokens: int = 3, options: LoadOptions) -> Search:
    """The likeliest continuation of all. A prefix already less likely than greedy's whole text needs no extending."""
    steps = coerce("max_new_tokens", max_new_tokens, Count)
    if steps > MOST_STEPS:
        raise UserError(
            "An exhaustive search covers {most_steps} tokens at most. Ask for fewer.", most_steps=MOST_STEPS
        )
    loaded = load_model(model, options).require("causal", to=Message("generate text"))
    note_prompt(loaded.tokenizer, prompt)
    start = open_prompt(loaded, prompt)
    stops = stop_tokens(loaded)
    greedy = _greedy(loaded, start, steps, stops)

    best = greedy
    live = [Prefix(0.0, [])]
    explored = 0
    for _ in range(steps - 1):
        explored += len(live)
        extensions = _extensions_above(loaded, start, live, best.log_prob)
        finished = [prefix for prefix in extensions if prefix.ids[-1] in stops]
        best = max([best, *finished])
        live = [prefix for prefix in extensions if prefix.ids[-1] not in stops and prefix.log_prob > best.log_prob]
        if explored + len(live) > MOST_PREFIXES:
            raise _too_many_prefixes()
    if live:  # the last token ends every text, so only the likeliest matters
        explored += len(live)
        best = max(best, _likeliest_extension(loaded, start, live))
    return Search(
        greedy=spelt(loaded, greedy.ids),
        greedy_log_prob=greedy.log_prob,
        best=spelt(loaded, best.ids),
        best_log_prob=best.log_prob,
        sequences=len(loaded.tokenizer) ** steps,
        explored=explored,
        prompt=prompt.removesuffix(" ") if start.owes_a_space else prompt,
    )
