from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import hf_lm_course

from ..common.terminal import printable
from ..options import LoadOptions
from .shared import Flat, Json, Model, given, print_json, print_table

if TYPE_CHECKING:
    from ..explain.ngram_paths import BackoffStep


def counts(
    model: Model,
    context: Annotated[str, Parameter(help="The start of a text.")] = "",
    word: Annotated[str | None, Parameter(help="What follows it; by default, the likeliest tokens.")] = None,
    /,
    *,
    count: Annotated[int, Parameter(help="How many of the likeliest tokens.")] = 5,
    options: Annotated[LoadOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Show the counts and the back-off path behind an n-gram probability."""
    paths = hf_lm_course.backoff_paths(model, context, word, count=count, **given(options))
    if json:
        print_json(paths)
        return
    for path in paths:
        print(printable(f"P({path.token!r}) = {path.probability:.4g}"))
        print_table(
            ["context", "seen", "then this token", "Kneser-Ney's counts", "step"], [_row(step) for step in path.steps]
        )
        print()


def _row(step: "BackoffStep") -> list[object]:
    context = " ".join(map(repr, step.context)) or "(none)"
    adjusted = None if step.adjusted_count is None else f"{step.adjusted_count} / {step.adjusted_context_count}"
    outcome = f"back off, times {step.backoff:.4g}" if step.probability is None else f"found: {step.probability:.4g}"
    return [context, step.context_count, step.count, adjusted, outcome]
