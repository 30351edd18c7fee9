"""Sending a run's metrics to TensorBoard, Weights & Biases and the like, through Accelerate's trackers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from accelerate import Accelerator
from accelerate.tracking import LOGGER_TYPE_TO_CLASS, get_available_trackers

from ..common.errors import UserError

PROJECT = "hf_lm_course"


def installed_trackers(names: Sequence[str]) -> list[str]:
    """Each of those that `--track` names, once. Accelerate would pass over a missing one in silence."""
    installed = [str(name) for name in get_available_trackers()]
    if "all" in names:
        if not installed:
            raise UserError("--track all finds no tracker installed. Try: pip install tensorboard")
        return installed
    for name in names:
        if name not in LOGGER_TYPE_TO_CLASS:
            raise UserError(
                "There is no tracker {name!r}. Install and name one of these: {choices}.",
                name=name,
                choices=", ".join(LOGGER_TYPE_TO_CLASS),
            )
        if name not in installed:
            raise UserError("--track needs its library: pip install {name}", name=name)
    return list(dict.fromkeys(names))


@contextmanager
def tracking(accelerator: Accelerator, settings: Mapping[str, object]) -> Iterator[None]:
    """Start the trackers, and give them the settings. All are closed on leaving."""
    try:
        accelerator.init_trackers(PROJECT, settings)
        yield
    finally:
        for tracker in accelerator.trackers:  # `end_training` would also part the processes, which may train again
            tracker.finish()
