"""A model that has read the test is not ranked on it."""

from itertools import chain

from ..common.json_values import read_json
from ..common.locations import model_folder
from ..corpus.sketch import Sketch
from ..formats.provenance import provenance_of
from ..language import Message
from ..storage.ownership import RUN_RECORD
from ..tasks.pretraining.documents import Documents, sides_of
from .table import Contender

LEAKED_SHARE = 0.05  # unrelated texts share a few passages too, such as a licence or a quotation


class Exam:
    """The text on which a comparison ranks its models."""

    def __init__(self, documents: Documents) -> None:
        self.description = documents.description
        self.sketch = Sketch.of(chain(*sides_of(documents)))

    def share_read_by(self, model: str) -> float:
        """A run's record names its corpus by a hash, which shows a model with no sketch to have read the whole."""
        identity = read_json(model_folder(model) / RUN_RECORD).get("identity", {})
        if identity.get("corpus") == self.description:
            return 1.0
        return self.sketch.share_within(provenance_of(model).read)

    def has_tuned(self, model: str) -> bool:
        return self.sketch.share_within(provenance_of(model).tuned_on) >= LEAKED_SHARE

    def unrank_if_read(self, row: Contender) -> None:
        share = self.share_read_by(row.path)
        if share >= LEAKED_SHARE:
            row.unrank(Message("has read about {share:.0%} of the test", share=share))
