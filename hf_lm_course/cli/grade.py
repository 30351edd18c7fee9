from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from .early import READS_UNGUARDED_TEXT, WRITES_A_FILE
from .shared import Json, Overwrite, Plugins, print_json, print_table


def grade(
    folder: Annotated[
        Path,
        READS_UNGUARDED_TEXT,
        Parameter(help="Moodle's archive, or a folder of notebooks or of students' folders."),
    ],
    /,
    *,
    out: Annotated[
        Path, WRITES_A_FILE, Parameter(help="The marks: .xlsx has a row for each student, .csv for each notebook.")
    ] = Path("marks.csv"),
    timeout: Annotated[float, Parameter(help="The seconds that each notebook may take.")] = 120,
    plugin: Plugins = (),
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Mark students' notebooks. This runs their code with your rights, in no sandbox."""
    result = hf_lm_course.grade(folder, out=out, timeout=timeout, plugin=plugin, overwrite=overwrite)
    if json:
        print_json(result)
        return
    rows = [(mark.student, mark.chapter, f"{mark.passed} / {mark.exercises}", mark.note) for mark in result.marks]
    print_table(["student", "chapter", "passed", "note"], rows)
    print(f"\nSaved {result.path}.")
