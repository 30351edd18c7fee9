from typing import TYPE_CHECKING, Annotated, Any

import hf_lm_course

from ..options import EvalOptions
from .shared import Corpora, Flat, Json, Model, Target, given, print_facts, print_json, print_table

if TYPE_CHECKING:
    from ..evaluation.figures import Evaluation
    from ..evaluation.labelling import LabelEvaluation

MOST_COLUMNS = 20


def evaluate(
    model: Model,
    corpus: Corpora,
    /,
    *,
    target: Target = None,
    options: Annotated[EvalOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Measure a model: bits per byte, BLEU, exact answers, or accuracy and F1."""
    from ..evaluation.answers import AnswerEvaluation
    from ..evaluation.labelling import LabelEvaluation

    result = hf_lm_course.evaluate(model, corpus, target=target, **given(options))
    if json:
        print_json(result)
    elif isinstance(result, LabelEvaluation):
        _print_labels(result)
    elif isinstance(result, AnswerEvaluation):
        print_facts(vars(result))
    else:
        print_evaluation(result)


def _print_labels(result: "LabelEvaluation") -> None:
    print_facts({"examples": result.examples, "accuracy": result.accuracy, "macro F1": result.macro_f1})
    print()
    rows = [(label, *vars(figures).values()) for label, figures in result.labels.items()]
    print_table(["label", "precision", "recall", "F1", "examples"], rows)
    if len(result.labels) <= MOST_COLUMNS:
        print("\nEach row is a true label, and each column the model's.")
        print_table(["", *result.confusion], [(truth, *row.values()) for truth, row in result.confusion.items()])


def print_evaluation(result: "Evaluation") -> None:
    facts: dict[str, Any] = vars(result) | {"unknown_rate": f"{result.unknown_rate:.2%}"}
    if result.loss is not None and result.bits_per_byte is None:
        facts["bits_per_byte"] = "none, as the model cannot spell its unknown words"
    for group in facts.pop("bleu_by_length", ()):
        facts[f"bleu, sources of {group.name} words"] = group.bleu
    print_facts(facts)
