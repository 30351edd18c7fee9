"""The ways in which an answer can be wrong, and the advice for each."""

import copy
import io
import random
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass

import torch
from torch import Tensor

from ..language import Message
from .exercise import Arguments, Exercise, Function
from .results import calls_made, gradients, is_floats, outcomes, run, same, same_numbers

LARGEST_SIZE = 6
BATCHED_SIZES = (1, 2, 3)  # small, so that a failing case can still be read
LIBRARIES = ("builtins", "torch", "numpy", "scipy", "sklearn", "pandas")

RAISED = Message("Your function raised an error. Paste this call into a new cell to see at which line.")
NO_RETURN = Message("Your function returns nothing: is a `return` missing?")
NOT_A_TENSOR = Message("The result must be a PyTorch tensor.")
BY_HAND = Message("Work this case out by hand, and compare each step with your code.")
RIGHT_NUMBERS = Message(
    "The numbers are right, but they must be in PyTorch tensors, not in NumPy arrays or lists. Compute "
    "with torch's functions, such as torch.exp."
)
NOT_ON_A_BATCH = Message(
    "It is right for one example, but not for a batch, which has more axes in front. Work on whole "
    "tensors, with no loop, and count the axes from the end."
)
THROUGH_NUMPY = Message(
    "The result is right, but it goes through NumPy, which records no gradient, so a model could not "
    "learn. Use torch.exp, torch.tanh and their like."
)
NO_GRADIENT = Message(
    "The result is right, but its gradient is not, so a model could not learn. The gradient stops at "
    "detach(), .data, .item(), float(), math.exp and torch.tensor(...), and a change in place can "
    "spoil it."
)


@dataclass
class Fault:
    case: Arguments
    advice: Message
    label: str = ""  # of the thing that is compared
    expected: object = None
    got: object = None


@dataclass
class Cases:
    """From the smallest to the largest."""

    plain: list[Arguments]
    batched: list[Arguments]

    @classmethod
    def of(cls, exercise: Exercise, rng: random.Random) -> "Cases":
        sizes = [size for size in range(1, LARGEST_SIZE + 1) for _ in range(exercise.cases_of_each_size)]
        plain = [exercise.make_case(rng, size) for size in sizes]
        batched = [_as_batch(exercise.make_case(rng, size)) for size in BATCHED_SIZES if exercise.batched]
        return cls(plain, batched)

    @property
    def all(self) -> list[Arguments]:
        return self.plain + self.batched


def _as_batch(case: Arguments) -> Arguments:
    """Each tensor of floats gets the axes (2, 1), or texts and heads. The second text differs from the first."""
    return tuple(torch.stack([value, 1 - value.flip(-1)])[:, None] if is_floats(value) else value for value in case)


def faults(exercise: Exercise, answer: Function, cases: Cases) -> Iterator[Fault]:
    """In the order in which to mend them."""
    for group, advice in ((cases.plain, None), (cases.batched, NOT_ON_A_BATCH)):
        for case in group:
            if fault := _wrong_result(exercise, answer, case):
                fault.advice = _usual_mistake(exercise, answer, cases.all) or advice or fault.advice
                yield fault
    for advice, case in exercise.edge_cases:
        if fault := _wrong_result(exercise, answer, case):
            fault.advice = advice
            yield fault
    if exercise.ready_made:
        yield from _ready_made(exercise, answer, cases.plain[-1])
    if exercise.keeps_its_inputs:
        for case in cases.all:
            yield from _changed_inputs(exercise, answer, case)
    if exercise.differentiable:
        for case in cases.plain[:: exercise.cases_of_each_size // 2 or 1]:
            yield from _wrong_gradient(exercise, answer, case)


def _wrong_result(exercise: Exercise, answer: Function, case: Arguments) -> Fault | None:
    seen = outcomes(exercise, answer, case)
    for (label, expected), got in zip(run(exercise, exercise.solution, case), seen, strict=False):
        if not same(got, expected):
            advice = _general_advice(got, expected)
            return Fault(case, exercise.hints.get(label, advice) if advice is BY_HAND else advice, label, expected, got)
    return None


def _general_advice(got: object, expected: object) -> Message:
    if isinstance(got, Exception):
        return RAISED
    if got is None:
        return NO_RETURN
    if same_numbers(got, expected) and not isinstance(got, Tensor):
        return RIGHT_NUMBERS
    if isinstance(expected, Tensor) and not isinstance(got, Tensor):
        return NOT_A_TENSOR
    if isinstance(got, Tensor) and isinstance(expected, Tensor) and same(got.double(), expected.double()):
        return Message(
            "The values are right, but their type must be {dtype}. Note that torch.Tensor(...) always gives "
            "floats, unlike torch.tensor(...).",
            dtype=str(expected.dtype),
        )
    return BY_HAND


def _usual_mistake(exercise: Exercise, answer: Function, cases: list[Arguments]) -> Message | None:
    """A mistake is named only if it explains every one of the student's results."""
    hers = [outcomes(exercise, answer, case) for case in cases]
    for mistake in exercise.mistakes:
        wrong_answer = mistake.build()
        if all(_alike(seen, outcomes(exercise, wrong_answer, case)) for seen, case in zip(hers, cases, strict=True)):
            return mistake.advice
    return None


def _alike(got: object, wrong: object) -> bool:
    if isinstance(wrong, Exception):
        return type(got) is type(wrong)
    if isinstance(got, list) and isinstance(wrong, list):
        return len(got) == len(wrong) and all(map(_alike, got, wrong))
    if isinstance(got, Tensor) and isinstance(wrong, Tensor):
        return same(got.nan_to_num(), wrong.nan_to_num())
    return same(got, wrong)


def _ready_made(exercise: Exercise, answer: Function, case: Arguments) -> Iterator[Fault]:
    for module, name in sorted(calls_made(exercise, answer, case)):
        if module.partition(".")[0] in LIBRARIES and name.rpartition(".")[2] in exercise.ready_made:
            yield Fault(
                case,
                Message(
                    "It calls a library's `{name}`, which does the work for you. Write the formula itself.",
                    name=name,
                ),
            )


def _changed_inputs(exercise: Exercise, answer: Function, case: Arguments) -> Iterator[Fault]:
    given = copy.deepcopy(case)
    with redirect_stdout(io.StringIO()):
        answer(*given)
    for name, before, after in zip(exercise.parameters, case, given, strict=False):
        if isinstance(before, Tensor | list | dict) and not same(after, before):
            advice = Message(
                "The result is right, but your code has changed `{name}`, which its caller still needs. `x += y` "
                "and `x[i] = y` change x itself: write `x = x + y`, or work on a copy.",
                name=name,
            )
            yield Fault(case, advice, name, before, after)


def _wrong_gradient(exercise: Exercise, answer: Function, case: Arguments) -> Iterator[Fault]:
    expected = gradients(exercise.solution, case)
    got: object
    try:
        with redirect_stdout(io.StringIO()):
            got = gradients(answer, case)
    except Exception as error:
        got = error
    if not same(got, expected):
        yield Fault(case, THROUGH_NUMPY if "numpy" in str(got) else NO_GRADIENT, "gradient", expected, got)
