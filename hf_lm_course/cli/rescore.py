from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..options import RescoreOptions
from ..storage.outputs import output_file
from ..tables import check_table_name, write_table
from .early import READS_TEXT, WRITES_A_FILE
from .shared import Flat, Json, Model, Overwrite, given, print_facts, print_json, print_table


def rescore(
    model: Model,
    file: Annotated[
        Path, READS_TEXT, Parameter(help="A table with the columns id and hypothesis, and perhaps score and reference.")
    ],
    /,
    *,
    valid: Annotated[
        Path | None, READS_TEXT, Parameter(help="Lists with references, on which to tune the weights.")
    ] = None,
    out: Annotated[Path | None, WRITES_A_FILE, Parameter(help="Write the chosen hypotheses as a table.")] = None,
    overwrite: Overwrite = False,
    options: Annotated[RescoreOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Rerank n-best lists from speech recognition or translation."""
    from ..evaluation.nbest_files import nbest_dialect

    if out is None:
        result = hf_lm_course.rescore(model, file, valid=valid, **given(options))
    else:
        check_table_name(out)
        with output_file(out, inputs=[model, file, valid], overwrite=overwrite) as scratch:
            result = hf_lm_course.rescore(model, file, valid=valid, **given(options))
            write_table(
                scratch,
                ["id", "hypothesis"],
                result.choices.items(),
                like=nbest_dialect(file, options or RescoreOptions()),
            )

    if json:
        print_json(result)
        return
    if out is None and result.wer_after is None:
        print_table(["id", "hypothesis"], result.choices.items())
    facts: dict[str, object] = {"weight": result.weight, "length_bonus": result.length_bonus}
    for when, rate in [("before", result.wer_before), ("after", result.wer_after), ("at best", result.wer_oracle)]:
        if rate is not None:
            facts[f"word error rate {when}"] = f"{rate:.2%}"
    print_facts(facts)
