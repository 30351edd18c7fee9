"""From counts of n-grams to probabilities.

Every smoothing here interpolates. With h a context, and h' the same less its first token:

    P(w | h) = share(h w) + backoff(h) * P(w | h'),   backoff(h) = 1 - the sum of the shares after h

So each is a function that gives the shares of one order's n-grams, and the back-off weights of their contexts.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Flags, Floats, Ids, Indices
from ..common.notes import warn
from ..models.ngram import NgramConfig

Integers = NDArray[np.signedinteger]  # 32 bits wherever that is enough
Smoothed = tuple[Floats, Floats]  # the shares, and the back-off weights
FALLBACK_DISCOUNTS = [0.5, 1.0, 1.5]


@dataclass
class Level:
    """The distinct n-grams of one order in one block, with one entry for each in every array but the last."""

    contexts: Integers  # the n-gram less its last token, as an index in the level below
    tokens: Ids  # its last token
    counts: Integers
    opens: Flags  # whether it starts a document
    predecessors: Integers | None = None  # how many distinct tokens come before it; the top order has no need of that
    first_rows: Integers | None = None  # a row of the block's windows in which it occurs
    ngram_in_row: Integers | None = None  # for each of those rows, the index of its n-gram

    def sum_by_context(self, values: Integers | Floats, context_count: int) -> Floats:
        return np.bincount(self.contexts, weights=values, minlength=context_count).astype(np.float32)

    def adjusted_counts(self) -> Integers:
        """Kneser-Ney's. Below the top order, they count the distinct tokens seen before an n-gram.

        `Francisco` is frequent, but no good guess after anything other than `San`.
        """
        if self.predecessors is None:
            return self.counts
        return np.where(self.opens, self.counts, self.predecessors)  # no token comes before the start of a document


def maximum_likelihood(level: Level, context_count: int, n: int, config: NgramConfig, choices: int) -> Smoothed:
    """c(h w) / c(h). Only a context that was never seen falls back on a shorter one."""
    totals = level.sum_by_context(level.counts, context_count)
    shares = level.counts.astype(np.float32) / totals[level.contexts]
    backoffs = (totals == 0).astype(np.float32)
    return shares, backoffs


def add_k(level: Level, context_count: int, n: int, config: NgramConfig, choices: int) -> Smoothed:
    """(c(h w) + k) / (c(h) + k V), for V choices. The shorter n-grams have no share, so that all below is uniform."""
    counts = level.counts.astype(np.float32)
    if n < config.order:
        counts[~level.opens] = 0  # only at the start of a document is there no longer context
    added = config.add_k * choices
    totals = level.sum_by_context(counts, context_count) + added
    shares = counts / totals[level.contexts]
    backoffs = added / totals
    return shares, backoffs


def kneser_ney(level: Level, context_count: int, n: int, config: NgramConfig, choices: int) -> Smoothed:
    """(a(h w) - D) / a(h), for adjusted counts a and the config's discounts D. Chen and Goodman 1998, and KenLM."""
    assert config.discounts is not None
    counts = level.adjusted_counts()
    discount_by_count = np.array([0, *config.discounts[n - 1]], np.float32)  # for the counts 0, 1, 2, and 3 or more
    taken = discount_by_count.take(np.minimum(counts, 3))
    totals = level.sum_by_context(counts, context_count)
    freed = level.sum_by_context(taken, context_count)
    shares = (counts.astype(np.float32) - taken) / totals.take(level.contexts)
    backoffs = np.divide(freed, totals, out=np.ones_like(freed), where=totals > 0)
    return shares, backoffs


def counts_of_counts(level: Level) -> Indices:
    """How many n-grams have each adjusted count: 0 to 4, and then any higher."""
    return np.bincount(np.minimum(level.adjusted_counts(), 5), minlength=6)


def estimate_discounts(t: Indices) -> list[float] | None:
    """D_j = j - (j + 1) Y t_(j+1) / t_j, where t_j n-grams have the count j, and Y = t_1 / (t_1 + 2 t_2)."""
    if 0 in (t[1], t[2], t[3]):
        return None
    y = t[1] / (t[1] + 2 * t[2])
    discounts = [float(j - (j + 1) * y * t[j + 1] / t[j]) for j in (1, 2, 3)]
    return discounts if min(discounts) > 0 else None


def choose_discounts(n: int, counts_of_counts: Indices) -> list[float]:
    discounts = estimate_discounts(counts_of_counts)
    if discounts is None and counts_of_counts.any():
        warn("Too little text to estimate the discounts of order {n}: using 0.5, 1 and 1.5.", n=n)
    return discounts or FALLBACK_DISCOUNTS


def hand_over_shares(level: Level, is_dropped: Flags, shares: Floats, backoffs: Floats) -> None:
    """Pruning, in place: a dropped n-gram's share goes to its context's back-off weight, so all still sums to 1."""
    backoffs += level.sum_by_context(np.where(is_dropped, shares, 0), len(backoffs))
    shares[is_dropped] = 0


SMOOTHERS: dict[str | None, Callable[[Level, int, int, NgramConfig, int], Smoothed]] = {
    "mle": maximum_likelihood,
    "add_k": add_k,
    "kneser_ney": kneser_ney,
}
