"""What a run gives back."""

from dataclasses import dataclass, field

from ..common.json_values import Json
from ..common.results import Result
from ..evaluation.figures import Evaluation


@dataclass
class TrainResult(Result):
    path: str
    train_seconds: float
    resumed_from_step: int = 0
    steps: int = 0
    kept_step: int = 0  # earlier than `steps` if the validation loss was lowest there
    tokens: int = 0
    kept_tokens: int = 0  # those read up to `kept_step`
    parameters: int = 0  # for an n-gram model, its n-grams
    train_loss: float | None = None  # at `kept_step`
    epoch_losses: list[float] = field(default_factory=list)
    valid: Evaluation | None = None
    metrics: Json = field(default_factory=dict)  # of a fine-tuning task
    notes: dict[str, int] = field(default_factory=dict)  # how many of its examples were skipped or cut, and why
    flops: float | None = None  # an estimate of the arithmetic of pretraining

    def __post_init__(self) -> None:
        self.history: list[Json] = []  # the lines of metrics.jsonl. Not being a field, it stays out of --json

    def records(self) -> list[Json]:
        """A row for each step that was logged. A counted model has no steps, and its row is the result."""
        return self.history or super().records()
