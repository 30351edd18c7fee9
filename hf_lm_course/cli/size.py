from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.terminal import printable
from ..machine.memory import human_bytes
from ..options import SizeOptions
from .shared import Flat, Json, given, print_json, print_table


def size(
    name: Annotated[
        str | None, Parameter(help="A model, a row of the lecture's table such as gpt-3, or lecture for all the rows.")
    ] = None,
    /,
    *,
    options: Annotated[SizeOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Count a model's parameters, memory and arithmetic, without building it."""
    if name == "lecture" and not Path(name, "config.json").exists():
        print_lecture(json)
        return
    result = hf_lm_course.size(name, **given(options))
    if json:
        print_json(result)
        return

    print(printable(f"{result.name}. {result.note}\n"))
    parameters = result.parts | {"total": result.parameters}
    if result.active_parameters < result.parameters:
        parameters["active for a token"] = result.active_parameters
    print_table(["part", "parameters"], parameters.items())
    print(f"\nTo train in float32 on {result.batch_size} x {result.context} tokens; activations are an estimate.\n")
    memory = result.memory | {"total": sum(result.memory.values())}
    print_table(["for", "memory"], [(use, human_bytes(count)) for use, count in memory.items()])
    print()
    print_table(["context", "FLOPs a token, forward"], list(result.flops_per_token.items()))


def print_lecture(json: bool) -> None:
    rows = hf_lm_course.lecture_sizes()
    if json:
        print_json(rows)
    else:
        print_table(list(rows[0]), [list(row.values()) for row in rows])
