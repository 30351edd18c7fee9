"""An exercise is a solution, a maker of inputs, and the wrong answers that students often give."""

import inspect
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..language import Message, say

Function = Callable[..., Any]
Arguments = tuple[Any, ...]
CaseMaker = Callable[[random.Random, int], Arguments]  # it takes a size, from 1 up


class Mistake(NamedTuple):
    function: Function
    advice: Message


@dataclass
class Exercise:
    solution: Function
    make_case: CaseMaker
    mistakes: list[Mistake] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.solution.__name__

    @property
    def solution_code(self) -> str:
        source = inspect.getsource(self.solution)
        return source[source.index("def ") :].rstrip()  # without the decorator

    @property
    def stub_code(self) -> str:
        signature = self.solution_code.partition(":\n")[0]
        invitation = say("replace this line with your code")
        return f"{signature}:\n    raise NotImplementedError  # {invitation}"

    def mistake(self, advice: str) -> Callable[[Function], None]:
        """Decorates a wrong answer. A student whose function behaves like it gets this advice."""
        return lambda function: self.mistakes.append(Mistake(function, Message(advice)))


def exercise(make_case: CaseMaker) -> Callable[[Function], Exercise]:
    """Decorates a solution. Its source goes into the notebooks, so it may name only what their first cell imports."""
    return lambda solution: Exercise(solution, make_case)


def random_tensor(rng: random.Random, *shape: int) -> Tensor:
    """Halves from -2 to 2, so that a failing case can be worked out by hand."""
    numbers = [rng.randint(-4, 4) / 2 for _ in range(torch.Size(shape).numel())]
    return torch.tensor(numbers).reshape(shape)


def random_words(rng: random.Random, count: int) -> list[str]:
    """They come from a short list, so that some are repeated."""
    return rng.choices(["le", "chat", "voit", "rat"], k=count)
