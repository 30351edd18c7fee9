"""Decoding, laid open: the next-token distribution, and the tree of a beam search."""

import re
import shlex
import subprocess
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from ..common.errors import UserError
from ..common.json_values import Json
from ..common.locations import model_folder
from ..common.results import Result, ResultList
from ..inference.decoding import beam_search, stop_tokens
from ..inference.language_model import LanguageModel, ModelSource, evaluating, require_known
from ..inference.loading import load_model
from ..inference.notices import note_prompt
from ..inference.prompts import open_prompt
from ..inference.sampling import next_token_distribution, require_sampler
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..options import Count, DecodingOptions, LoadOptions, coerce, parse, takes_options
from ..storage.ownership import holds_only_an_adapter
from .predictions import next_log_probs, spelt
from .spelling import labels

MOST_BRANCHES = 2000  # beams x steps: each one keeps a whole distribution until the tree is drawn
PLAIN_PROSE = re.compile(r"[\w ,.;:?'’«»()-]+")

Branch = tuple[int, ...]  # the new tokens of one beam
Outcome = Literal["kept", "pruned", "finished"]


@dataclass
class Candidate:
    token: str
    before: float  # the model's probability
    after: float  # once temperature, top-k, top-p, min-p and the sampler have had their say


class Candidates(ResultList[Candidate]):
    prompt: str = ""
    vocabulary: int = 0
    kept: int = 0  # how many tokens of the whole vocabulary can still be drawn


@dataclass
class BeamNode:
    step: int
    parent: int | None  # its place in the list of nodes
    token: str
    log_prob: float  # of the whole branch
    fate: Outcome
    chosen: bool  # on the path that the search returns


@dataclass
class BeamTree(Result):
    completion: str
    nodes: list[BeamNode]
    prompt: str = ""
    command: str = ""  # which writes the same text, if any would

    def records(self) -> list[Json]:
        return [asdict(node) for node in self.nodes]


@takes_options
@with_threads_and_plugins
def next_tokens(model: ModelSource, prompt: str = "", *, count: int = 10, options: DecodingOptions) -> Candidates:
    """The likeliest next tokens, before and after the sampling settings."""
    count = coerce("count", count, Count)
    loaded = load_model(model, options)
    require_sampler(options.sampler)
    note_prompt(loaded.tokenizer, prompt)
    start = open_prompt(loaded, prompt)
    log_probs = next_log_probs(loaded, [start.ids])
    allowed = start.constrain(torch.tensor([start.ids]), log_probs)[0]
    before = log_probs[0].exp()
    after = next_token_distribution(allowed, options)
    likeliest = allowed.topk(min(count, len(allowed))).indices.tolist()
    found = [Candidate(spelt(loaded, [token]), float(before[token]), float(after[token])) for token in likeliest]
    return Candidates(found, prompt=prompt, vocabulary=len(after), kept=int(after.count_nonzero()))


@takes_options
@with_threads_and_plugins
def beam_tree(
    model: ModelSource, prompt: str = "", *, beams: int = 3, max_new_tokens: int = 4, options: LoadOptions
) -> BeamTree:
    """Watch the search of `generate`. Each step shows its 2 x beams best branches, and what became of them."""
    search = parse(DecodingOptions, {"beams": beams, "max_new_tokens": max_new_tokens})
    if search.beams * search.max_new_tokens > MOST_BRANCHES:
        raise UserError(
            "A tree shows {most_branches:,} branches at most. Lower --beams or --max-new-tokens.",
            most_branches=MOST_BRANCHES,
        )
    loaded = load_model(model, options).require("causal", to=Message("generate text"))
    note_prompt(loaded.tokenizer, prompt)
    start = open_prompt(loaded, prompt)
    require_known(loaded, max(start.ids))
    steps: list[dict[Branch, Tensor]] = []  # the live branches, with the log-probabilities of what may follow

    def watch(input_ids: Tensor, scores: Tensor) -> Tensor:
        branches = [tuple(row[len(start.ids) :]) for row in input_ids.tolist()]
        log_probs = start.constrain(input_ids, scores.log_softmax(-1))
        steps.append(dict(zip(branches, log_probs.cpu(), strict=True)))
        return start.constrain(input_ids, scores)

    with evaluating(loaded.model):
        result = tuple(beam_search(loaded, start.ids, search, [watch]))
    stops = stop_tokens(loaded)
    completion = spelt(loaded, [token for token in result if token not in stops])
    if start.owes_a_space:
        completion = completion.removeprefix(" ")
    nodes = _nodes(loaded, steps, search.beams, result)
    return BeamTree(completion, nodes, prompt, _generate_command(loaded, prompt, search))


def _quoted(argument: str) -> str:
    """Windows' command prompt knows only double quotes, which every shell reads alike around plain prose."""
    if sys.platform == "win32":
        return subprocess.list2cmdline([argument])
    quoted = shlex.quote(argument)
    return f'"{argument}"' if quoted != argument and PLAIN_PROSE.fullmatch(argument) else quoted


def _generate_command(loaded: LanguageModel, prompt: str, search: DecodingOptions) -> str:
    """It is empty for a model that its name would not load, such as one that is only in memory.

    A search with one beam is greedy decoding. `--beams 1` is the default of `generate`, which then samples.
    """
    origin = Path(loaded.model.name_or_path)
    if model_folder(loaded.name).resolve() != origin.resolve() and not holds_only_an_adapter(Path(loaded.name)):
        return ""
    method = ["--greedy"] if search.beams == 1 else ["--beams", str(search.beams)]
    flags = [*method, "--max-new-tokens", str(search.max_new_tokens)]
    end_of_flags = ["--"] if prompt.startswith("-") else []
    return " ".join(map(_quoted, ["hf-lm", "generate", *flags, *end_of_flags, loaded.name, prompt]))


def _nodes(loaded: LanguageModel, steps: list[dict[Branch, Tensor]], beams: int, result: Branch) -> list[BeamNode]:
    stops = stop_tokens(loaded)
    shown = max(2, 1 + len(stops)) * beams  # as many as the search weighs, so that enough go on if some finish
    nodes: list[BeamNode] = []
    place_of: dict[Branch, int] = {}
    log_prob_of: dict[Branch, float] = {(): 0.0}
    for step, live in enumerate(steps, 1):
        parents = [branch for branch in live if branch in log_prob_of]
        totals = torch.stack([log_prob_of[parent] + live[parent] for parent in parents])  # (parents, vocabulary)
        best = totals.flatten().topk(min(shown, totals.numel()))
        for rank, (total, index) in enumerate(zip(best.values.tolist(), best.indices.tolist(), strict=True)):
            row, token = divmod(index, totals.shape[1])
            branch = (*parents[row], token)
            is_among_best = rank < beams
            goes_on = branch in steps[step] if step < len(steps) else is_among_best
            outcome: Outcome = "kept" if goes_on else "pruned"
            if token in stops and is_among_best:
                outcome = "finished"
            place_of[branch] = len(nodes)
            log_prob_of[branch] = total
            is_chosen = result[:step] == branch
            # Only the path returned is sure to go on, and to finish a character that this token may begin.
            label = labels(loaded.tokenizer, result if is_chosen else branch)[step - 1]
            node = BeamNode(
                step=step,
                parent=place_of.get(parents[row]),
                token=label,
                log_prob=total,
                fate=outcome,
                chosen=is_chosen,
            )
            nodes.append(node)
    return nodes
