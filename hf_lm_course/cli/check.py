import sys
import textwrap
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.terminal import printable
from ..options import CheckOptions
from .shared import Flat, Json, given, print_json


def check(
    source: Annotated[str | None, Parameter(help="A model's folder or Hub id; or use --model and --set.")] = None,
    /,
    *,
    options: Annotated[CheckOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Check that a model, or a part of your own, keeps the rules: no look at the future, and four more."""
    verdicts = hf_lm_course.check(source, **given(options))
    if json:
        print_json(verdicts)
    else:
        for verdict in verdicts:
            print(f"{'passed' if verdict.passed else 'FAILED'}  {verdict.name}")
            print(textwrap.fill(printable(verdict.message), 100, initial_indent=" " * 8, subsequent_indent=" " * 8))
    if not all(verdict.passed for verdict in verdicts):
        sys.exit(1)
