"""`finetune`: give a pretrained model a task, in the same loop that pretrains."""

import random
from dataclasses import asdict, dataclass
from typing import Any, Generic, NamedTuple

from transformers import PreTrainedModel

from ...common.devices import pick_device
from ...common.errors import UserError
from ...common.files import Json, Location, public_name
from ...common.memory import require_memory
from ...common.options import FinetuneOptions, FinetuneTask, coerce, takes_options
from ...common.ownership import RUN_FILES
from ...common.swap import replacing_files
from ...common.terminal import log
from ...corpus.named import local_path
from ...formats.folder import write_model
from ...inference.loading import LanguageModel, ModelSource
from ...inference.notices import note_unknown_words
from ...tokenization.words import key
from ...training.budget import choose_budget
from ...training.examples import Examples
from ...training.identity import fingerprint
from ...training.learner import GradientLearner
from ...training.loop import Loop
from ...training.run import open_run
from ...training.runtime import start_runtime
from ...training.settings import FREE_ON_RESUME, make_settings
from ..earlier_runs import SPLIT_SEED, defaults_of, learnt_whole, rows_held_out_as_begun
from ..report import TrainResult, conclude, finish
from .answering import Chat, Complete
from .base_model import base_identity, load_base, with_head
from .labelling import Classify, Tag
from .lora import save_adapter, with_lora
from .settings import choose_values, default_budget, is_large
from .task import Record, Task

TASKS: dict[str, type[Task[Any]]] = {"tag": Tag, "classify": Classify, "complete": Complete, "chat": Chat}
BYTES_PER_WEIGHT = 16  # itself, its gradient and the optimiser's two numbers
BYTES_PER_FROZEN_WEIGHT = 12  # the base model's, the new model's and the checkpoint's
MOST_HELD_OUT = 500


class Files(NamedTuple):
    """`target` is the other side, if the examples are pairs in two line-aligned files."""

    data: Location | None
    target: Location | None


@dataclass
class Splits(Generic[Record]):
    training: list[Record]
    validation: list[Record]
    test: list[Record]  # empty, unless the user gave a file

    @property
    def all(self) -> list[Record]:
        return self.training + self.validation + self.test

    @property
    def judged_on(self) -> list[Record]:
        return self.test or self.validation


@takes_options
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
    name = coerce("task", task, FinetuneTask)
    with open_run(
        out, options, inputs=[model, data, valid, test, target, valid_target, test_target, options.plugin]
    ) as run:
        run.expect(task=name)
        base = load_base(model, name, options.trust_remote_code)
        identity = base_identity(base, run)
        values = choose_values(base, name, options, run.record.get("values", {}))
        settings = make_settings(values)

        job = TASKS[name](base, options)
        splits = _read_splits(
            job, Files(data, target), Files(valid, valid_target), Files(test, test_target), run.record
        )
        note_unknown_words(job.tokenizer, [text for record in splits.all for text in job.texts(record)])
        job.prepare(splits.training)
        needed = (BYTES_PER_FROZEN_WEIGHT if options.lora else BYTES_PER_WEIGHT) * base.model.num_parameters()
        require_memory(needed, "Fine-tuning this model", "Choose a smaller one.", str(pick_device(options.device)))
        network, new_weights = with_head(base, job, name, values.get("dropout"))
        new_weights = learnt_whole(new_weights, run.record)
        if options.lora:
            with_lora(network, new_weights, values["lora_rank"], options.seed)

        objective = _objective(job, splits.training, settings.batch_size, options.seed)
        if objective is None:
            raise UserError(f"No example of {data} fits in the model's {job.context} tokens.")
        validation = _objective(job, splits.validation, settings.batch_size, seed=0)
        notes = _report_notes(job, splits.test)

        runtime = start_runtime(options, settings, network.config, str(run.out))
        before = _measure(job, network, splits) if name == "chat" and run.writes else {}
        learner = GradientLearner(runtime, network, objective, validation, settings, options.seed)
        fixed_values = {field: value for field, value in values.items() if field not in FREE_ON_RESUME}
        identity |= {
            "task": name,
            "--lora": options.lora,
            "seed": options.seed,
            "data": fingerprint(repr(splits.training)),
            "validation": fingerprint(repr(splits.validation)),
        }
        budget = choose_budget(options, run, default_budget(name, is_large(base.model)))
        run.begin(identity | fixed_values, values=fixed_values, budget=asdict(budget), defaults=defaults_of(run.record))
        outcome = Loop(learner, runtime, run, budget, settings, options.save_every).fit()

        result = conclude(run, network, outcome)
        result.notes = notes
        if run.writes:
            tuned, _ = with_head(base, job, name, values.get("dropout"))  # free of Accelerate's wrappers
            adapted = with_lora(tuned, new_weights, values["lora_rank"], options.seed) if options.lora else None
            tuned.load_state_dict(outcome.weights)
            if splits.judged_on and not outcome.interrupted:
                result.metrics = {"split": "test" if test else "validation", "examples": len(splits.judged_on)}
                result.metrics |= _measure(job, tuned, splits)
                result.metrics |= {f"{metric}_before": value for metric, value in before.items()}
            sections = {
                "Data": {"file": public_name(data), "examples": len(splits.training)},
                "Results": result.metrics,
                "Settings": fixed_values,
            }
            origin = f"{public_name(base.name)}, fine-tuned to {name}"
            with replacing_files(run.folder, keep=RUN_FILES) as scratch:
                if adapted is not None:
                    save_adapter(adapted, base, scratch)
                    tuned = adapted.merge_and_unload()
                write_model(LanguageModel(tuned, base.tokenizer), scratch, origin, sections, curve=True)
        return finish(run, result, outcome.interrupted)


def _read_splits(task: Task[Record], data: Files, valid: Files, test: Files, saved: Json) -> Splits[Record]:
    """With no `valid`, a tenth of the data is held out."""
    records = _read(task, data)
    if not any(valid):
        if defaults_of(saved) > 1:
            held_out = _held_out([task.texts(record)[0] for record in records])
        else:
            held_out = rows_held_out_as_begun(len(records), task.options.seed)
        training = [record for index, record in enumerate(records) if index not in held_out]
        validation = [records[index] for index in sorted(held_out)]
    else:
        training = records
        validation = [] if str(valid.data).lower() == "none" else _read(task, valid)
    return Splits(training, validation, _read(task, test) if any(test) else [])


def _held_out(texts: list[str]) -> set[int]:
    """The rows of a tenth of the distinct texts. A text on both sides would make validation reward memory."""
    forms = [" ".join(key(text).split()) for text in texts]
    distinct = list(dict.fromkeys(forms))
    chosen = set(random.Random(SPLIT_SEED).sample(distinct, min(MOST_HELD_OUT, len(distinct) // 10)))
    return {row for row, form in enumerate(forms) if form in chosen}


def _read(task: Task[Record], files: Files) -> list[Record]:
    if files.data is None:
        raise UserError(f"{files.target} holds only the targets. Give the file of their sources too.")
    path = local_path(files.data)
    records = list(task.read(path) if files.target is None else task.read_aligned(path, local_path(files.target)))
    if not records:
        raise UserError(f"{files.data} is empty: it holds no usable example.")
    return records


def _objective(task: Task[Record], records: list[Record], batch_size: int, seed: int) -> Examples | None:
    examples = task.all_examples(records)
    if not examples:
        return None
    return Examples(examples, task.tokenizer.pad_token_id, batch_size, seed)


def _report_notes(task: Task[Record], test: list[Record]) -> dict[str, int]:
    """Say how many examples are skipped or cut, and why. Making those of the test is what counts them."""
    task.all_examples(test)
    for note, count in task.notes.items():
        log.warning("%d %s.", count, note)
    return dict(task.notes)


def _measure(task: Task[Record], model: PreTrainedModel, splits: Splits[Record]) -> Json:
    if not splits.judged_on:
        return {}
    model = model.to(pick_device(task.options.device)).eval()
    return task.measure(LanguageModel(model, task.tokenizer), splits.training, splits.judged_on)
