from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..options import PairsOptions
from .early import READS_TEXT
from .shared import Flat, Json, Model, given, print_facts, print_json, print_table


def pairs(
    model: Model,
    files: Annotated[
        list[Path],
        READS_TEXT,
        Parameter(help="BLiMP or CLAMS files, tables with the columns good and bad, or folders."),
    ],
    /,
    *,
    options: Annotated[PairsOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Measure how often a model prefers the right sentence of a minimal pair."""
    result = hf_lm_course.pairs(model, files, **given(options))
    if json:
        print_json(result)
        return
    rows = []
    for name, tally in [*result.phenomena.items(), ("all", result)]:
        interval = f"{tally.low:.1%} to {tally.high:.1%}"
        rows.append((name, f"{tally.accuracy:.1%}", interval, tally.pairs, tally.ties))
    print_table(["phenomenon", "accuracy", "95% interval", "pairs", "ties"], rows)
    print()
    print_facts(
        {"written as prose": result.prose, "end of text scored": result.eos, "pseudo-likelihood": result.pseudo}
    )
