from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.terminal import print_data
from ..options import FilterOptions
from .early import READS_TEXT
from .shared import Flat, Model, given


def filter_lines(
    model: Model,
    file: Annotated[str, READS_TEXT, Parameter(help="A text file; - is standard input.", allow_leading_hyphen=True)],
    /,
    *,
    max_bits_per_byte: Annotated[float, Parameter(help="A line that costs more is dropped.")],
    options: Annotated[FilterOptions | None, Flat] = None,
) -> None:
    """Write the lines that a model finds likely to standard output, in their order."""
    for line in hf_lm_course.filter_lines(model, file, max_bits_per_byte=max_bits_per_byte, **given(options)):
        print_data(line)
