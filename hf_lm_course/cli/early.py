"""The two commonest mistakes, a missing input and an output that exists, found before torch takes seconds to import.

Each command still makes the same checks itself, with the same functions, since Python callers do not pass here.
"""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ..common.locations import is_packaged, refuse_a_missing_folder
from ..machine.launch import process_count
from ..storage.outputs import advice_to_resume, check_output_file, claim_folder, refuse_earlier_work
from ..storage.ownership import COMPARISON_RECORD, RUN_RECORD
from . import compare, convert, correct, course, finetune, mix, publish, tokenizer, train

RECORDS = {train.train: RUN_RECORD, finetune.finetune: RUN_RECORD, compare.compare: COMPARISON_RECORD}
WRITE_A_FOLDER = {*RECORDS, mix.mix, convert.import_model, tokenizer.train, course.course, publish.space}
NO_INPUTS = ("out", "pack", "plugin")


def _inputs(arguments: Mapping[str, Any]) -> Iterator[Path]:
    for name, value in arguments.items():
        if name in ("valid", "test") and isinstance(value, str) and value != "none":
            yield Path(value)
        elif name not in NO_INPUTS:
            values = value if isinstance(value, list | tuple) else [value]
            yield from (each for each in values if isinstance(each, Path) and str(each) != "-")


def _check_output(command: Callable[..., object], out: Path, inputs: list[object]) -> None:
    is_a_model = command is convert.export_model and out.is_dir()  # its format decides what it writes
    if command in WRITE_A_FOLDER or (is_a_model and (out / "config.json").exists()):
        with claim_folder(out, inputs=inputs):
            refuse_earlier_work(
                out, False, remedy=advice_to_resume(out, RECORDS[command]) if command in RECORDS else ""
            )
    elif not is_a_model:
        check_output_file(out, inputs, overwrite=False)


def refuse_early(command: Callable[..., object], arguments: Mapping[str, Any]) -> None:
    inputs = list(_inputs(arguments))
    for path in inputs:
        if not (path.exists() or is_packaged(path)):
            from ..corpus.sources import require_present

            require_present(path)
    model: Any = arguments.get("model") or arguments.get("from_")
    is_one_model = isinstance(model, str) and "," not in model  # a list is for its command to split
    if is_one_model and not Path(model).exists():
        refuse_a_missing_folder(model)

    if command is correct.correct:  # it may correct its file in place
        inputs = [path for path in inputs if path != arguments.get("file")]
    out = arguments.get("out")
    options = arguments.get("options")
    may_exist = any(arguments.get(flag) or getattr(options, flag, False) for flag in ("overwrite", "resume"))
    if out and out.exists() and not may_exist and process_count() == 1:
        _check_output(command, out, [*inputs, model, arguments.get("models")])
