from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.terminal import printable
from ..options import GenerateOptions
from .shared import Flat, Json, Model, given, print_json


def generate(
    model: Model,
    prompt: Annotated[str, Parameter(help="The text to continue.")] = "",
    /,
    *,
    options: Annotated[GenerateOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Continue a prompt, by sampling, greedily or with a beam search."""
    if json:
        print_json(hf_lm_course.generate(model, prompt, **given(options)))
        return
    unprinted = [prompt]  # held back, so that a mistake is not reported in the middle of a line

    def stream(piece: str) -> None:
        print(printable("".join([*unprinted, piece])), end="", flush=True)
        unprinted.clear()

    hf_lm_course.generate(model, prompt, stream=stream, **given(options))
    stream("\n")
