"""The training loop: the schedule, metrics, validation, checkpoints and interruptions."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Protocol

from accelerate import Accelerator

from ..common.errors import Diverged
from ..common.json_values import Json
from ..common.notes import inform
from ..common.terminal import progress_bar
from ..language import Message, joined
from ..machine.devices import seeded
from .batches import Tensors
from .budget import Budget
from .engine import Agreement
from .learner import Learner, StepResult
from .optimizer import rate_factor
from .run import Run
from .settings import TrainingSettings
from .trackers import tracking

SECONDS_BETWEEN_CHECKPOINTS = 120
SECONDS_BETWEEN_RECORDS = 5
RECORDS = 200  # the loss is logged at least this often in a run, if it has that many steps
OBSERVATIONS = 10  # in a run that has no validations to time them by
WATCHED_EPOCHS = {round(2 ** (power / 2)) for power in range(4, 60)}  # 4, 6, 8, 11, 16, 23...
FIRST_WATCHED_STEP = 50
CLEARLY_WORSE = 1.02  # times the best validation loss
HOPELESS_LOSS = 1000  # guessing among a million tokens costs 14


@dataclass
class Progress:
    """Where a run stands; a checkpoint holds it."""

    step: int = 0
    seconds: float = 0.0
    tokens: int = 0
    train_loss: float | None = None
    best_loss: float | None = None
    best_step: int | None = None
    best_train_loss: float | None = None
    best_tokens: int | None = None
    worse_losses: list[float] = field(default_factory=list)  # the validations since the best one
    epoch_sums: list[list[float]] = field(default_factory=list)  # the summed loss and the targets of each epoch


@dataclass
class Outcome:
    progress: Progress
    weights: Tensors
    kept_step: int  # the step that `weights` come from
    resumed_from_step: int
    interrupted: bool
    kept_tokens: int  # how many had been read by then
    kept_train_loss: float | None


class Observer(Protocol):
    """What looks at the weights on the way: at the start, at each validation, and at the steps that it keeps."""

    def keeps(self, step: int) -> bool: ...

    def observe(self, entry: Json, weights: Tensors) -> Json:
        """More metrics to log with `entry`."""


@contextmanager
def deferred_interrupts() -> Iterator[threading.Event]:
    """Ctrl-C, or a scheduler's SIGTERM, only sets the event, so that the step can end. A second one stops at once."""
    interrupt = threading.Event()

    def handle(*_: object) -> None:
        if interrupt.is_set():
            raise KeyboardInterrupt
        interrupt.set()

    with ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():  # no other thread may handle signals
            for number in (signal.SIGINT, signal.SIGTERM):
                previous = signal.getsignal(number)
                if previous is not None:  # None is a handler from outside Python, which could not be put back
                    undo.callback(signal.signal, number, previous)
                    signal.signal(number, handle)
        yield interrupt


def passes_a_mark(before: float, after: float, marks: int) -> bool:
    """Whether going from `before` to `after` reaches one of `marks` points spread evenly up to 1."""
    return int(after * marks) > int(before * marks)


class Loop:
    def __init__(
        self,
        learner: Learner,
        accelerator: Accelerator,
        run: Run,
        budget: Budget,
        settings: TrainingSettings,
        save_every: int | None,
        observer: Observer | None = None,
    ) -> None:
        self.learner = learner
        self.accelerator = accelerator
        self.agreement = Agreement(accelerator)
        self.run = run
        self.budget = budget
        self.settings = settings
        self.save_every = save_every
        self.observer = observer
        self.progress = Progress()
        self.best_weights: Tensors = {}
        self.latest_validation: float | None = None
        self.latest_reward: float | None = None
        # Losses stay on the device until they are logged, since reading one makes the host wait for the GPU.
        self.unlogged: list[StepResult] = []

    def fit(self) -> Outcome:
        """Train until the budget is spent, the run only gets worse, or it is interrupted."""
        self.resume()
        first_step = self.progress.step
        # The learner seeds each step itself. The caller gets her own random numbers back.
        with seeded(0, self.accelerator.device), tracking(self.accelerator, asdict(self.settings)):
            if self.observer and first_step == 0:
                self.log(self.position(), observe=True)
            self.take_steps()
        if self.spent() < 1 and self.only_gets_worse() and self.run.writes:
            inform("The validation loss only gets worse, so the run stops here.")

        progress = self.progress
        interrupted = not self.is_over()
        if self.best_weights and progress.best_step and not interrupted:
            weights, step = self.best_weights, progress.best_step
        else:
            weights, step = self.learner.weights(), progress.step
        if step < progress.step and progress.best_tokens:
            return Outcome(progress, weights, step, first_step, False, progress.best_tokens, progress.best_train_loss)
        return Outcome(progress, weights, step, first_step, interrupted, progress.tokens, progress.train_loss)

    def resume(self) -> None:
        checkpoint = self.run.load_checkpoint()
        if checkpoint:
            tensors, progress = checkpoint
            self.learner.restore(tensors["weights"], tensors["extra"])
            self.best_weights = tensors["best"]
            self.progress = Progress(**progress)
            inform("Resuming from step {step}.", step=self.progress.step)
        self.run.rewind_metrics(self.progress.step if checkpoint else -1)

    def take_steps(self) -> None:
        progress = self.progress
        recorded_at = progress.seconds
        saved_at = progress.seconds
        stop = False
        with deferred_interrupts() as interrupt, progress_bar(Message("Training"), self.run.writes) as show:
            origin = time.perf_counter() - progress.seconds
            while not (self.is_over() or stop):
                before = self.spent()
                rate = rate_factor(progress.step, before, self.settings)
                result = StepResult(*self.learner.step(progress.step, rate))
                self.unlogged.append(result)
                progress.step += 1
                progress.tokens += result.tokens
                progress.seconds, stop = self.agree(time.perf_counter() - origin, interrupt.is_set())
                after = self.spent()

                validate = self.validation_is_due(before, after)
                keep = self.observer is not None and self.observer.keeps(progress.step)
                observe = keep or self.observation_is_due(before, after)
                save = stop or keep or self.checkpoint_is_due(saved_at)
                if validate or observe or save or self.record_is_due(before, after, recorded_at):
                    self.record(validate, observe)
                    show(after, self.summary(after))
                    recorded_at = progress.seconds
                if save or self.is_over():
                    self.save()
                    saved_at = progress.seconds

    def spent(self) -> float:
        progress = self.progress
        return self.budget.spent(progress.step, progress.seconds, self.learner.steps_per_epoch, progress.tokens)

    def is_over(self) -> bool:
        return self.spent() == 1 or self.only_gets_worse()

    def only_gets_worse(self) -> bool:
        """Whether each of the last `patience` validations was worse than the one before, by enough in all."""
        best = self.progress.best_loss
        patience = self.settings.patience
        if best is None or not 0 < patience <= len(self.progress.worse_losses):
            return False
        losses = [best, *self.progress.worse_losses][-patience - 1 :]
        return losses == sorted(losses) and losses[-1] > CLEARLY_WORSE * best

    def agree(self, seconds: float, stop: bool) -> tuple[float, bool]:
        return self.agreement.reach(seconds, stop)

    def ends_an_epoch(self) -> bool:
        return self.progress.step % self.learner.steps_per_epoch == 0

    def validation_is_due(self, before: float, after: float) -> bool:
        """A budget that is far too long would pass its best point between two marks. So some epochs end on one too."""
        epoch = self.progress.step // self.learner.steps_per_epoch
        is_watched = self.settings.patience and self.settings.evaluations and self.progress.step >= FIRST_WATCHED_STEP
        if is_watched and self.ends_an_epoch() and epoch in WATCHED_EPOCHS:
            return True
        return passes_a_mark(before, after, self.settings.evaluations)

    def checkpoint_is_due(self, saved_at: float) -> bool:
        if self.save_every:
            return self.progress.step % self.save_every == 0
        return self.progress.seconds - saved_at > SECONDS_BETWEEN_CHECKPOINTS

    def record_is_due(self, before: float, after: float, recorded_at: float) -> bool:
        if self.ends_an_epoch() or passes_a_mark(before, after, RECORDS):
            return True
        return self.progress.seconds - recorded_at > SECONDS_BETWEEN_RECORDS

    def observation_is_due(self, before: float, after: float) -> bool:
        return self.observer is not None and passes_a_mark(before, after, self.settings.evaluations or OBSERVATIONS)

    def position(self) -> Json:
        progress = self.progress
        position = {"step": progress.step, "seconds": round(progress.seconds, 3), "tokens": progress.tokens}
        if self.budget.words:
            position["words"] = round(progress.tokens * self.budget.words_per_token)
        return position

    def record(self, validate: bool, observe: bool = False) -> None:
        """Log the steps since the last call, which all belong to one epoch."""
        progress = self.progress
        loss = float(sum(result.loss for result in self.unlogged))
        targets = sum(result.targets for result in self.unlogged)
        figures = {
            name: fmean(float(each.figures[name]) for each in self.unlogged) for name in self.unlogged[0].figures
        }
        self.unlogged.clear()

        epoch = math.ceil(progress.step / self.learner.steps_per_epoch)  # the first is 1
        if len(progress.epoch_sums) < epoch:
            progress.epoch_sums.append([0.0, 0])
        progress.epoch_sums[-1][0] += loss
        progress.epoch_sums[-1][1] += targets
        epoch_loss, epoch_targets = progress.epoch_sums[-1]

        entry = self.position() | figures
        self.latest_reward = figures.get("reward")
        if targets:
            progress.train_loss = self.usable(loss / targets)
            entry["loss"] = progress.train_loss
        if self.ends_an_epoch() and epoch_targets:
            entry["epoch"] = epoch
            entry["epoch_loss"] = epoch_loss / epoch_targets
        valid_loss = self.learner.validate() if validate else None
        if valid_loss is not None:
            self.latest_validation = self.usable(valid_loss)
            entry["valid_loss"] = valid_loss
            self.keep_if_best(valid_loss)
        self.log(entry, observe)

    def log(self, entry: Json, observe: bool) -> None:
        if observe and self.observer:
            entry = entry | self.observer.observe(entry, self.learner.weights())
        self.run.log(entry)
        self.accelerator.log(entry, self.progress.step)

    def keep_if_best(self, valid_loss: float) -> None:
        progress = self.progress
        if not self.settings.keep_best:
            return
        if progress.best_loss is not None and valid_loss > progress.best_loss:
            progress.worse_losses.append(valid_loss)
            return
        progress.best_loss = valid_loss
        progress.best_step = progress.step
        progress.best_tokens = progress.tokens
        progress.best_train_loss = progress.train_loss
        progress.worse_losses.clear()
        self.best_weights = self.learner.weights()

    def usable(self, loss: float) -> float:
        if loss < HOPELESS_LOSS:  # never true of NaN
            return loss
        raise self.diverged(loss)

    def diverged(self, loss: float) -> Diverged:
        shown = "NaN" if math.isnan(loss) else f"{loss:.3g}"
        return Diverged(
            "Training diverged in {out}: the loss is {shown} at step {step}. Lower learning_rate (now "
            "{learning_rate:g}) with --set, and add --overwrite.",
            out=self.run.out,
            shown=shown,
            step=self.progress.step,
            learning_rate=self.settings.learning_rate,
        )

    def summary(self, spent: float) -> str:
        progress = self.progress
        parts = []
        if self.latest_reward is not None:  # the loss of reinforcement learning tells nothing
            parts.append(Message("reward {reward:.3f}", reward=self.latest_reward))
        elif progress.train_loss is not None:
            parts.append(Message("loss {loss:.3f}", loss=progress.train_loss))
        if self.latest_validation is not None:
            parts.append(Message("valid {loss:.3f}", loss=self.latest_validation))
        parts.append(Message("{speed:,.0f} tokens/s", speed=progress.tokens / progress.seconds))
        minutes, seconds = divmod(round(progress.seconds * (1 - spent) / spent), 60)
        parts.append(Message("{minutes}:{seconds:02} left", minutes=minutes, seconds=seconds))
        return joined(parts, "  ")

    def save(self) -> None:
        weights = self.learner.weights()
        if not all(value.isfinite().all() for value in weights.values()):
            raise self.diverged(math.nan)
        tensors = {"weights": weights, "extra": self.learner.extra_state(), "best": self.best_weights}
        self.run.save_checkpoint(tensors, asdict(self.progress))
