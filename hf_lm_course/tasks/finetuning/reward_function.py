"""The user's reward: a plain function of a prompt, a completion and the row's other columns."""

import inspect
import math
import numbers
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...common.errors import UserError
from ...common.json_values import Json
from ...evaluation.answers import is_exact
from ...evaluation.prompt_files import text_of
from ...inference.framing import Prompt
from ...machine.plugins import describe_failure, import_plugin
from ...training.identity import fingerprint

RewardSource = str | Callable[..., float]  # "FILE.py:NAME", or the function itself
LONGEST_QUOTE = 300


def is_the_answer(prompt: Prompt, completion: str, answer: str, **columns: object) -> float:
    return float(is_exact(completion, answer))


def file_of(source: RewardSource | None) -> str | None:
    """A path on Windows has a colon of its own."""
    return source.rpartition(":")[0] if isinstance(source, str) else None


def _function_named(source: str) -> Callable[..., float]:
    file, _, name = source.rpartition(":")
    if not file or not name.isidentifier():
        raise UserError("--reward takes a file and the name of a function in it, such as rewards.py:is_right.")
    function = getattr(import_plugin(file), name, None)
    if not callable(function):
        raise UserError("{file} has no function {name!r}.", file=file, name=name)
    return function


class RewardFunction:
    def __init__(self, source: RewardSource | None) -> None:
        self.function = _function_named(source) if isinstance(source, str) else source or is_the_answer
        self.is_the_default = source is None
        self.name = getattr(self.function, "__name__", type(self.function).__name__)

    def identity(self) -> str:
        """A run resumes only with the same reward. One that was typed at Python's prompt is known by its name alone."""
        if self.is_the_default:
            return "the exact match"
        try:
            return f"{self.name} with hash {fingerprint(inspect.getsource(self.function))}"
        except (OSError, TypeError):
            return self.name

    def __call__(self, prompt: Prompt, columns: Json, completion: str) -> float:
        try:
            reward = self.function(prompt, completion, **columns)
        except Exception as error:  # it is the user's code
            file = getattr(getattr(self.function, "__code__", None), "co_filename", "")
            raise UserError(
                "On the prompt {prompt!r} and the completion {completion!r}, the reward {name} failed{failure}",
                prompt=text_of(prompt)[:LONGEST_QUOTE],
                completion=completion[:LONGEST_QUOTE],
                name=self.name,
                failure=describe_failure(error, Path(file)),
            ) from None
        if not isinstance(reward, numbers.Real | np.bool_) or not math.isfinite(reward):
            raise UserError(
                "On the prompt {prompt!r} and the completion {completion!r}, the reward {name} gave {reward}, which is "
                "no finite number.",
                prompt=text_of(prompt)[:LONGEST_QUOTE],
                completion=completion[:LONGEST_QUOTE],
                name=self.name,
                reward=repr(reward)[:LONGEST_QUOTE],
            )
        return float(reward)
