"""Sending a run's metrics to TensorBoard, Weights & Biases and the like, through Accelerate's trackers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from accelerate.tracking import LOGGER_TYPE_TO_CLASS, GeneralTracker, get_available_trackers

from ..common.errors import UserError

PROJECT = "hf_lm_course"


class Trackers:
    def __init__(self, names: Sequence[str], folder: str) -> None:
        installed = [str(name) for name in get_available_trackers()]
        if "all" in names:
            if not installed:
                raise UserError("--track all finds no tracker installed. Try: pip install tensorboard")
            names = installed
        for name in names:
            if name not in LOGGER_TYPE_TO_CLASS:
                choices = ", ".join(LOGGER_TYPE_TO_CLASS)
                raise UserError(
                    "There is no tracker {name!r}. Install and name one of these: {choices}.",
                    name=name,
                    choices=choices,
                )
            if name not in installed:
                raise UserError("--track needs its library: pip install {name}", name=name)
        self.classes = [LOGGER_TYPE_TO_CLASS[name] for name in dict.fromkeys(names)]  # each once, in order
        self.folder = folder
        self.started: list[GeneralTracker] = []

    @contextmanager
    def tracking(self, settings: Mapping[str, object]) -> Iterator[None]:
        """Start each tracker and give it the settings. All are closed on leaving."""
        try:
            for tracker_class in self.classes:
                if tracker_class.requires_logging_directory:
                    tracker = tracker_class(PROJECT, self.folder)
                else:
                    tracker = tracker_class(PROJECT)
                tracker.start()
                self.started.append(tracker)
                tracker.store_init_configuration(settings)
            yield
        finally:
            while self.started:
                self.started.pop().finish()

    def log(self, entry: Mapping[str, float], step: int) -> None:
        for tracker in self.started:
            tracker.log(entry, step=step)
