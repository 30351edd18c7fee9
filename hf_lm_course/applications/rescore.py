"""`rescore`: rerank n-best lists by  their own score + weight x log P(text) + length_bonus x words."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Indices, Scores
from ..common.errors import UserError
from ..common.json_values import Json
from ..common.locations import Location
from ..common.results import Result
from ..evaluation.nbest_files import NBest, read_nbest
from ..evaluation.unknown_words import report_unknown_rate
from ..evaluation.word_errors import word_errors
from ..inference.language_model import LanguageModel, ModelSource
from ..inference.loading import load_model
from ..inference.surprisal import text_log_probs
from ..language import Message
from ..machine.effects import with_threads_and_plugins
from ..options import RescoreOptions, takes_options
from .correction.search import UNKNOWN_TOKEN_COST

WEIGHTS = [0.0, *np.geomspace(0.01, 100, 33).tolist()]
# In nats of the model's, so a multiple of the weight. The smallest come first, and win a tie.
BONUSES = sorted(np.arange(-4, 8.1, 0.5).tolist(), key=abs)
LOWEST_LOG_PROB = -1e9  # a weight of 0 times minus infinity would be NaN


@dataclass
class Rescoring(Result):
    """The error rates are None for lists with no references."""

    weight: float
    length_bonus: float
    choices: dict[str, str]
    wer_before: float | None = None  # of the hypothesis that has the highest score in each list
    wer_after: float | None = None
    wer_oracle: float | None = None  # of the best possible choice
    unknown_rate: float = 0.0  # the share of the hypotheses' tokens that the model does not know

    def records(self) -> list[Json]:
        return [{"id": name, "choice": choice} for name, choice in self.choices.items()]


class Candidates:
    """The lists as (lists, hypotheses) arrays. A shorter list is filled with places that can never win."""

    def __init__(self, loaded: LanguageModel, lists: dict[str, NBest], batch_size: int, origin: Location) -> None:
        self.lists = list(lists.values())
        sizes = np.array([len(nbest.hypotheses) for nbest in self.lists])
        self.is_real = np.arange(sizes.max()) < sizes[:, None]

        texts = [text for nbest in self.lists for text in nbest.hypotheses]
        scores = [score for nbest in self.lists for score in nbest.scores]
        log_probs = text_log_probs(loaded, texts, batch_size, unknown_cost=UNKNOWN_TOKEN_COST)
        self.scores = self._padded(scores, -np.inf)
        self.log_probs = self._padded(log_probs.clip(min=LOWEST_LOG_PROB), 0)
        self.lengths = self._padded([len(text.split()) for text in texts], 0)
        self.unknown_rate = report_unknown_rate(loaded, texts, Message("the hypotheses of {origin}", origin=origin))

    def _padded(self, values: ArrayLike, filler: float) -> Scores:
        table = np.full(self.is_real.shape, filler, np.float64)
        table[self.is_real] = values
        return table

    def choose(self, weight: float, bonus: float) -> Indices:
        """The best hypothesis of each list."""
        totals = self.scores + weight * self.log_probs + bonus * self.lengths
        return totals.argmax(axis=1)

    def texts(self, choices: Indices) -> list[str]:
        return [nbest.hypotheses[choice] for nbest, choice in zip(self.lists, choices, strict=True)]

    def errors(self) -> Scores:
        """The word errors of every hypothesis."""
        counts = [word_errors(nbest.reference or "", text) for nbest in self.lists for text in nbest.hypotheses]
        return self._padded(counts, np.inf)

    def tune(self, weight: float | None, bonus: float | None) -> tuple[float, float]:
        """Search a grid for whichever of the two is not given."""
        errors = self.errors()
        grid = []
        for tried_weight in WEIGHTS if weight is None else [weight]:
            if bonus is None:
                grid += [(tried_weight, tried_weight * multiple) for multiple in BONUSES]
            else:
                grid.append((tried_weight, bonus))
        return min(grid, key=lambda point: _total(errors, self.choose(*point)))


def _total(errors: Scores, choices: Indices) -> float:
    return float(errors[np.arange(len(choices)), choices].sum())


def _has_references(lists: dict[str, NBest]) -> bool:
    return all(nbest.reference is not None for nbest in lists.values())


@takes_options
@with_threads_and_plugins
def rescore(model: ModelSource, file: Location, *, valid: Location | None = None, options: RescoreOptions) -> Rescoring:
    """Rerank the lists of `file`, with the weights tuned on `valid`."""
    lists = read_nbest(Path(file), options)
    tuning_lists = read_nbest(Path(valid), options) if valid else {}
    if not _has_references(tuning_lists):
        raise UserError("{valid} has no column 'reference', and tuning needs it.", valid=valid)

    loaded = load_model(model, options)
    if valid:
        tuning = Candidates(loaded, tuning_lists, options.batch_size, valid)
        weight, bonus = tuning.tune(options.weight, options.length_bonus)
    else:
        weight = 1.0 if options.weight is None else options.weight
        bonus = options.length_bonus or 0.0

    candidates = Candidates(loaded, lists, options.batch_size, file)
    chosen = candidates.choose(weight, bonus)
    choices = dict(zip(lists, candidates.texts(chosen), strict=True))
    result = Rescoring(weight, bonus, choices, unknown_rate=candidates.unknown_rate)
    if _has_references(lists):
        errors = candidates.errors()
        words = sum(len((nbest.reference or "").split()) for nbest in lists.values())
        result.wer_before = _total(errors, candidates.scores.argmax(axis=1)) / words
        result.wer_after = _total(errors, chosen) / words
        result.wer_oracle = _total(errors, errors.argmin(axis=1)) / words
    return result
