from typing import TYPE_CHECKING, Annotated, Any

import hf_lm_course

from ..options import EvalOptions
from .shared import Corpora, Flat, Json, Model, Target, given, print_facts, print_json

if TYPE_CHECKING:
    from ..evaluation.figures import Evaluation


def evaluate(
    model: Model,
    corpus: Corpora,
    /,
    *,
    target: Target = None,
    options: Annotated[EvalOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Measure how well a model predicts a corpus: bits per byte and perplexity, and on pairs BLEU and chrF."""
    result = hf_lm_course.evaluate(model, corpus, target=target, **given(options))
    if json:
        print_json(result)
    else:
        print_evaluation(result)


def print_evaluation(result: "Evaluation") -> None:
    facts: dict[str, Any] = vars(result) | {"unknown_rate": f"{result.unknown_rate:.2%}"}
    if result.loss is not None and result.bits_per_byte is None:
        facts["bits_per_byte"] = "none, as the model cannot spell its unknown words"
    for group in facts.pop("bleu_by_length", ()):
        facts[f"bleu, sources of {group.name} words"] = group.bleu
    print_facts(facts)
