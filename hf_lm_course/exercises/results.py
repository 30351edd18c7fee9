"""Running an answer on one case, and comparing what it gives with what it should."""

import copy
import io
import math
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from numbers import Real
from types import FrameType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .exercise import Arguments, Exercise, Function, Observations

TOLERANCE = 1e-4


class Call(NamedTuple):
    module: str
    name: str


def run(exercise: Exercise, answer: Function, case: Arguments) -> Observations:
    """The answer gets a copy of the inputs, since it may change them."""
    case = copy.deepcopy(case)
    if exercise.trial:
        yield from exercise.trial(answer, *case)
    else:
        yield "", answer(*case)


def outcomes(exercise: Exercise, answer: Function, case: Arguments) -> list[object]:
    """All that is seen of the answer, in silence. If it raises an error, that comes last."""
    seen: list[object] = []
    try:
        with redirect_stdout(io.StringIO()):
            for _, value in run(exercise, answer, case):
                seen.append(value)
    except Exception as error:
        seen.append(error)
    return seen


def calls_made(exercise: Exercise, answer: Function, case: Arguments) -> set[Call]:
    """Every function that runs meanwhile, whatever name it was imported under."""
    calls = set()

    def note(frame: FrameType, event: str, builtin: Any) -> None:
        if event == "call":
            calls.add(Call(frame.f_globals.get("__name__", ""), frame.f_code.co_qualname))
        elif event == "c_call":
            calls.add(Call("builtins", builtin.__name__))

    profiler = sys.getprofile()
    sys.setprofile(note)
    try:
        outcomes(exercise, answer, case)
    finally:
        sys.setprofile(profiler)
    return calls


def gradients(answer: Function, case: Arguments) -> list[Tensor]:
    """Those of a weighted sum of the results, for each tensor of floats among the inputs."""
    case = copy.deepcopy(case)
    inputs = [value.requires_grad_() for value in case if is_floats(value)]
    copies = [value.clone() if is_floats(value) else value for value in case]  # in a model, no input is a leaf
    results = torch.cat([tensor.flatten() for tensor in tensors_in(answer(*copies))])
    total = (results * torch.linspace(1, 2, len(results))).sum()
    if not total.requires_grad:
        return [torch.zeros_like(tensor) for tensor in inputs]
    return list(torch.autograd.grad(total, inputs, materialize_grads=True))


def is_floats(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()


def tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from tensors_in(item)


def same(got: object, expected: object) -> bool:
    """Equal but for rounding. A tuple may stand for a list, and a tensor of one number for that number."""
    if isinstance(expected, Tensor):
        if not isinstance(got, Tensor) or got.shape != expected.shape:
            return False
        if (got.dtype == torch.bool) != (expected.dtype == torch.bool):
            return False
        if got.is_floating_point() and not expected.is_floating_point():  # ids that no embedding would take
            return False
        return torch.allclose(got.double(), expected.double(), rtol=TOLERANCE, atol=TOLERANCE)
    if isinstance(expected, np.ndarray):
        return isinstance(got, np.ndarray | Real) and same(np.asarray(got).tolist(), expected.tolist())
    if isinstance(got, Tensor | np.ndarray):
        got = got.tolist()
    if isinstance(expected, float):
        return isinstance(got, Real) and math.isclose(got, expected, rel_tol=TOLERANCE, abs_tol=1e-6)
    if isinstance(expected, dict):
        has_the_keys = isinstance(got, dict) and got.keys() == expected.keys()
        return has_the_keys and all(same(got[key], expected[key]) for key in expected)  # type: ignore[index]
    if isinstance(expected, list | tuple):
        return isinstance(got, list | tuple) and len(got) == len(expected) and all(map(same, got, expected))
    return got == expected


def same_numbers(got: object, expected: object) -> bool:
    """As `same`, but a list or a NumPy array may stand for a tensor."""
    if isinstance(expected, Tensor):
        return same(got, expected.tolist())
    if isinstance(expected, list | tuple) and isinstance(got, list | tuple):
        return len(got) == len(expected) and all(map(same_numbers, got, expected))
    return False
