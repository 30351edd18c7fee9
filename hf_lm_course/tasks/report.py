"""The end of a run: its result and its loss curve."""

from dataclasses import dataclass, field
from pathlib import Path

from transformers import PreTrainedModel

from ..common.errors import Interrupted
from ..common.files import Json
from ..common.results import Result
from ..common.terminal import log
from ..evaluation.figures import Evaluation
from ..training.loop import Outcome
from ..training.run import Run, read_metrics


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


def conclude(run: Run, model: PreTrainedModel, outcome: Outcome) -> TrainResult:
    """Draw the curve, and sum up the run."""
    progress = outcome.progress
    if outcome.kept_step < progress.step:
        log.warning(
            "The validation loss was lowest at step %d of %d, so those weights are kept.",
            outcome.kept_step,
            progress.step,
        )
    if run.writes:
        _draw_losses(run.folder)
    return TrainResult(
        path=str(run.out),
        train_seconds=progress.seconds,
        resumed_from_step=outcome.resumed_from_step,
        steps=progress.step,
        kept_step=outcome.kept_step,
        tokens=progress.tokens,
        kept_tokens=outcome.kept_tokens,
        parameters=model.num_parameters(),
        train_loss=outcome.kept_train_loss,
        epoch_losses=[total / targets for total, targets in progress.epoch_sums if targets],
    )


def _draw_losses(folder: Path) -> None:
    from ..explain.charts import line_chart, save_figure  # importing Matplotlib takes a while

    entries = read_metrics(folder)
    curves = {
        "training": [(entry["step"], entry["loss"]) for entry in entries if "loss" in entry],
        "validation": [(entry["step"], entry["valid_loss"]) for entry in entries if "valid_loss" in entry],
    }
    save_figure(line_chart(curves, "step", "loss (nats)"), folder / "loss.png")


def finish(run: Run, result: TrainResult, interrupted: bool = False) -> TrainResult:
    """Mark the run as finished, or say how to go on with it."""
    if interrupted:
        message = f"Stopped at step {result.steps}, and saved in {run.folder}."
        if run.folder != run.out:
            message += f" The earlier work in {run.out} stays until this run has finished."
        raise Interrupted(f"{message} To go on, run the same command with --resume, and without --overwrite.")
    result.path = str(run.out)
    run.update(result={name: value for name, value in vars(result).items() if name not in ("path", "history")})
    result.history = read_metrics(run.folder)
    return result
