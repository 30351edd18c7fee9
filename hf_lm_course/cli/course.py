from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..language import Language
from .shared import Json, Out, Overwrite, print_json


def course(
    *,
    out: Out,
    language: Annotated[Language, Parameter(help="English or French.")] = "en",
    solutions: Annotated[bool, Parameter(help="Fill the exercises in, for the teacher.")] = False,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write the course as notebooks, one for each chapter."""
    result = hf_lm_course.course(out=out, language=language, solutions=solutions, overwrite=overwrite)
    if json:
        print_json(result)
        return
    print(f"Wrote {len(result.notebooks)} notebooks. Start with {result.notebooks[0]}, in Jupyter, VS Code or Colab.")
