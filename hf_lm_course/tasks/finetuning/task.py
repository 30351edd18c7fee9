"""What the tasks of `finetune` share: a pretrained model gets a head, and learns from the records of a file.

A task fills in the first half of this class. The second half makes the steps of the pipeline out of that.
"""

import copy
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeVar

import torch
import transformers
from accelerate import Accelerator
from transformers import PreTrainedConfig, PreTrainedModel

from ...common.errors import UserError
from ...common.json_values import Json
from ...common.locations import public_name
from ...common.notes import warn
from ...corpus.languages import languages_of
from ...corpus.named import local_path
from ...families import Recipe
from ...formats.card_metadata import Metadata
from ...formats.folder import Card
from ...formats.provenance import Provenance
from ...inference.labels import context_of
from ...inference.language_model import LanguageModel, ModelSource
from ...inference.loading import inherit_weights, load
from ...inference.notices import note_unknown_words
from ...language import Message
from ...machine.devices import pick_device, seeded
from ...machine.memory import require_memory
from ...options import FinetuneOptions
from ...tokenization.ids import boundaries
from ...training.budget import Budget, choose_budget
from ...training.examples import Example, Examples
from ...training.identity import fingerprint
from ...training.learner import GradientLearner
from ...training.objectives import Objective
from ...training.run import Run
from ...training.settings import fixed_on_resume, make_settings
from ..base_model import is_large
from ..earlier_runs import base_identity, defaults_of, learnt_whole, rows_held_out_as_begun
from ..task import Setup, Splits, Task, Trained
from .files import AllFiles, Files, rows_to_hold_out
from .lora import save_adapter, with_lora
from .settings import Tuning, choose_values

if TYPE_CHECKING:
    from peft import PeftModel

Record = TypeVar("Record")  # what a task reads from a file: a tagged sentence, a labelled text, a conversation
BYTES_PER_WEIGHT = 16  # itself, its gradient and the optimiser's two numbers
BYTES_PER_FROZEN_WEIGHT = 12  # the base model's, the new model's and the checkpoint's


class Finetuning(Task[list[Record]]):
    name: ClassVar[str]  # for --task
    needs: ClassVar[Message]  # the kind of model that can learn it
    tuning: ClassVar[Tuning]
    measures_before: ClassVar[bool] = False  # whether the metrics are also given for the model as it starts
    baseline: ClassVar[tuple[str, str] | None] = None  # a metric, and the one that it should beat
    head: str  # the Auto class of the model to train
    options: FinetuneOptions

    def __init__(self, source: ModelSource, files: AllFiles, options: FinetuneOptions, run: Run) -> None:
        super().__init__(options, run)
        run.expect(task=self.name)
        self.files = files
        self.base = _load_base(source, options.trust_remote_code)
        self.require_a_suitable_base()
        self.base_identity = base_identity(self.base, run)  # now, before the task changes the tokenizer
        self.tokenizer = self.base.tokenizer
        self.context = context_of(self.base)
        self.notes: Counter[str] = Counter()  # what `read` and `examples` have skipped or cut, and how often
        self.metrics_before: Json = {}
        self.adapted: PeftModel | None = None  # under --lora, PEFT's wrapper of the model that was built last

    # What a task supplies.

    @abstractmethod
    def require_a_suitable_base(self) -> None: ...

    @abstractmethod
    def read(self, path: Path) -> Iterator[Record]:
        """The usable records of a file."""

    def read_aligned(self, path: Path, target: Path) -> Iterator[Record]:
        """The usable records of two line-aligned files."""
        raise UserError("A second file, of targets, is for --task complete.")

    @abstractmethod
    def texts(self, record: Record) -> list[str]:
        """Its texts. The first is what the model is given, by which records are held out."""

    @abstractmethod
    def prepare(self, training: list[Record]) -> None:
        """Learn from the training records what the model's shape or the tokenizer depend on."""

    def configure(self, config: PreTrainedConfig) -> None:
        """Change a copy of the base model's config into the new model's. By default it stays as it is."""

    def inherit(self, model: PreTrainedModel, base: PreTrainedModel) -> None:
        """Give the new model what it keeps of the base, besides the weights. By default that is nothing."""

    @abstractmethod
    def examples(self, record: Record) -> Iterator[Example]:
        """A record that is too long for the model may give several examples, or none."""

    @abstractmethod
    def metrics(self, loaded: LanguageModel, training: list[Record], test: list[Record]) -> Json:
        """Those of `test`. A baseline may be drawn from `training`."""

    # The steps of the pipeline.

    def read_data(self) -> Splits[list[Record]]:
        """With no `valid`, a tenth of the data is held out."""
        records = self.read_files(self.files.training)
        test = self.read_files(self.files.test) if any(self.files.test) else []
        valid = self.files.valid
        if any(valid):
            return Splits(records, [] if str(valid.data).lower() == "none" else self.read_files(valid), test)
        if defaults_of(self.run.record) > 1:
            held_out = rows_to_hold_out([self.texts(record)[0] for record in records])
        else:
            held_out = rows_held_out_as_begun(len(records), self.options.seed)
        training = [record for index, record in enumerate(records) if index not in held_out]
        return Splits(training, [records[index] for index in sorted(held_out)], test)

    def read_files(self, files: Files) -> list[Record]:
        if files.data is None:
            raise UserError("{target} holds only the targets. Give the file of their sources too.", target=files.target)
        path = local_path(files.data)
        records = list(self.read(path) if files.target is None else self.read_aligned(path, local_path(files.target)))
        if not records:
            raise UserError("{data} is empty: it holds no usable example.", data=files.data)
        return records

    def make_recipe(self, splits: Splits[list[Record]]) -> Recipe:
        values = choose_values(self.base, self.tuning, self.options, self.run.record.get("values", {}))
        needed = (BYTES_PER_FROZEN_WEIGHT if self.options.lora else BYTES_PER_WEIGHT) * self.base.model.num_parameters()
        device = str(pick_device(self.options.device))
        require_memory(needed, Message("Fine-tuning this model"), Message("Choose a smaller one."), device)

        records = [*splits.training, *(splits.validation or []), *(splits.test or [])]
        note_unknown_words(self.tokenizer, list(self.all_texts(records)))
        self.prepare(splits.training)
        config = copy.deepcopy(self.base.model.config)
        config.finetuned_for = self.name
        config.pad_token_id = self.tokenizer.pad_token_id
        if "dropout" in values:
            config.dropout = values["dropout"]
        self.configure(config)
        return Recipe("none", values, self.tokenizer, config, make_settings(values), self.options.seed)

    def build(self, recipe: Recipe) -> PreTrainedModel:
        """The base's weights, under the head that the task needs."""
        auto_class = getattr(transformers, self.head)
        trust = self.options.trust_remote_code and not self.base.is_ours
        try:
            with seeded(recipe.seed):
                model = auto_class.from_config(
                    copy.deepcopy(recipe.config), dtype=torch.float32, trust_remote_code=trust
                )
        except ValueError:
            raise UserError(
                "{model} cannot learn --task {task}: that takes {needs}.",
                model=self.base.name,
                task=self.name,
                needs=self.needs,
            ) from None
        self.inherit(model, self.base.model)
        new_weights = learnt_whole(inherit_weights(model, self.base.model), self.run.record)
        if self.options.lora:
            self.adapted = with_lora(model, new_weights, recipe.values["lora_rank"], recipe.seed)
        return model

    def all_examples(self, records: list[Record] | None) -> list[Example]:
        return [example for record in records or [] for example in self.examples(record)]

    def objective(self, records: list[Record] | None, recipe: Recipe, seed: int) -> Objective | None:
        examples = self.all_examples(records)
        if not examples:
            return None
        return Examples(examples, self.tokenizer.pad_token_id, recipe.settings.batch_size, seed)

    def objectives(
        self, splits: Splits[list[Record]], recipe: Recipe, model: PreTrainedModel, accelerator: Accelerator
    ) -> tuple[Objective | None, Objective | None]:
        """Those of training and of validation. By default, the model learns to predict the targets of the examples."""
        return self.objective(splits.training, recipe, recipe.seed), self.objective(splits.validation, recipe, seed=0)

    def default_budget(self) -> Budget:
        return Budget(epochs=self.tuning.epochs if is_large(self.base.model) else self.tuning.small_model_epochs)

    def set_up(self, splits: Splits[list[Record]], recipe: Recipe, accelerator: Accelerator) -> Setup:
        model = self.build(recipe)
        objective, validation = self.objectives(splits, recipe, model, accelerator)
        if objective is None:
            raise UserError(
                "No example of {data} fits in the model's {context} tokens.",
                data=self.files.training.data,
                context=self.context,
            )
        self.all_examples(splits.test)  # which counts those that are skipped or cut
        notes = dict(self.notes)
        for note, count in notes.items():
            warn("{count} {note}.", count=count, note=note)
        if self.measures_before and self.run.writes:
            self.metrics_before = self.metrics_of(model, splits)

        learner = GradientLearner(accelerator, model, objective, validation, recipe.settings, recipe.seed)
        return Setup(model, learner, choose_budget(self.options, self.run, self.default_budget()), notes)

    def identity(self, splits: Splits[list[Record]], recipe: Recipe) -> Json:
        return {
            **self.base_identity,
            "task": self.name,
            "--lora": self.options.lora,
            "seed": self.options.seed,
            "data": fingerprint(repr(splits.training)),
            "validation": fingerprint(repr(splits.validation)),
            **self.values(recipe),
        }

    def values(self, recipe: Recipe) -> Json:
        return fixed_on_resume(recipe.values)

    def metrics_of(self, model: PreTrainedModel, splits: Splits[list[Record]]) -> Json:
        if not splits.judged_on:
            return {}
        model = model.to(pick_device(self.options.device)).eval()
        return self.metrics(LanguageModel(model, self.tokenizer), splits.training, splits.judged_on)

    def measure(self, splits: Splits[list[Record]], recipe: Recipe, trained: Trained) -> None:
        if splits.judged_on:
            trained.result.metrics = {
                "split": "test" if splits.test else "validation",
                "examples": len(splits.judged_on),
                **self.metrics_of(trained.loaded.model, splits),
                **{f"{metric}_before": value for metric, value in self.metrics_before.items()},
            }
            self.note_a_loss_to_the_baseline(trained.result.metrics)

    def note_a_loss_to_the_baseline(self, metrics: Json) -> None:
        if self.baseline is None:
            return
        ours, theirs = self.baseline
        if metrics[ours] <= metrics[theirs]:
            warn(
                "The model does no better than its baseline: {ours} is {figure:.3f}, and {theirs} is {to_beat:.3f}. "
                "Try more examples, more epochs, or a base model that knows this language better.",
                ours=ours,
                figure=metrics[ours],
                theirs=theirs,
                to_beat=metrics[theirs],
            )

    def card(self, splits: Splits[list[Record]], recipe: Recipe, trained: Trained) -> Card:
        sections = {
            "Data": {"file": public_name(self.files.training.data or ""), "examples": len(splits.training)},
            "Results": trained.result.metrics,
            "Settings": self.values(recipe),
        }
        languages = languages_of(text for record in splits.training for text in self.texts(record))
        judged_on = self.files.test.data or self.files.valid.data or self.files.training.data
        metadata = Metadata(languages, self.base, public_name(judged_on or ""), trained.result.metrics)
        origin = f"{public_name(self.base.name)}, fine-tuned to {self.name}"
        return Card(origin, sections, has_curve=True, metadata=metadata)

    def write(self, trained: Trained, card: Card, folder: Path) -> None:
        if self.adapted is not None:
            save_adapter(self.adapted, self.base, self.head, folder)
            trained.loaded.model = self.adapted.merge_and_unload()
        super().write(trained, card, folder)

    def all_texts(self, data: list[Record]) -> Iterator[str]:
        return (text for record in data for text in self.texts(record))

    def provenance(self, splits: Splits[list[Record]], trained: Trained) -> Provenance:
        return super().provenance(splits, trained).with_those_of([self.base.name])


def _load_base(source: ModelSource, trust_remote_code: bool) -> LanguageModel:
    """The model with a copy of its tokenizer, which the task may change."""
    base = load(source, device="cpu", trust_remote_code=trust_remote_code)
    if not base.capabilities.can_learn_more:
        raise UserError("{model} cannot be fine-tuned: that takes a Transformer or an RNN.", model=base.name)
    tokenizer = copy.deepcopy(base.tokenizer)
    if tokenizer.pad_token is None:
        _, eos = boundaries(tokenizer)
        tokenizer.pad_token = tokenizer.convert_ids_to_tokens(eos)
    return LanguageModel(base.model, tokenizer, base.name)
