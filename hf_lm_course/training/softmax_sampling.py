"""Choosing the tokens among which a sampled softmax is taken. models/losses.py has the loss itself."""

import numpy as np

from ..common.arrays import Indices, Scores
from ..models.losses import IGNORE
from .batches import Batch

FLATTENING = 0.75  # the power of the counts, as for Word2Vec's noise words


def inclusion_probabilities(counts: Indices, samples: int) -> Scores:
    """Each token's chance to be among the samples. The commonest are always there, and the rest share what is left."""
    weights = (counts + 1.0) ** FLATTENING
    is_certain = np.zeros(len(counts), bool)
    while True:
        scale = (samples - is_certain.sum()) / weights[~is_certain].sum()
        chances = np.where(is_certain, 1, scale * weights)
        if chances.max() <= 1:
            return chances
        is_certain = chances >= 1


class CandidateSampler:
    """Systematic sampling: lay the tokens' chances end to end, and take the token under each tooth of a comb.

    The teeth are 1 apart, so no token is taken twice. Each row of a batch moves the comb a little further.
    """

    def __init__(self, counts: Indices, samples: int) -> None:
        self.samples = samples
        self.chances = inclusion_probabilities(counts, samples)
        self.log_chances = np.log(self.chances).astype(np.float32)

    def draw(self, targets: Indices, rng: np.random.Generator) -> Batch:
        """The fields of a `SoftmaxSample`, for targets of shape (batch, time)."""
        rows = len(targets)
        shuffled = rng.permutation(len(self.chances))
        ends = self.chances[shuffled].cumsum()
        first_teeth = (np.arange(rows)[:, None] + rng.random()) / rows
        teeth = first_teeth + np.arange(self.samples)
        candidates = shuffled[np.searchsorted(ends, teeth).clip(max=len(ends) - 1)]

        # If a target is among its row's candidates, it lies under the last tooth before its own end.
        tokens = np.where(targets == IGNORE, 0, targets)
        end_of_token = np.empty_like(ends)
        end_of_token[shuffled] = ends
        columns = np.floor(end_of_token[tokens] - first_teeth).astype(np.int64).clip(0, self.samples - 1)
        is_candidate = np.take_along_axis(candidates, columns, axis=1) == tokens

        spare = [(0, 0), (0, 1)]  # one more column, which has no probability until a target is put in it
        return {
            "candidates": np.pad(candidates, spare),
            "candidate_corrections": np.pad(-self.log_chances[candidates], spare, constant_values=-np.inf),
            "target_columns": np.where(is_candidate, columns, self.samples),
            "target_corrections": -self.log_chances[tokens],
        }
