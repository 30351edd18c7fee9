from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..language import Language
from .early import WRITES_A_FOLDER
from .shared import Json, Out, Overwrite, Plugins, print_json


def course(
    *,
    out: Annotated[Out, WRITES_A_FOLDER],
    language: Annotated[Language, Parameter(help="English or French.")] = "en",
    solutions: Annotated[bool, Parameter(help="Fill in the exercises and the answers, for the teacher.")] = False,
    install_from: Annotated[
        str | None,
        Parameter(help="The address that notebooks install the package from; by default a wheel beside them."),
    ] = None,
    plugin: Plugins = (),
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write the course as notebooks, one for each chapter."""
    result = hf_lm_course.course(
        out=out, language=language, solutions=solutions, install_from=install_from, plugin=plugin, overwrite=overwrite
    )
    if json:
        print_json(result)
        return
    print(f"Wrote {len(result.notebooks)} notebooks. Start with {result.notebooks[0]}, in Jupyter, VS Code or Colab.")
    if result.wheel:
        print(f"Hand out {result.wheel} with them: their first cell installs it.")
