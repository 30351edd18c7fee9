"""Looking at a model while it trains: keeping copies of it, tracking minimal pairs, and calling the user's functions.

All of them get a copy of the weights, so nothing that they do can change the run.
"""

import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from accelerate.tracking import LOGGER_TYPE_TO_CLASS

from ..common.errors import UserError, did_you_mean
from ..common.json_values import Json
from ..common.locations import public_name
from ..corpus.named import is_named
from ..drawing.charts import save_figure
from ..drawing.experiments import tracked_chart
from ..evaluation.pairs import PairsResult, judge_pairs, pairs_by_phenomenon
from ..formats.folder import Card, write_model
from ..inference.language_model import LanguageModel
from ..language import Message
from ..machine.devices import pick_device, seeded
from ..options import PairsOptions, TrainOptions
from ..storage.outputs import model_file_names, output_folder
from ..storage.ownership import own_files
from ..storage.swap import refuse_users_files
from ..training.batches import Tensors
from ..training.run import Run, read_metrics

TRACKER_NAMES = {"all", *LOGGER_TYPE_TO_CLASS}
LOOP_METRICS = {"step", "seconds", "tokens", "words", "loss", "epoch", "epoch_loss", "valid_loss"}
BY_PHENOMENON = "phenomena/"  # the metrics that start so are too many to draw


@dataclass
class Snapshot:
    """A moment of a run, as a callback sees it."""

    step: int
    tokens: int  # read so far
    metrics: Json  # what metrics.jsonl is about to get for this step
    model: LanguageModel  # a copy in eval mode, which `score`, `generate` and the others take


Callback = Callable[[Snapshot], Mapping[str, float] | None]


def tracked_pairs(options: TrainOptions) -> list[str]:
    """The values of --track that are minimal pairs. The others name trackers, such as tensorboard."""
    sources = [value for value in dict.fromkeys(options.track) if value not in TRACKER_NAMES]
    for source in sources:
        if not (os.path.exists(source) or is_named(source)):
            hint = did_you_mean(source, TRACKER_NAMES) or Message(
                " The trackers are {trackers}.", trackers=", ".join(LOGGER_TYPE_TO_CLASS)
            )
            raise UserError(
                "There is no tracker {source!r}, and no file of pairs by that name.{hint}", source=source, hint=hint
            )
    return sources


def checked_callbacks(callbacks: Callback | Iterable[Callback]) -> list[Callback]:
    listed = list(callbacks) if isinstance(callbacks, Iterable) else [callbacks]
    for callback in listed:
        if not callable(callback):
            raise UserError(
                "A callback is a function that takes a snapshot of the run, not {callback!r}.", callback=callback
            )
    return listed


class Watcher:
    """The training loop's observer. `copy_model` makes a new model with the given weights."""

    def __init__(
        self,
        run: Run,
        options: TrainOptions,
        callbacks: Sequence[Callback],
        copy_model: Callable[[Tensors], LanguageModel],
        origin: str,
    ) -> None:
        self.run = run
        self.options = options
        self.callbacks = callbacks
        self.copy_model = copy_model
        self.origin = origin
        self.keep_every = options.keep_every or run.record.get("keep_every")
        sources = tracked_pairs(options)
        self.pairs = {public_name(source): pairs_by_phenomenon(source, PairsOptions()) for source in sources}
        if len(self.pairs) < len(sources):
            raise UserError("Two files given to --track have the same name, so their curves would too. Rename one.")

    @property
    def is_needed(self) -> bool:
        return bool(self.keep_every or self.pairs or self.callbacks)

    def rehearse(self, weights: Callable[[], Tensors]) -> None:
        """Refuse now what would stop the run half-way: pairs that it cannot score, or a user's file in a copy's way."""
        if self.pairs:
            loaded = self.copy_model(weights())
            for name in self.pairs:
                self.score_pairs(loaded, name, sample=1)
        if self.keep_every and self.run.writes:
            out = self.run.out
            present = {folder.name for folder in out.glob("step-[0-9]*")} - set(self.run.record.get("kept", []))
            names = [f"{folder}/{name}" for folder in present for name in model_file_names()]
            refuse_users_files(out, names, own_files(out, present))

    def keeps(self, step: int) -> bool:
        if not self.keep_every or step == 0:
            return False
        if self.keep_every == "log":
            return step.bit_count() == 1  # a power of two
        return step % self.keep_every == 0

    def observe(self, entry: Json, weights: Tensors) -> Json:
        """Further metrics for the step that `entry` describes."""
        step = entry["step"]
        if not self.run.writes or not (self.keeps(step) or self.pairs or self.callbacks):
            return {}
        device = pick_device(self.options.device)
        found: Json = {}
        with seeded(self.options.seed, device):
            loaded = self.copy_model(weights)
            if self.keeps(step):
                self.keep(loaded, entry)
            loaded.model.to(device)
            for name in self.pairs:
                result = self.score_pairs(loaded, name, self.options.track_sample)
                found[f"pairs/{name}"] = result.accuracy
                for phenomenon, tally in result.phenomena.items():
                    found[f"{BY_PHENOMENON}{name}/{phenomenon}"] = tally.accuracy
            for callback in self.callbacks:
                found |= _as_metrics(callback(Snapshot(step, entry["tokens"], entry | found, loaded)))
        return found

    def score_pairs(self, loaded: LanguageModel, name: str, sample: int | None) -> PairsResult:
        return judge_pairs(loaded, self.pairs[name], PairsOptions(sample=sample, prose=self.options.track_prose))

    def keep(self, loaded: LanguageModel, entry: Json) -> None:
        """Each copy is an output folder of its own. The run's record lists it first, so a kill leaves no orphan."""
        name = f"step-{entry['step']:06}"
        self.run.update(keep_every=self.keep_every, kept=sorted({*self.run.record.get("kept", []), name}))
        with output_folder(self.run.folder / name, overwrite=True) as scratch:
            write_model(loaded, scratch, Card(f"{self.origin}, as it was at step {entry['step']}", {"Training": entry}))

    def conclude(self, step: int) -> Json:
        """Draw the curves, and give their values at the step whose weights the run saves."""
        history = read_metrics(self.run.folder)
        logged = dict.fromkeys(name for entry in history for name in entry)
        tracked = [name for name in logged if name not in LOOP_METRICS and not name.startswith(BY_PHENOMENON)]
        if tracked:
            save_figure(tracked_chart(history, tracked, self.keep_every == "log"), self.run.folder / "tracked.png")
        return {name: entry[name] for entry in history if entry["step"] == step for name in tracked if name in entry}


def _as_metrics(returned: object) -> Json:
    if not isinstance(returned, Mapping):  # such as what a lambda happens to return
        return {}
    metrics = {}
    for name, value in returned.items():
        if name in LOOP_METRICS:
            raise UserError("A callback returned {name!r}, which the run logs itself. Choose another name.", name=name)
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise UserError(
                "A callback returned {value!r} for {name!r}, and a metric is a number.", value=value, name=name
            ) from None
        if math.isfinite(number):
            metrics[str(name)] = number
    return metrics
