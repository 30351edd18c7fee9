"""`finetune`: give a pretrained model a task, through the same pipeline that pretrains."""

from typing import Any

from ..common.locations import Location
from ..inference.loading import ModelSource
from ..machine.effects import with_threads_and_plugins
from ..options import FinetuneOptions, FinetuneTask, coerce, takes_options
from ..training.run import open_run
from .finetuning.answering import Chat, Complete
from .finetuning.files import AllFiles, Files
from .finetuning.labelling import Classify, Tag
from .finetuning.task import Finetuning
from .pipeline import run_pipeline
from .result import TrainResult

TASKS: dict[str, type[Finetuning[Any]]] = {task.name: task for task in (Tag, Classify, Complete, Chat)}


@takes_options
@with_threads_and_plugins
def finetune(
    model: ModelSource,
    data: Location,
    *,
    task: FinetuneTask,
    out: Location,
    valid: Location | None = None,
    test: Location | None = None,
    target: Location | None = None,
    valid_target: Location | None = None,
    test_target: Location | None = None,
    options: FinetuneOptions,
) -> TrainResult:
    """`metrics` are measured on `test`, else on the validation examples.

    For pairs in two line-aligned files, `target`, `valid_target` and `test_target` are the second ones.
    """
    task_class = TASKS[coerce("task", task, FinetuneTask)]
    files = AllFiles(Files(data, target), Files(valid, valid_target), Files(test, test_target))
    with open_run(out, options, inputs=[model, files, options.plugin]) as run:
        return run_pipeline(task_class(model, files, options, run))
