"""Whether a model's answers are right: its greedy one, any of several samples, and their majority's."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..common.results import Result
from ..inference.answers import sample_answers
from ..inference.decoding import continue_ids
from ..inference.framing import Framing, Prompt
from ..options import DecodingOptions

FINAL_MARK = "####"  # as in GSM8K, the steps come before it and the answer after
SPARE_TOKENS = 64  # beyond the longest right answer


@dataclass(kw_only=True)
class AnswerEvaluation(Result):
    examples: int
    exact_match: float  # of the greedy answers
    samples: int | None = None
    pass_at_n: float | None = None  # the share of the prompts for which some sample is right
    majority: float | None = None  # and for which the commonest of the samples' answers is


def final_answer(text: str) -> str:
    """Without the steps before it, or the spaces around it."""
    return unicodedata.normalize("NFC", text.rpartition(FINAL_MARK)[2]).strip()


def is_exact(completion: str, answer: str) -> bool:
    return final_answer(completion) == final_answer(answer)


def exact_match(completions: Sequence[str], answers: Sequence[str]) -> float:
    return sum(map(is_exact, completions, answers)) / len(answers)


def written_by(
    framing: Framing, prompts: Sequence[Prompt], most_tokens: int, samples: int | None = None
) -> list[list[str]]:
    """For each prompt, that many samples, which are the same each time. By default, only the greedy answer."""
    loaded = framing.loaded
    rows = [framing.prompt_ids(prompt) for prompt in prompts]
    temperature = 1.0 if samples else 0.0
    if loaded.is_encoder_decoder:
        return [
            [
                _one_answer(framing, ids, most_tokens, temperature, row * (samples or 1) + each)
                for each in range(samples or 1)
            ]
            for row, ids in enumerate(rows)
        ]
    darts = np.random.default_rng(0).random((len(rows), samples or 1, most_tokens), np.float32)
    groups = sample_answers(loaded, rows, darts, temperature, framing.reply_frame)
    return [[answer.text for answer in group] for group in groups]


def _one_answer(framing: Framing, source: list[int], most_tokens: int, temperature: float, seed: int) -> str:
    if context := framing.loaded.context:
        most_tokens = min(most_tokens, context - 1)
    options = DecodingOptions(max_new_tokens=most_tokens, temperature=temperature, seed=seed)
    return continue_ids(framing.loaded, source, options).completion


def room_for(framing: Framing, prompts: Sequence[Prompt], answers: Sequence[str]) -> int:
    """How many tokens an answer may have."""
    prompt, longest = max(zip(prompts, answers, strict=True), key=lambda pair: len(pair[1]))
    _, ids = framing.ids(prompt, longest)
    return len(ids) + SPARE_TOKENS


def sampled_figures(
    framing: Framing, prompts: Sequence[Prompt], answers: Sequence[str], samples: int
) -> tuple[float, float]:
    """pass@N, and the accuracy of the majority's vote. Of answers that tie, the first that was drawn wins."""
    groups = written_by(framing, prompts, room_for(framing, prompts, answers), samples)
    votes = [Counter(map(final_answer, group)) for group in groups]
    has_a_right_one = [final_answer(answer) in vote for vote, answer in zip(votes, answers, strict=True)]
    winners = [vote.most_common(1)[0][0] for vote in votes]
    return sum(has_a_right_one) / len(answers), exact_match(winners, answers)


def evaluate_answers(
    framing: Framing, prompts: Sequence[Prompt], answers: Sequence[str], samples: int | None
) -> AnswerEvaluation:
    greedy = [text for [text] in written_by(framing, prompts, room_for(framing, prompts, answers))]
    result = AnswerEvaluation(examples=len(answers), exact_match=exact_match(greedy, answers), samples=samples)
    if samples:
        result.pass_at_n, result.majority = sampled_figures(framing, prompts, answers, samples)
    return result
