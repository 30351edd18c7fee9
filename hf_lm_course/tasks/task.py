"""What a task supplies to the pipeline. Its methods stand in the order in which they are called."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from accelerate import Accelerator
from transformers import PreTrainedModel

from ..common.json_values import Json
from ..corpus.sketch import Sketch
from ..families import Recipe
from ..families.record import Counts
from ..formats.folder import Card, write_model
from ..formats.provenance import Provenance
from ..inference.language_model import LanguageModel
from ..machine.devices import seeded
from ..options import RunOptions
from ..training.batches import Tensors
from ..training.budget import Budget
from ..training.learner import Learner
from ..training.run import Run
from .result import TrainResult
from .watching import Watcher

Data = TypeVar("Data")  # documents, pairs, or a list of records


@dataclass
class Splits(Generic[Data]):
    training: Data
    validation: Data | None
    test: Data | None = None

    @property
    def judged_on(self) -> Data | None:
        return self.test or self.validation


@dataclass
class Setup:
    """A model that is ready for its first step."""

    model: PreTrainedModel
    learner: Learner
    budget: Budget
    notes: dict[str, int] = field(default_factory=dict)  # how many examples were skipped or cut, and why
    flops_per_token: float | None = None
    watcher: Watcher | None = None


@dataclass
class Trained:
    loaded: LanguageModel
    result: TrainResult
    interrupted: bool = False
    counts: Counts | None = None  # if the model was counted, these hold its weights, and `loaded` has none


class Task(ABC, Generic[Data]):
    is_counted = False  # if so, `count` takes the place of `set_up` and of the steps

    def __init__(self, options: RunOptions, run: Run) -> None:
        self.options = options
        self.run = run
        self.trackers = options.track

    @abstractmethod
    def read_data(self) -> Splits[Data]: ...

    @abstractmethod
    def make_recipe(self, splits: Splits[Data]) -> Recipe:
        """The model's tokenizer and config, and the settings of its training."""

    @abstractmethod
    def build(self, recipe: Recipe) -> PreTrainedModel:
        """A new model of the shape that is trained."""

    @abstractmethod
    def set_up(self, splits: Splits[Data], recipe: Recipe, accelerator: Accelerator) -> Setup: ...

    def count(self, splits: Splits[Data], recipe: Recipe) -> Trained:
        raise NotImplementedError

    @abstractmethod
    def identity(self, splits: Splits[Data], recipe: Recipe) -> Json:
        """All that must be the same for the run to resume."""

    @abstractmethod
    def values(self, recipe: Recipe) -> Json:
        """The settings that a resumed run starts from."""

    def with_weights(self, recipe: Recipe, weights: Tensors) -> LanguageModel:
        """A fresh model, neither compiled nor shared among processes."""
        with seeded(recipe.seed):
            model = self.build(recipe)
        model.load_state_dict(weights)
        return LanguageModel(model.eval(), recipe.tokenizer)

    @abstractmethod
    def measure(self, splits: Splits[Data], recipe: Recipe, trained: Trained) -> None:
        """Put the figures of the held-out data in `trained.result`."""

    @abstractmethod
    def card(self, splits: Splits[Data], recipe: Recipe, trained: Trained) -> Card: ...

    def write(self, trained: Trained, card: Card, folder: Path) -> None:
        write_model(trained.loaded, folder, card, trained.counts.write_weights if trained.counts else None)

    @abstractmethod
    def all_texts(self, data: Data) -> Iterable[str]: ...

    def provenance(self, splits: Splits[Data], trained: Trained) -> Provenance:
        if not trained.loaded.model.can_generate():  # it is never ranked, so what it has read is of no use
            return Provenance(trained.result.train_seconds)
        read = Sketch.of(self.all_texts(splits.training))
        tuned_on = Sketch.of(self.all_texts(splits.validation)) if splits.validation else Sketch()
        return Provenance(trained.result.train_seconds, read, tuned_on)
