"""What watches a student's cells from inside their kernel. That may be killed at any time, so it reports as it goes."""

import ast
import json
import os
import sys
from dataclasses import asdict, dataclass, field
from pathlib import Path
from random import Random
from typing import Any

from .. import exercises
from ..common.errors import first_line
from ..exercises import EXERCISES, Verdict
from ..exercises.checking import judge
from ..exercises.exercise import Function
from ..exercises.results import calls_made
from ..machine.plugins import import_plugins
from ..storage.writing import write_text

SEED = 0  # every student gets the same inputs
MOST_ERRORS = 3
INSTALLERS = ("pip", "conda", "mamba", "micromamba", "uv")
GUARD = "try: pass\nexcept BaseException as error_of_a_statement: note_error(error_of_a_statement)"


@dataclass
class Progress:
    checked: dict[str, bool] = field(default_factory=dict)  # whether an answer passed at one of her own checks
    defined: dict[str, bool] = field(default_factory=dict)  # the same, at the end of a cell that did not check it
    borrowed: list[str] = field(default_factory=list)  # the answers that run our solution
    errors: list[str] = field(default_factory=list)

    @property
    def passed(self) -> list[str]:
        """An answer counts as it stood at its own check. Only if she never checked it do her other cells count."""
        return [name for name, is_right in (self.defined | self.checked).items() if is_right]


class EachStatementAlone(ast.NodeTransformer):
    """A statement that fails, such as an import of Colab's, then costs no other."""

    def visit_Module(self, cell: ast.Module) -> ast.Module:
        return ast.Module([self.guarded(statement) for statement in cell.body], [])

    def guarded(self, statement: ast.stmt) -> ast.stmt:
        if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":  # it must stand first
            return statement
        [guard] = ast.parse(GUARD).body
        assert isinstance(guard, ast.Try)
        guard.body = [statement]
        return guard


class Marker:
    """The verdicts are worked out here. What the notebook says of itself, in its saved outputs, counts for nothing."""

    def __init__(self, shell: Any, job_file: str) -> None:
        job = json.loads(Path(job_file).read_text(encoding="utf-8"))
        import_plugins(job["plugins"])
        self.shell = shell
        self.names: list[str] = job["exercises"]
        self.cell_numbers: list[int] = job["cell_numbers"]
        self.report = Path(job_file).with_name("progress.json")
        self.progress = Progress()

    def watch(self) -> None:
        """Nothing is shown or installed, no command runs, and a cell that waits for her code is passed over."""
        sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115 (it lasts as the kernel does)
        shell = self.shell
        shell.display_pub.publish = shell.system = shell.ask_exit = _do_nothing
        shell.getoutput = lambda command: []
        shell.magics_manager.magics["line"] |= dict.fromkeys(INSTALLERS, _do_nothing)
        vars(exercises).update(check=self.check, solved=_do_nothing)
        shell.user_ns.update(check=self.check, note_error=self.note_error)
        shell.ast_transformers.append(EachStatementAlone())
        shell.events.register("post_run_cell", self.after_cell)

    def check(self, function: Function, *_: object, **__: object) -> Verdict:
        """It takes the place of the notebook's `check`."""
        name = getattr(function, "__name__", "")
        if name in self.names and not self.progress.checked.get(name):
            self.progress.checked[name] = self.passes(name, function)
            self.save()
        return Verdict(self.progress.checked.get(name, False), "")

    def after_cell(self, result: Any) -> None:
        if result.error_before_exec:
            self.note_error(result.error_before_exec)
        for name in self.names:
            answer = self.shell.user_ns.get(name)
            is_settled = name in self.progress.checked or self.progress.defined.get(name)
            if callable(answer) and not is_settled:
                self.progress.defined[name] = self.passes(name, answer)
        self.cell_numbers.pop(0)
        self.save()

    def passes(self, name: str, answer: Function) -> bool:
        exercise = EXERCISES[name]
        if not judge(exercise, answer, SEED):
            return False
        solutions = {(each.solution.__module__, each.name) for each in EXERCISES.values()}
        for module, called in calls_made(exercise, answer, exercise.make_case(Random(SEED), 1)):
            if (module, called.partition(".")[0]) in solutions or module.startswith("hf_lm_course.textbook"):
                self.progress.borrowed.append(name)
                break
        return True

    def note_error(self, error: BaseException) -> None:
        if len(self.progress.errors) < MOST_ERRORS:
            reason = f"{type(error).__name__}: {first_line(error)[:100]}"
            self.progress.errors.append(f"code cell {self.cell_numbers[0]}: {reason}")

    def save(self) -> None:
        write_text(self.report, json.dumps(asdict(self.progress)))


def _do_nothing(*_: object, **__: object) -> None:
    pass
