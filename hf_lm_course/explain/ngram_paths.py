"""The counts and the back-off path behind an n-gram model's probability."""

import math
from dataclasses import asdict, dataclass

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.results import ResultList
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load_model
from ..inference.notices import note_prompt, note_unknown_words
from ..inference.prompts import open_prompt
from ..machine.effects import with_threads_and_plugins
from ..models.ngram import ABSENT, NgramForCausalLM
from ..options import Count, LoadOptions, coerce, takes_options
from ..tokenization.continuations import split_continuation
from ..tokenization.ids import boundaries, is_word_level
from .spelling import labels


@dataclass
class BackoffStep:
    """A try at one length of context. It ends the path with a `probability`, or passes on with a `backoff` weight."""

    context: list[str]
    context_count: int | None  # counts are None in a model read from an ARPA file
    count: int | None
    probability: float | None
    backoff: float | None
    # The counts that Kneser-Ney uses, and what it takes off. Below the top order, they count the different tokens
    # that were seen before the n-gram. A pruned model no longer has them.
    adjusted_context_count: int | None = None
    adjusted_count: int | None = None
    discount: float | None = None


@dataclass
class BackoffPath:
    token: str
    probability: float  # the product of the steps' figures
    steps: list[BackoffStep]


class BackoffPaths(ResultList[BackoffPath]):
    context: str = ""

    def records(self) -> list[Json]:
        """A row for each step of each path."""
        return [
            {"token": path.token, "token_probability": path.probability} | asdict(step)
            for path in self
            for step in path.steps
        ]


@takes_options
@with_threads_and_plugins
def backoff_paths(
    model: ModelSource, context: str = "", word: str | None = None, *, count: int = 5, options: LoadOptions
) -> BackoffPaths:
    """Explain each token of `word` after `context`, which starts a text; with no word, the likeliest next tokens."""
    loaded = load_model(model, options)
    ngram = loaded.model
    tokenizer = loaded.tokenizer
    if not isinstance(ngram, NgramForCausalLM):
        raise UserError("{model} is not an n-gram model, so it has no counts.", model=loaded.name)
    note_prompt(tokenizer, context)
    if word is None:
        return BackoffPaths(_likeliest_paths(loaded, context, coerce("count", count, Count)), context=context)

    note_unknown_words(tokenizer, [word])
    if context.endswith(" "):  # a space goes with the word after it
        context = context.removesuffix(" ")
        word = f" {word}"
    elif context[-1:].strip() and context[-1] not in "'’" and word[:1].isalnum():
        word = f" {word}"
    context_tokens, word_tokens = split_continuation(tokenizer, context, word)
    history = [boundaries(tokenizer)[0], *(token.id for token in context_tokens)]
    paths = BackoffPaths(context=context)
    for token in word_tokens:
        paths.append(_path(ngram, tokenizer, history, token.id))
        history.append(token.id)
    return paths


def _likeliest_paths(loaded: LanguageModel, context: str, count: int) -> list[BackoffPath]:
    start = open_prompt(loaded, context)
    ids = torch.tensor([start.ids], device=loaded.model.device)
    logits = start.constrain(ids, loaded.model(ids, logits_to_keep=1).logits[:, 0])[0]
    likeliest = logits.topk(min(count, len(logits))).indices.tolist()
    return [_path(loaded.model, loaded.tokenizer, start.ids, token) for token in likeliest]


def _node(ngram: NgramForCausalLM, gram: list[int]) -> Tensor:
    """The n-gram's node in the model's tree, or ABSENT: (1,)."""
    tokens = torch.tensor(gram, device=ngram.device)
    is_first = torch.arange(len(gram), device=ngram.device) == 0
    longest = ngram.walk(tokens, is_first, len(gram))[-1]
    return longest[-1:]


def _total_count(ngram: NgramForCausalLM, nodes: Tensor) -> int | None:
    if len(ngram.counts) == 0:
        return None
    return int(ngram.counts[nodes[nodes != ABSENT]].sum())


def _continuations(ngram: NgramForCausalLM, context: list[int]) -> Tensor:
    """The nodes of all the stored n-grams that add one token to the context."""
    if not context:
        return torch.arange(ngram.config.vocab_size, device=ngram.device)
    _, nodes = ngram.continuations(_node(ngram, context))
    return nodes


def _preceded(ngram: NgramForCausalLM, gram: list[int]) -> Tensor:
    """The nodes of all the stored n-grams that put one token before this one."""
    nodes = torch.arange(ngram.config.vocab_size, device=ngram.device)
    for token in gram:
        nodes = ngram.find(nodes, torch.full_like(nodes, token))
        nodes = nodes[nodes != ABSENT]
    return nodes


def _add_adjusted_counts(step: BackoffStep, ngram: NgramForCausalLM, gram: list[int], is_longest: bool) -> None:
    """The longest context is of the top order, or starts the text: either way, its counts are taken as they are."""
    config = ngram.config
    if config.discounts is None or (not is_longest and any(config.thresholds())):
        return
    if is_longest:
        step.adjusted_count = step.count
        step.adjusted_context_count = step.context_count
    else:
        step.adjusted_count = len(_preceded(ngram, gram))
        step.adjusted_context_count = len(ngram.continuations(_preceded(ngram, gram[:-1]))[1])
    if step.adjusted_count:
        step.discount = config.discounts[len(gram) - 1][min(step.adjusted_count, 3) - 1]


def _names(tokenizer: PreTrainedTokenizerBase, ids: list[int]) -> list[str]:
    """A word-level tokenizer keeps no spaces, and its words are their own names."""
    return tokenizer.convert_ids_to_tokens(ids) if is_word_level(tokenizer) else labels(tokenizer, ids)


def _path(ngram: NgramForCausalLM, tokenizer: PreTrainedTokenizerBase, history: list[int], token: int) -> BackoffPath:
    """Try ever shorter contexts, until one has been seen with this token after it."""
    *history_names, name = _names(tokenizer, [*history, token])
    steps = []
    probability = 1.0
    longest = min(ngram.config.order - 1, len(history))
    for length in range(longest, -1, -1):
        context = history[len(history) - length :]
        node = _node(ngram, [*context, token])
        step = BackoffStep(
            context=history_names[len(history) - length :],
            context_count=_total_count(ngram, _continuations(ngram, context)),
            count=_total_count(ngram, node),
            probability=None,
            backoff=None,
        )
        _add_adjusted_counts(step, ngram, [*context, token], is_longest=length == longest)
        steps.append(step)
        if node != ABSENT and not ngram.log_probs[node].isnan():
            step.probability = math.exp(ngram.log_probs[node])
            probability *= step.probability
            break
        step.backoff = math.exp(ngram.backoff(_node(ngram, context)))
        probability *= step.backoff
    return BackoffPath(name, probability, steps)
