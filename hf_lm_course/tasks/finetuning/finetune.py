"""`finetune`: give a pretrained model a task, in the same loop that pretrains."""

import copy
import hashlib
import random
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import torch
import transformers

from ...errors import UserError
from ...files import Location, public_name
from ...formats.folder import save_folder
from ...inference.loading import LanguageModel, ModelSource, load, pick_device
from ...options import FinetuneOptions, FinetuneTask, assignments, coerce, parse
from ...terminal import log
from ...tokenization.ids import boundaries
from ...training.learner import GradientLearner, start_accelerator
from ...training.loop import Budget, Loop, choose_budget
from ...training.presets import OPTIMIZER_DEFAULTS
from ...training.report import TrainResult, conclude, finish
from ...training.run import open_run
from ...training.settings import (
    FREE_ON_RESUME,
    ONLY_FOR,
    Fraction,
    TrainingSettings,
    make_settings,
    training_fields,
    typed,
)
from .answering import Chat, Complete
from .examples import Examples, Task
from .labelling import Classify, Tag

TASKS: dict[str, type[Task]] = {"tag": Tag, "classify": Classify, "complete": Complete, "chat": Chat}
DEFAULT_EPOCHS = 3
LARGE_MODEL = 20_000_000  # parameters: such a model knows much, and gentle steps keep it so
MUON_RATES = {"tag": 0.005, "classify": 0.003, "complete": 0.01, "chat": 0.002}


def _settings(base: LanguageModel, task: str, changes: tuple[str, ...]) -> tuple[TrainingSettings, dict[str, Any]]:
    """The training settings, and the changes to the config: a trained model's shape is fixed, so only dropout."""
    usable = {
        name: kind for name, kind in training_fields("causal").items() if name not in ("zero_init", "sequence_length")
    }
    if base.family == "rnn":
        usable = {name: kind for name, kind in usable.items() if name not in ONLY_FOR}
    asked = typed(assignments(changes), usable | ({"dropout": Fraction} if base.family else {}), "finetune")
    large = base.model.num_parameters() > LARGE_MODEL
    optimizer = asked.get("optimizer", "adamw" if large else "muon")
    if optimizer == "sgd":
        raise UserError("optimizer=sgd is Word2Vec's kernel. Use muon or adamw.")
    rate = {"adamw": 3e-5 if large else 1e-3, "muon": 1e-4 if large else MUON_RATES[task]}[optimizer]
    values = {
        "batch_size": 16 if large else 32,
        "optimizer": optimizer,
        "learning_rate": rate,
        "warmup_steps": 10,
        "cooldown": 0.9,
    }
    values["head_rate"] = 2.0 if task in ("tag", "classify") else 0.3  # a new head has all to learn
    config = {"dropout": 0.1} if base.family and task != "complete" else {}
    return make_settings(values | OPTIMIZER_DEFAULTS[optimizer] | asked), config | {
        key: asked[key] for key in asked.keys() & {"dropout"}
    }


def _with_head(base: LanguageModel, task: Task, name: str, changes: dict[str, Any], trust: bool) -> Any:
    """A new model with the base's weights, and a new head if the task has labels."""
    config = copy.deepcopy(base.model.config)
    config.update(changes | {"finetuned_for": name, "pad_token_id": task.tokenizer.pad_token_id})
    if task.labels:
        config.id2label, config.label2id = (
            dict(enumerate(task.labels)),
            {label: i for i, label in enumerate(task.labels)},
        )
    try:
        model = getattr(transformers, task.head).from_config(config, trust_remote_code=trust and not base.family)
    except ValueError:
        needed = {"tag": "a masked Transformer", "classify": "a Transformer"}.get(
            name, "a causal Transformer or an RNN"
        )
        raise UserError(f"{base.name} cannot learn --task {name}: that takes {needed}.") from None
    if task.labels:
        model.base_model.load_state_dict(base.model.base_model.state_dict(), strict=False)
    else:
        model.load_state_dict(base.model.state_dict())
        model.generation_config = copy.deepcopy(base.model.generation_config)
    return model


def _records(task: Task, file: Location) -> list[Any]:
    if not (records := list(task.read(Path(file)))):
        raise UserError(f"{file} is empty: it holds no usable example.")
    return records


def _split(task: Task, data: Location, valid: Location | None, seed: int) -> tuple[list[Any], list[Any]]:
    records = _records(task, data)
    if valid is not None:
        return records, [] if str(valid).lower() == "none" else _records(task, valid)
    held = set(random.Random(seed).sample(range(len(records)), min(500, len(records) // 10)))
    return [record for index, record in enumerate(records) if index not in held], [
        records[index] for index in sorted(held)
    ]


def _fingerprint(value: Any) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def finetune(
    model: ModelSource,
    data: Location,
    *,
    task: FinetuneTask,
    out: Location,
    valid: Location | None = None,
    test: Location | None = None,
    **options: Any,
) -> TrainResult:
    """`metrics` are measured on `test`, else on the validation examples. The options are those of `FinetuneOptions`."""
    asked, name = parse(FinetuneOptions, options), coerce("task", task, FinetuneTask)
    with open_run(out, asked) as run:
        base = load(model, device="cpu", trust_remote_code=asked.trust_remote_code)
        if base.family in ("ngram", "word2vec"):
            raise UserError(f"{base.name} cannot be fine-tuned: that takes a Transformer or an RNN.")
        if name in ("complete", "chat"):
            base.require("causal", to=f"learn --task {name}")
        base = LanguageModel(base.model, copy.deepcopy(base.tokenizer), base.name)  # the task may change its tokenizer
        if base.tokenizer.pad_token is None:
            base.tokenizer.pad_token = base.tokenizer.convert_ids_to_tokens(boundaries(base.tokenizer)[1])
        job, (settings, changes) = TASKS[name](base, asked), _settings(base, name, asked.set)
        training, held_out = _split(job, data, valid, asked.seed)
        judged_on = _records(job, test) if test else held_out
        job.prepare(training)
        torch.manual_seed(asked.seed)
        network = _with_head(base, job, name, changes, asked.trust_remote_code)

        def objective(records: list[Any], seed: int) -> Examples | None:
            examples = list(chain.from_iterable(map(job.examples, records)))
            return Examples(examples, base.tokenizer.pad_token_id, settings.batch_size, seed) if examples else None

        def measured(candidate: Any) -> dict[str, Any]:
            """Measuring encodes the records again, and what it skips or cuts is already counted."""
            notes = job.notes.copy()
            found = job.measure(
                LanguageModel(candidate.to(pick_device(asked.device)).eval(), base.tokenizer), training, judged_on
            )
            job.notes = notes
            return found

        if (learnt := objective(training, asked.seed)) is None:
            raise UserError(f"No example of {data} fits in the model's {job.context} tokens.")
        validation = objective(held_out, 0)
        if test:
            objective(judged_on, 0)  # to count what will be skipped, cut or unseen in it
        before = (
            {f"{key}_before": value for key, value in measured(network).items()} if name == "chat" and judged_on else {}
        )
        accelerator = start_accelerator(asked, settings, str(run.folder))
        learner = GradientLearner(accelerator, network, learnt, validation, settings, asked.seed)
        chosen = {
            key: value for key, value in asdict(settings).items() if key not in FREE_ON_RESUME and key not in ONLY_FOR
        } | changes
        identity = {
            "task": name,
            "model": public_name(base.name),
            "data": _fingerprint(training),
            "validation": _fingerprint(held_out),
        }
        budget = choose_budget(asked, run, Budget(epochs=DEFAULT_EPOCHS))
        run.begin(identity | {"seed": asked.seed} | chosen, budget=asdict(budget))
        outcome = Loop(learner, accelerator, run, budget, settings, asked.save_every).fit()

        result = conclude(run, network, outcome)
        if run.writes:
            tuned = _with_head(base, job, name, changes, asked.trust_remote_code)  # free of Accelerate's wrappers
            tuned.load_state_dict(outcome.weights)
            if judged_on and not outcome.interrupted:
                result.metrics = (
                    measured(tuned) | before | {"examples": len(judged_on), "split": "test" if test else "validation"}
                )
            result.notes = dict(job.notes)
            for note, count in job.notes.items():
                log.warning("%d %s.", count, note)
            sections = {
                "Data": {"file": public_name(data), "examples": len(training)},
                "Results": result.metrics,
                "Settings": chosen,
            }
            save_folder(
                LanguageModel(tuned, base.tokenizer),
                run.folder,
                f"{public_name(base.name)}, fine-tuned to {name}",
                sections,
                curve=True,
            )
        return finish(run, result, outcome.interrupted)
