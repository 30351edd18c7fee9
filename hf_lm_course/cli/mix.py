from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..options import MixOptions
from .early import READS_A_MODEL, READS_TEXT, WRITES_A_FOLDER
from .shared import Flat, Json, Out, given, print_json, print_table


def mix(
    models: Annotated[
        list[str], READS_A_MODEL, Parameter(help="Causal models that share a tokenizer: folders or Hub ids.")
    ],
    /,
    *,
    valid: Annotated[
        str, READS_TEXT, Parameter(help="Text on which to fit the weights. No model should have trained on it.")
    ],
    out: Annotated[Out, WRITES_A_FOLDER],
    options: Annotated[MixOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Make one model that averages the probabilities of several."""
    result = hf_lm_course.mix(models, valid=valid, out=out, **given(options))
    if json:
        print_json(result)
        return
    print(f"Saved {result.path}. On the validation text:")
    fits = [*result.members, result.mixture]
    print_table(["model", "weight", "loss", "bits per byte"], [list(vars(fit).values()) for fit in fits])
