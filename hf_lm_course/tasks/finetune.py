"""`finetune`: give a pretrained model a task, through the same pipeline that pretrains."""

from functools import partial
from typing import Any

from ..common.errors import UserError
from ..common.locations import Location
from ..inference.language_model import ModelSource
from ..machine.effects import with_threads_and_plugins
from ..options import FinetuneOptions, FinetuneTask, coerce, takes_options
from ..training.run import open_run
from .finetuning.answering import Chat, Complete
from .finetuning.files import AllFiles, Files
from .finetuning.labelling import Classify, Tag
from .finetuning.preferring import Prefer
from .finetuning.reward_function import RewardSource, file_of
from .finetuning.rewarding import Reward
from .finetuning.task import Finetuning
from .pipeline import run_pipeline
from .result import TrainResult

TASKS: dict[str, type[Finetuning[Any]]] = {task.name: task for task in (Tag, Classify, Complete, Chat, Prefer)}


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
    reward: RewardSource | None = None,
    options: FinetuneOptions,
) -> TrainResult:
    """`metrics` are measured on `test`, else on the validation examples.

    For pairs in two line-aligned files, `target`, `valid_target` and `test_target` are the second ones.
    For the task `reward`, `reward` is a function of (prompt, completion, **columns), or "FILE.py:NAME".
    """
    name = coerce("task", task, FinetuneTask)
    if reward is not None and name != Reward.name:
        raise UserError("--reward is for --task reward.")
    make_task = partial(Reward, reward=reward) if name == Reward.name else TASKS[name]
    files = AllFiles(Files(data, target), Files(valid, valid_target), Files(test, test_target))
    with open_run(out, options, inputs=[model, files, options.plugin, file_of(reward)]) as run:
        return run_pipeline(make_task(model, files, options, run))
