from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..machine.launch import is_first_process
from ..options import TrainOptions
from .early import READS_A_MODEL, WRITES_A_RUN
from .evaluate import print_evaluation
from .shared import Corpora, Flat, Json, Out, Target, Valid, ValidTarget, given, print_facts, print_json


def train(
    corpus: Corpora,
    /,
    *,
    out: Annotated[Out, WRITES_A_RUN],
    valid: Valid = None,
    target: Target = None,
    valid_target: ValidTarget = None,
    from_: Annotated[
        str | None, READS_A_MODEL, Parameter(name="--from", help="A model whose pretraining goes on.")
    ] = None,
    options: Annotated[TrainOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Train a model on a corpus."""
    result = hf_lm_course.train(
        corpus, out=out, valid=valid, target=target, valid_target=valid_target, from_=from_, **given(options)
    )
    if not is_first_process():
        return
    if json:
        print_json(result)
        return
    print(f"Saved {result.path} after {result.train_seconds:.1f} s of training.")
    if result.kept_step < result.steps:
        print(f"Its weights are those of step {result.kept_step} of {result.steps}.")
    elif len(result.epoch_losses) > 1:
        print_facts({"mean loss of the last epochs": " ".join(f"{loss:.3f}" for loss in result.epoch_losses[-10:])})
    print_facts(result.metrics)
    if result.valid:
        print("On the held-out text:")
        print_evaluation(result.valid)
