"""Run a student's function on fresh inputs, and tell her about the smallest that it gets wrong."""

import copy
import html
import inspect
import io
import math
import random
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from numbers import Real

import numpy as np
import torch
from torch import Tensor

from ..common.errors import UserError, did_you_mean
from ..language import Message, say
from .exercise import Arguments, Exercise, Function

LARGEST_SIZE = 6
CASES_OF_EACH_SIZE = 20
TOLERANCE = 1e-4

RAISED = Message("Your function raised an error. Paste this call into a new cell to see at which line.")
NO_RETURN = Message("Your function returns nothing: is a `return` missing?")
NOT_A_TENSOR = Message("The result must be a PyTorch tensor.")
BY_HAND = Message("Work this case out by hand, and compare each step with your code.")


@dataclass(repr=False)
class Verdict:
    passed: bool
    message: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"{'✓' if self.passed else '✗'} {self.message}"

    def _repr_html_(self) -> str:
        colour = "#2e8b57" if self.passed else "#d9730d"
        style = f"white-space: pre-wrap; border-left: 4px solid {colour}; padding: 0.5em 1em"
        return f'<pre style="{style}">{html.escape(repr(self))}</pre>'


def check(function: Function, seed: int | None = None) -> Verdict:
    """Try a function against the exercise of the same name. Without a seed, the inputs are new at each call."""
    from . import EXERCISES

    name = getattr(function, "__name__", str(function))
    if name not in EXERCISES:
        raise UserError(
            "No exercise is called {name}. Keep the function's name.{hint}",
            name=name,
            hint=did_you_mean(name, EXERCISES),
        )
    return judge(EXERCISES[name], function, seed)


def solved(*functions: Function) -> bool:
    """Whether all these pass. If not, it prints those that a cell is waiting for."""
    waiting = [function.__name__ for function in functions if not check(function)]
    if waiting:
        print(
            say(
                "This cell uses your own code. Come back to it once these pass their checks: {names}.",
                names=", ".join(waiting),
            )
        )
    return not waiting


def judge(exercise: Exercise, function: Function, seed: int | None) -> Verdict:
    cases = _cases(exercise, random.Random(seed))
    for case in cases:
        expected = exercise.solution(*case)
        got = _outcome(function, case)
        if isinstance(got, NotImplementedError):
            return Verdict(
                False,
                say(
                    "{name} is not written yet. Replace `raise NotImplementedError` with your code, and run the cell "
                    "again.",
                    name=exercise.name,
                ),
            )
        if not same(got, expected):
            with suppress(Exception):  # once more, so that she sees what her function prints for this case alone
                function(*copy.deepcopy(case))
            advice = _usual_mistake(exercise, function, cases) or _general_advice(got, expected)
            message = say(
                "{name} is not right yet. The smallest case that fails:\n{inputs}\nExpected: {expected}\nGot: "
                "{got}\n{advice}",
                name=exercise.name,
                inputs=_describe(exercise, case),
                expected=repr(expected),
                got=repr(got),
                advice=advice,
            )
            return Verdict(False, message)
    return Verdict(True, say("{name} is right on {count} fresh cases.", name=exercise.name, count=len(cases)))


def same(got: object, expected: object) -> bool:
    """Equal but for rounding. A tuple may stand for a list, and a tensor of one number for that number."""
    if isinstance(expected, Tensor):
        if not isinstance(got, Tensor) or got.shape != expected.shape:
            return False
        if (got.dtype == torch.bool) != (expected.dtype == torch.bool):
            return False
        return torch.allclose(got.double(), expected.double(), rtol=TOLERANCE, atol=TOLERANCE)
    if isinstance(got, Tensor | np.ndarray):
        got = got.tolist()
    if isinstance(expected, float):
        return isinstance(got, Real) and math.isclose(got, expected, rel_tol=TOLERANCE, abs_tol=1e-6)
    if isinstance(expected, dict):
        return isinstance(got, dict) and dict(got) == expected
    if isinstance(expected, list | tuple):
        return isinstance(got, list | tuple) and len(got) == len(expected) and all(map(same, got, expected))
    return got == expected


def _cases(exercise: Exercise, rng: random.Random) -> list[Arguments]:
    """From the smallest to the largest."""
    cases = []
    for size in range(1, LARGEST_SIZE + 1):
        cases += [exercise.make_case(rng, size) for _ in range(CASES_OF_EACH_SIZE)]
    return cases


def _outcome(function: Function, case: Arguments) -> object:
    """The result, or the error. The function gets a copy of the inputs, since it may change them."""
    try:
        with redirect_stdout(io.StringIO()):
            return function(*copy.deepcopy(case))
    except Exception as error:
        return error


def _usual_mistake(exercise: Exercise, function: Function, cases: list[Arguments]) -> Message | None:
    """A mistake is named only if it explains every one of the student's results."""
    outcomes = [_outcome(function, case) for case in cases]
    for mistake in exercise.mistakes:
        wrong_outcomes = (_outcome(mistake.function, case) for case in cases)
        if all(map(_alike, outcomes, wrong_outcomes)):
            return mistake.advice
    return None


def _alike(got: object, wrong: object) -> bool:
    if isinstance(wrong, Exception):
        return type(got) is type(wrong)
    if isinstance(got, Tensor) and isinstance(wrong, Tensor):
        return same(got.nan_to_num(), wrong.nan_to_num())
    return same(got, wrong)


def _general_advice(got: object, expected: object) -> Message:
    if isinstance(got, Exception):
        return RAISED
    if got is None:
        return NO_RETURN
    if isinstance(expected, Tensor) and not isinstance(got, Tensor):
        return NOT_A_TENSOR
    return BY_HAND


def _describe(exercise: Exercise, case: Arguments) -> str:
    """The call, ready to paste into a cell."""
    lines = [f"{exercise.name}("]
    for name, value in zip(inspect.signature(exercise.solution).parameters, case, strict=True):
        spelt = f"torch.tensor({value.tolist()})" if isinstance(value, Tensor) else repr(value)
        lines.append(f"    {name}={spelt},")
    return "\n".join([*lines, ")"])
