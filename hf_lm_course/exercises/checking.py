"""Run a student's answer on fresh inputs, and tell her about the smallest that it gets wrong."""

import ast
import html
import inspect
import random
import sys
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from ..common.errors import UserError, did_you_mean
from ..common.locations import Location
from ..language import say
from ..machine.devices import seeded
from ..machine.plugins import import_plugin
from .exercise import EXERCISES, Arguments, Exercise, Function, Trial
from .faults import Cases, Fault, faults
from .results import run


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


def check(function: Function, seed: int | None = None, plugin: Location | None = None) -> Verdict:
    """Try a function or a class against the exercise of the same name, which a teacher's `plugin` may define.

    Without a seed, the inputs are new at each call.
    """
    if plugin:
        import_plugin(str(plugin))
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
    if waiting := failing(functions):
        print(
            say("This cell uses your own code. Come back to it once these pass their checks: {names}.", names=waiting)
        )
    return not waiting


def failing(functions: Iterable[Function]) -> str:
    """The names of those that do not pass, or nothing."""
    return ", ".join(function.__name__ for function in functions if not check(function))


def judge(exercise: Exercise, answer: Function, seed: int | None) -> Verdict:
    name = exercise.name
    cases = Cases.of(exercise, random.Random(seed))
    with seeded(0):  # so that a check changes none of the notebook's own random numbers
        fault = next(faults(exercise, answer, cases), None)
        if fault is None:
            return Verdict(True, say("{name} is right on {count} fresh cases.", name=name, count=len(cases.all)))
        if helper := _failing_helper(exercise, answer, seed):
            message = say(
                "{name} rests on {helper}, which does not pass its own check. Start there.", name=name, helper=helper
            )
        elif _is_left_blank(fault):
            message = say(
                "{name} is not written yet. Replace `raise NotImplementedError` with your code, and run the cell "
                "again.",
                name=name,
            )
        else:
            with suppress(Exception):  # once more, so that she sees what her code prints for this case alone
                list(run(exercise, answer, fault.case))
            message = _explain(exercise, fault)
    return Verdict(False, message)


def _is_left_blank(fault: Fault) -> bool:
    """torch raises the same error for a tensor of the wrong type, but with a message."""
    return isinstance(fault.got, NotImplementedError) and not fault.got.args


def _failing_helper(exercise: Exercise, answer: Function, seed: int | None) -> str | None:
    """An earlier step of hers, which this one needs."""
    her_names = getattr(answer, "__globals__", None) or vars(sys.modules.get(answer.__module__, sys))
    for helper in exercise.helpers:
        hers = her_names.get(helper.name, helper.solution)
        if hers is not helper.solution and any(faults(helper, hers, Cases.of(helper, random.Random(seed)))):
            return helper.name
    return None


def _explain(exercise: Exercise, fault: Fault) -> str:
    if fault.expected is None and fault.got is None:
        return say("{name} is not right yet. {advice}", name=exercise.name, advice=fault.advice)
    label = f"[{fault.label}] " if fault.label else ""
    return say(
        "{name} is not right yet. {advice}\nThe smallest case that fails:\n{inputs}\nExpected: {expected}\nGot: {got}",
        name=exercise.name,
        inputs=_as_code(exercise, fault.case),
        expected=f"{label}{fault.expected!r}",
        got=f"{label}{fault.got!r}",
        advice=fault.advice,
    )


def _as_code(exercise: Exercise, case: Arguments) -> str:
    """The call, ready to paste into a cell."""
    arguments = [f"    {name}={_spelt(value)}," for name, value in zip(exercise.parameters, case, strict=False)]
    if exercise.trial is None:
        return "\n".join([f"{exercise.name}(", *arguments, ")"])
    opening = f"dict({exercise.trial.__name__}("
    return "\n".join([_trial_code(exercise.trial), opening, f"    {exercise.name},", *arguments, "))"])


def _trial_code(trial: Trial) -> str:
    """With an import of what it names, and without its annotations."""
    source = inspect.getsource(trial)
    body = source.partition(":\n")[2]
    parameters = list(inspect.signature(trial).parameters)
    named = {node.id for node in ast.walk(ast.parse(textwrap.dedent(body))) if isinstance(node, ast.Name)}
    needed = sorted((named & trial.__globals__.keys()) - {*parameters, *trial.__code__.co_varnames})
    imports = f"from {trial.__module__} import {', '.join(needed)}\n" if needed else ""
    return f"{imports}def {trial.__name__}({', '.join(parameters)}):\n{body}"


def _spelt(value: object) -> str:
    if isinstance(value, Tensor):
        return f"torch.tensor({value.tolist()})"
    if isinstance(value, np.ndarray):
        return f"np.array({value.tolist()})"
    if isinstance(value, list):
        return f"[{', '.join(map(_spelt, value))}]"
    return repr(value)
