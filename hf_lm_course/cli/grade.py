from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from .shared import Json, Overwrite, print_json, print_table


def grade(
    folder: Annotated[Path, Parameter(help="It holds the notebooks, or a folder of them for each student.")],
    /,
    *,
    out: Annotated[Path, Parameter(help="The table of marks, as .csv, .tsv or .xlsx.")] = Path("marks.csv"),
    timeout: Annotated[float, Parameter(help="The seconds that each notebook may take.")] = 120,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Mark students' notebooks. This runs their code with your rights, in no sandbox."""
    result = hf_lm_course.grade(folder, out=out, timeout=timeout, overwrite=overwrite)
    if json:
        print_json(result)
        return
    rows = [(mark.student, mark.chapter, f"{mark.passed} / {mark.exercises}", mark.note) for mark in result.marks]
    print_table(["student", "chapter", "passed", "note"], rows)
    print(f"\nSaved {result.path}.")
