"""What went into a model: its training time, and sketches of the texts that it read and was tuned on.

It counts the models that this one was made from. It stays in the model's folder, and is never published.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from ..common.json_values import read_json
from ..common.locations import Location, model_folder
from ..corpus.sketch import Sketch
from ..storage.ownership import PROVENANCE, RUN_RECORD


@dataclass
class Provenance:
    train_seconds: float | None = 0.0  # None if a part of the training is unknown
    read: Sketch = field(default_factory=Sketch)
    tuned_on: Sketch = field(default_factory=Sketch)  # the validation text

    def with_those_of(self, models: Iterable[Location]) -> "Provenance":
        total = self
        for other in map(provenance_of, models):
            seconds = None
            if total.train_seconds is not None and other.train_seconds is not None:
                seconds = total.train_seconds + other.train_seconds
            total = Provenance(seconds, total.read | other.read, total.tuned_on | other.tuned_on)
        return total

    def write(self, folder: Path) -> None:
        record = {"train_seconds": self.train_seconds, "read": self.read.encode(), "tuned_on": self.tuned_on.encode()}
        (folder / PROVENANCE).write_text(json.dumps(record), encoding="utf-8")


def provenance_of(model: Location) -> Provenance:
    """Of a folder with no such record, only its own run's time is known, and of a model on the Hub nothing."""
    folder = model_folder(model)
    record = read_json(folder / PROVENANCE) or read_json(folder / RUN_RECORD).get("result", {})
    read, tuned_on = (Sketch.decode(record.get(name, "")) for name in ("read", "tuned_on"))
    return Provenance(record.get("train_seconds"), read, tuned_on)
