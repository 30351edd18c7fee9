from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.terminal import printable
from ..options import CompareOptions
from .early import READS_TEXT, WRITES_A_COMPARISON
from .shared import Corpora, Flat, Json, Out, Target, TestTarget, Valid, ValidTarget, given, print_json, print_table


def compare(
    corpus: Corpora,
    /,
    *,
    out: Annotated[Out, WRITES_A_COMPARISON],
    valid: Valid = None,
    test: Annotated[
        str | None, READS_TEXT, Parameter(help="The text to rank on; by default the validation text.")
    ] = None,
    target: Target = None,
    valid_target: ValidTarget = None,
    test_target: TestTarget = None,
    options: Annotated[CompareOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Train several families or variants on one budget, and rank them."""
    from ..comparison.statistics import scaling_laws
    from ..comparison.table import shown_table

    rows = hf_lm_course.compare(
        corpus,
        out=out,
        valid=valid,
        test=test,
        target=target,
        valid_target=valid_target,
        test_target=test_target,
        **given(options),
    )
    if json:
        return print_json(rows)
    print_table(*shown_table(rows))
    for law in scaling_laws(rows):
        print(printable(f"\nScaling law of {law}. It is drawn in {out / 'scaling.png'}."))
    for row in rows:
        if row.sample:
            print(printable(f"\n{row.name}: {' '.join(row.sample.split())}"))
    print(f"\nAlso written to {out / 'results.html'}, .csv and .json.")
