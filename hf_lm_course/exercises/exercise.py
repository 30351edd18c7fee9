"""An exercise is a solution, a maker of inputs, and the wrong answers that students often give."""

import ast
import inspect
import random
import sys
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..common.errors import UserError
from ..language import Message, joined, say

Function = Callable[..., Any]
Arguments = tuple[Any, ...]
CaseMaker = Callable[[random.Random, int], Arguments]  # it takes a size, from 1 up
Observations = Iterable[tuple[str, Any]]  # what a trial sees, each thing under a label
Trial = Callable[..., Observations]  # it takes an answer, and then a case


class Mistake(NamedTuple):
    advice: Message
    build: Callable[[], Function]  # gives the wrong answer


class EdgeCase(NamedTuple):
    advice: Message
    arguments: Arguments


@dataclass
class Exercise:
    solution: Function
    make_case: CaseMaker
    trial: Trial | None
    batched: bool
    differentiable: bool
    in_place: bool
    ready_made: tuple[str, ...]
    cases_of_each_size: int
    mistakes: list[Mistake] = field(default_factory=list)
    edge_cases: list[EdgeCase] = field(default_factory=list)
    hints: dict[str, Message] = field(default_factory=dict)  # by a trial's label, for when no mistake is recognised

    @property
    def name(self) -> str:
        return self.solution.__name__

    @property
    def parameters(self) -> list[str]:
        """The names of a case's values."""
        if self.trial:
            return list(inspect.signature(self.trial).parameters)[1:]
        return list(inspect.signature(self.solution).parameters)

    @property
    def is_ours(self) -> bool:
        return self.solution.__module__.startswith(f"{__package__}.")

    @cached_property
    def solution_code(self) -> str:
        """Without the decorator."""
        source = textwrap.dedent(inspect.getsource(self.solution))
        first_line = ast.parse(source).body[0].lineno
        return "\n".join(source.splitlines()[first_line - 1 :])

    @property
    def stub_code(self) -> str:
        """The solution, with the body of each function taken out. A class's private methods go too."""
        lines = self.solution_code.splitlines()
        [definition] = ast.parse(self.solution_code).body
        assert isinstance(definition, ast.FunctionDef | ast.ClassDef)
        members = definition.body if isinstance(definition, ast.ClassDef) else [definition]
        invitation = say("replace this line with your code")
        for function in reversed([member for member in members if isinstance(member, ast.FunctionDef)]):
            body = function.body[1:] if ast.get_docstring(function) else function.body
            if function.name.startswith("_") and not function.name.endswith("__"):
                del lines[function.lineno - 2 : function.end_lineno]  # with the blank line above it
                continue
            start = body[0].lineno - 1
            while lines[start - 1].lstrip().startswith("#"):  # a comment would give the first step away
                start -= 1
            lines[start : function.end_lineno] = [
                f"{' ' * body[0].col_offset}raise NotImplementedError  # {invitation}"
            ]
        return "\n".join(lines)

    @property
    def helpers(self) -> list["Exercise"]:
        """The other exercises that the solution uses."""
        around = vars(sys.modules[self.solution.__module__])
        names = {node.id for node in ast.walk(ast.parse(self.solution_code)) if isinstance(node, ast.Name)}
        used = [other for other in EXERCISES.values() if other.name in names and other is not self]
        return [other for other in used if around.get(other.name) is other.solution]

    @property
    def keeps_its_inputs(self) -> bool:
        """Whether it has inputs that could be changed, and must not change them."""
        case = self.make_case(random.Random(0), 1)
        can_change = any(isinstance(value, Tensor | list | dict) for value in case)
        return can_change and not self.in_place and self.trial is None

    @property
    def requirements(self) -> Message:
        """What the check asks besides the right result, to be said in the statement."""
        sentences = []
        if self.batched:
            sentences.append(Message("It must also work on a batch, that is, with more axes in front."))
        if self.differentiable:
            sentences.append(Message("The gradient must flow through it, so use only PyTorch's operations."))
        if self.keeps_its_inputs:
            sentences.append(Message("Leave the inputs unchanged."))
        if self.ready_made:
            sentences.append(Message("Do not call a library's `{name}`.", name=self.ready_made[0]))
        return joined(sentences)

    def mistake(self, advice: str) -> Callable[[Function], None]:
        """Decorates a wrong answer. A student whose function behaves like it gets this advice."""
        return lambda function: self.mistakes.append(Mistake(Message(advice), lambda: function))

    def slip(self, advice: str, right: str, wrong: str) -> None:
        """A mistake in a long answer: the solution, with the code `wrong` in the place of `right`."""

        def build() -> Function:
            names = dict(vars(sys.modules[self.solution.__module__]))
            exec(self.solution_code.replace(right, wrong), names)
            return names[self.name]

        self.mistakes.append(Mistake(Message(advice), build))

    def edge_case(self, advice: str, *arguments: object) -> None:
        """Inputs that chance would not give. A student who fails only there gets this advice."""
        self.edge_cases.append(EdgeCase(Message(advice), arguments))


EXERCISES: dict[str, Exercise] = {}


def exercise(
    make_case: CaseMaker,
    *,
    trial: Trial | None = None,
    batched: bool = False,
    differentiable: bool = False,
    in_place: bool = False,
    ready_made: Iterable[str] = (),
    cases_of_each_size: int = 20,
) -> Callable[[Function], Exercise]:
    """Decorates a solution, and makes an exercise of it. `make_case(rng, size)` gives a tuple of arguments.

    The solution's source goes into the notebooks, so it may name only what their first cell imports.

    Options:
        trial: For a class: a generator that takes the answer and a case, and yields labels with what to compare.
        batched: Also try the tensors of floats with two more axes in front.
        differentiable: Also compare the gradients.
        in_place: Let an answer change its inputs.
        ready_made: The names of the library functions that an answer may not call.
        cases_of_each_size: The sizes go from 1 to 6.
    """

    def register(solution: Function) -> Exercise:
        new = Exercise(
            solution, make_case, trial, batched, differentiable, in_place, tuple(ready_made), cases_of_each_size
        )
        if new.name in EXERCISES and EXERCISES[new.name].is_ours:
            raise UserError("The course already has an exercise called {name}. Choose another name.", name=new.name)
        EXERCISES[new.name] = new
        return new

    return register


def random_tensor(rng: random.Random, *shape: int) -> Tensor:
    """Halves from -2 to 2, so that a failing case can be worked out by hand."""
    numbers = [rng.randint(-4, 4) / 2 for _ in range(torch.Size(shape).numel())]
    return torch.tensor(numbers).reshape(shape)


def random_words(rng: random.Random, count: int) -> list[str]:
    """They come from a short list, so that some are repeated."""
    return rng.choices(["le", "chat", "voit", "rat"], k=count)
