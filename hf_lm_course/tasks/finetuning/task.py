"""What a fine-tuning task is."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from transformers import PreTrainedConfig, PreTrainedModel

from ...common.errors import UserError
from ...common.files import Json
from ...common.options import FinetuneOptions
from ...inference.loading import LanguageModel
from ...training.examples import Example

Record = TypeVar("Record")  # what a task reads from a file: a tagged sentence, a labelled text, a conversation
DEFAULT_CONTEXT = 256  # for a model that has no limit of its own


class Task(ABC, Generic[Record]):
    """Reads records from a file, turns them into examples, and measures a model on them.

    `finetune` calls the methods in the order in which they stand here.
    """

    head: str  # the Auto class of the model to train

    def __init__(self, base: LanguageModel, options: FinetuneOptions) -> None:
        self.tokenizer = base.tokenizer
        self.options = options
        self.context = base.context or DEFAULT_CONTEXT
        self.notes: Counter[str] = Counter()  # what `read` and `examples` have skipped or cut, and how often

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

    def all_examples(self, records: list[Record]) -> list[Example]:
        return [example for record in records for example in self.examples(record)]

    @abstractmethod
    def measure(self, loaded: LanguageModel, training: list[Record], test: list[Record]) -> Json:
        """The metrics on `test`. A baseline may be drawn from `training`."""
