"""Counting the n-grams of one block, with sorts. ngram_blocks.py says what a block is."""

from collections.abc import Iterator

import numpy as np

from ..common.arrays import Flags, Ids, Indices
from .ngram_blocks import NO_TOKEN
from .ngram_smoothing import Integers, Level


def pack(high: Integers, low: Integers) -> Indices:
    """Pairs as single integers, which sort as the pairs would."""
    keys = high.astype(np.int64)
    keys <<= 32
    keys += low
    return keys


def starts_a_run(sorted_keys: Indices) -> Flags:
    is_first = np.ones(len(sorted_keys), bool)
    np.not_equal(sorted_keys[1:], sorted_keys[:-1], out=is_first[1:])
    return is_first


def count_predecessors(ngrams: Integers, previous: Ids, ngram_count: int) -> Integers:
    """How many distinct tokens come before each n-gram. Each occurrence has its n-gram, and the token before it."""
    pairs = pack(ngrams, previous)[previous != NO_TOKEN]
    pairs.sort()
    distinct = pairs[starts_a_run(pairs)]
    return np.bincount(distinct >> 32, minlength=ngram_count).astype(np.int32)


def count_levels(windows: Ids, first_tokens: range) -> Iterator[Level]:
    """A row of `windows` is a place of the corpus: the token before it, then the longest n-gram that starts there.

    An n-gram is the pair (index of its context, last token), so each order takes one sort of integers.
    """
    order = windows.shape[1] - 1
    previous = windows[:, 0].copy()
    rows = np.arange(len(windows), dtype=np.int32)  # those whose document goes on for long enough
    ngrams = windows[:, 1] - np.int32(first_tokens.start)  # for each of these rows, the index of its n-gram

    ngram_count = len(first_tokens)
    is_predicted = previous != NO_TOKEN  # BOS is given
    yield Level(
        contexts=np.zeros(ngram_count, np.int32),
        tokens=np.array(first_tokens, np.int32),
        counts=np.bincount(ngrams[is_predicted], minlength=ngram_count).astype(np.int32),
        predecessors=count_predecessors(ngrams, previous, ngram_count) if order > 1 else None,
        opens=np.zeros(ngram_count, bool),
    )

    for n in range(2, order + 1):
        # Extend each occurrence by its next token. Sorting then brings the occurrences of each n-gram together.
        tokens = windows[:, n].take(rows)
        goes_on = tokens != NO_TOKEN
        keys = pack(ngrams, tokens)[goes_on]
        by_key = keys.argsort()
        rows = rows[goes_on].take(by_key)
        keys = keys.take(by_key)

        is_first = starts_a_run(keys)
        firsts = np.flatnonzero(is_first)
        ngrams = is_first.cumsum(dtype=np.int32) - np.int32(1)
        keys = keys.take(firsts)
        first_rows = rows.take(firsts)
        level = Level(
            contexts=(keys >> 32).astype(np.int32),
            tokens=keys.astype(np.int32),  # the low 32 bits
            counts=np.diff(firsts, append=len(rows)).astype(np.int32),
            opens=previous.take(first_rows) == NO_TOKEN,
            first_rows=first_rows,
        )
        if n < order:
            level.predecessors = count_predecessors(ngrams, previous.take(rows), len(firsts))
            level.ngram_in_row = np.zeros(len(windows), np.int32)
            level.ngram_in_row[rows] = ngrams
        yield level
