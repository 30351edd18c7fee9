from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import hf_lm_course

from ..machine.launch import is_first_process
from ..options import FinetuneOptions, FinetuneTask
from .early import READS_TEXT, WRITES_A_RUN
from .shared import Flat, Json, Model, Out, TestTarget, ValidTarget, given, print_facts, print_json


def finetune(
    model: Model,
    data: Annotated[
        Path,
        READS_TEXT,
        Parameter(help="CoNLL-U to tag; else a table of labelled texts, pairs, messages, preferences or prompts."),
    ],
    /,
    *,
    task: Annotated[FinetuneTask, Parameter(help="What to learn.")],
    out: Annotated[Out, WRITES_A_RUN],
    valid: Annotated[
        str | None, READS_TEXT, Parameter(help="Validation examples, or none. By default a tenth is held out.")
    ] = None,
    test: Annotated[
        Path | None, READS_TEXT, Parameter(help="The examples to measure on; by default the validation ones.")
    ] = None,
    target: Annotated[
        Path | None, READS_TEXT, Parameter(help="To complete, from two line-aligned files: the targets.")
    ] = None,
    valid_target: ValidTarget = None,
    test_target: TestTarget = None,
    reward: Annotated[
        str | None, Parameter(help="For --task reward: FILE.py:NAME. By default, the match with the column answer.")
    ] = None,
    options: Annotated[FinetuneOptions | None, Flat] = None,
    json: Json = False,
) -> None:
    """Teach a pretrained model to tag, classify, translate or chat, to prefer some answers, or to earn a reward."""
    result = hf_lm_course.finetune(
        model,
        data,
        task=task,
        out=out,
        valid=valid,
        test=test,
        target=target,
        valid_target=valid_target,
        test_target=test_target,
        reward=reward,
        **given(options),
    )
    if not is_first_process():
        return None
    if json:
        return print_json(result)
    print(f"Saved {result.path} after {result.train_seconds:.1f} s of training.")
    print_facts(result.metrics)
