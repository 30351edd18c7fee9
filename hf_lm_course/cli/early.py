"""The two commonest mistakes, a missing input and an output that exists, found before torch takes seconds to import.

A command says what it reads and writes by marks in its annotations, such as `Annotated[Path, READS_TEXT]`. The public
functions make the same checks themselves, since Python callers do not pass here.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from inspect import BoundArguments
from pathlib import Path
from typing import Any, TypeVar

from ..common.locations import is_packaged, model_names, refuse_a_missing_folder
from ..machine.launch import process_count
from ..storage.outputs import advice_to_resume, check_output_file, claim_folder, refuse_earlier_work
from ..storage.ownership import COMPARISON_RECORD, RUN_RECORD

Mark = TypeVar("Mark")
Arguments = Mapping[str, Any]
NOT_FILES = ("-", "none")  # standard input, and no validation text


@dataclass(frozen=True)
class Reads:
    require: Callable[[str], None]  # it refuses a name that leads nowhere
    split: Callable[[str], list[str]] = lambda name: [name]
    is_guarded: bool = True  # against the output, which may not be it, hold it or lie in it

    def names(self, value: object) -> list[str]:
        values = value if isinstance(value, list | tuple) else [value]
        return [name for each in values for name in self.split(str(each))]


@dataclass(frozen=True)
class Writes:
    is_folder: Callable[[Arguments], bool]
    record: str = ""  # the file that describes work which can be resumed

    def refuse_what_is_there(self, out: Path, inputs: list[str], arguments: Arguments) -> None:
        if not self.is_folder(arguments):
            check_output_file(out, inputs, overwrite=False)
            return
        with claim_folder(out, inputs=inputs):
            remedy = advice_to_resume(out, self.record) if self.record else ""
            refuse_earlier_work(out, allowed=False, remedy=remedy)


def _require_text(name: str) -> None:
    if name not in NOT_FILES and not Path(name).exists() and not is_packaged(name):
        from ..corpus.sources import require_present

        require_present(Path(name))


READS_TEXT = Reads(_require_text)
READS_UNGUARDED_TEXT = Reads(_require_text, is_guarded=False)
READS_A_MODEL = Reads(refuse_a_missing_folder)
READS_MODELS = Reads(refuse_a_missing_folder, split=model_names)
WRITES_A_FILE = Writes(is_folder=lambda _: False)
WRITES_A_FOLDER = Writes(is_folder=lambda _: True)
WRITES_A_RUN = Writes(is_folder=lambda _: True, record=RUN_RECORD)
WRITES_A_COMPARISON = Writes(is_folder=lambda _: True, record=COMPARISON_RECORD)


def _marked(bound: BoundArguments, kind: type[Mark]) -> Iterator[tuple[Mark, Any]]:
    """Each mark of this kind, with its argument's value, if that has one."""
    for name, parameter in bound.signature.parameters.items():
        value = bound.arguments.get(name, parameter.default)
        for mark in getattr(parameter.annotation, "__metadata__", ()):
            if isinstance(mark, kind) and value is not None:
                yield mark, value


def _may_replace(arguments: Arguments) -> bool:
    options = arguments.get("options")
    return any(arguments.get(flag) or getattr(options, flag, False) for flag in ("overwrite", "resume"))


def refuse_early(bound: BoundArguments) -> None:
    guarded = []
    for reads, value in _marked(bound, Reads):
        for name in reads.names(value):
            reads.require(name)
            if reads.is_guarded:
                guarded.append(name)

    if _may_replace(bound.arguments) or process_count() > 1:  # the first of several may be writing already
        return
    for writes, out in _marked(bound, Writes):
        if out.exists():
            writes.refuse_what_is_there(out, guarded, bound.arguments)
