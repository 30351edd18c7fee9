"""From a corpus to an n-gram model, in two passes over its blocks. models/ngram.py has the layout that they fill.

The first pass counts. The second smooths, one order after another, since P(w | a b) is built on P(w | b). That
shorter n-gram starts one place later in the text, and so belongs to another block, which hands its probability over.
"""

from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch

from ..common.arrays import Flags, Floats, Indices
from ..language import Message
from ..machine.memory import memory_in_use, require_disk, require_memory, total_memory
from ..models.ngram import NgramConfig
from ..storage.spill import Spill, Spilled
from ..tokenization.ids import TokenStream
from .ngram_blocks import STRETCH_IN_BLOCKS, Blocks, assign_blocks
from .ngram_counts import count_levels
from .ngram_smoothing import SMOOTHERS, Level, choose_discounts, counts_of_counts, hand_over_shares
from .ngram_tables import NgramTables

LOG_ZERO = -99 * np.log(10)  # how ARPA files write the log-probability of a token that is never predicted
BLOCK_BYTES = 2**25  # of the memory in use while one block is counted, unless a single token needs more
SORTING_BYTES = 72  # for each place, beside its window
LEAST_DISK_BYTES = 12  # for each place and order. That is for text which only repeats itself; prose takes twice as much


@dataclass
class StoredLevel:
    """One block's n-grams of one order, on the disk, and what the other blocks need to know of them."""

    arrays: dict[str, Spilled]
    kept: int  # how many stay after pruning
    counts_of_counts: Indices

    def read(self) -> Level:
        return Level(**{name: array.read() for name, array in self.arrays.items()})


class Estimation:
    def __init__(self, blocks: Blocks, config: NgramConfig, unpredictable: list[int], pool: Executor) -> None:
        self.blocks = blocks
        self.config = config
        self.unpredictable = unpredictable
        self.pool = pool
        self.choices = config.vocab_size - len(unpredictable)
        self.thresholds = [-1, *config.thresholds()[1:]]  # every token keeps its unigram, even if it never occurs
        self.tables = NgramTables(config)
        self.levels: dict[int, tuple[StoredLevel, ...]] = {}  # by order, then by block

    def is_kept(self, n: int, counts: np.ndarray) -> Flags:
        """Pruning, as by KenLM. Thresholds never fall, so an n-gram that stays keeps its context and its suffix."""
        return counts > self.thresholds[n - 1]

    def count(self) -> None:
        windows = self.blocks.windows(self.config.order)
        spill = Spill()

        def count_block(block: int) -> list[StoredLevel]:
            stored = []
            levels = count_levels(self.blocks.gather(windows, block), self.blocks.tokens(block))
            for n, level in enumerate(levels, 1):
                arrays = {name: spill.put(array) for name, array in vars(level).items() if array is not None}
                kept = int(np.count_nonzero(self.is_kept(n, level.counts)))
                stored.append(StoredLevel(arrays, kept, counts_of_counts(level)))
            return stored

        by_block = self.pool.map(count_block, range(self.blocks.count))
        self.levels = dict(enumerate(zip(*by_block, strict=True), 1))
        self.config.ngram_counts = [sum(level.kept for level in levels) for levels in self.levels.values()]
        self.config.discounts = None
        if self.config.smoothing == "kneser_ney":
            tallies = [np.sum([level.counts_of_counts for level in levels], axis=0) for levels in self.levels.values()]
            self.config.discounts = [choose_discounts(n, tally) for n, tally in enumerate(tallies, 1)]

    def interpolate(self, n: int, level: Level, context_count: int, lower: Floats) -> tuple[Floats, Floats]:
        """P(w | h) for each n-gram, given P(w | h') for each, and the back-off weight of each context."""
        shares, backoffs = SMOOTHERS[self.config.smoothing](level, context_count, n, self.config, self.choices)
        if self.thresholds[n - 1] > 0:
            hand_over_shares(level, ~self.is_kept(n, level.counts), shares, backoffs)
        return shares + backoffs.take(level.contexts) * lower, backoffs

    def smooth_unigrams(self) -> Floats:
        """They all have the empty context, so the blocks are joined. Under them lies the uniform distribution."""
        stored = self.levels[1]
        joined = {name: np.concatenate([part.arrays[name].read() for part in stored]) for name in stored[0].arrays}
        level = Level(**joined)
        uniform = np.array([1 / self.choices], np.float32)
        probabilities, _ = self.interpolate(1, level, context_count=1, lower=uniform)
        log_probs = logarithm(probabilities)
        log_probs[self.unpredictable] = LOG_ZERO
        self.tables.extend(
            self.tables.put(keys=level.tokens.astype(np.int64), counts=level.counts, log_probs=log_probs)
        )
        return probabilities

    def first_node(self, n: int, block: int) -> int:
        """Where a block's n-grams start in the model's arrays."""
        in_lower_orders = sum((self.config.ngram_counts or [])[: n - 1])
        return in_lower_orders + sum(level.kept for level in self.levels[n][:block])

    def smooth_block(
        self, n: int, unigrams: Floats, suffixes: list[Spilled], spill: Spill, block: int
    ) -> tuple[dict[str, Spilled], Spilled]:
        """The block's part of the model's arrays, and the probability of the n-gram that starts at each of its places.

        `suffixes` holds that of the (n-1)-gram which starts one place later.
        """
        level = self.levels[n][block].read()
        context_is_kept = self.is_kept(n - 1, self.levels[n - 1][block].arrays["counts"].read())
        assert level.first_rows is not None
        lower = unigrams.take(level.tokens) if n == 2 else self.blocks.gather(suffixes, block).take(level.first_rows)
        probabilities, backoffs = self.interpolate(n, level, len(context_is_kept), lower)

        parents = self.first_node(n - 1, block) + context_is_kept.cumsum(dtype=np.int64) - 1
        keys = (parents.take(level.contexts) + 1) * self.config.vocab_size + level.tokens
        is_kept = self.is_kept(n, level.counts)
        arrays = self.tables.put(
            keys=keys[is_kept],
            counts=level.counts[is_kept],
            log_probs=logarithm(probabilities[is_kept]),
            backoffs=logarithm(backoffs[context_is_kept]),
        )
        if level.ngram_in_row is None:  # the highest order is no one's suffix
            return arrays, spill.put(probabilities[:0])
        padded = np.append(probabilities, np.float32(0))  # a block may have places, and no n-gram this long
        return arrays, spill.put(padded.take(level.ngram_in_row))

    def smooth(self) -> NgramTables:
        unigrams = self.smooth_unigrams()
        by_block: list[Spilled] = []
        for n in range(2, self.config.order + 1):
            suffixes = self.blocks.one_place_later(by_block) if n > 2 else []
            smooth_block = partial(self.smooth_block, n, unigrams, suffixes, Spill())
            by_block = []
            for arrays, probabilities in self.pool.map(smooth_block, range(self.blocks.count)):
                self.tables.extend(arrays)
                by_block.append(probabilities)
        return self.tables


def logarithm(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):  # unsmoothed counts give probabilities of 0
        return np.log(probabilities)


def threads_that_fit(bytes_for_each: int, work: Message, memory: int | None) -> int:
    in_use = memory_in_use()
    require_memory(in_use + bytes_for_each, work, Message("Lower the order, or use less text."), cap=memory)
    room = (total_memory(cap=memory) - in_use) // bytes_for_each
    return max(1, min(torch.get_num_threads(), room))


def count_ngrams(
    stream: TokenStream, config: NgramConfig, unpredictable: list[int], memory: int | None = None
) -> NgramTables:
    """`unpredictable` are the tokens that get no probability, such as BOS and padding. `memory` is a cap, in bytes."""
    bytes_for_a_place = SORTING_BYTES + 8 * (1 + config.order)  # a window is read in parts, and then joined
    block_size = max(1, BLOCK_BYTES // bytes_for_a_place)
    token_counts = stream.counts(config.vocab_size)
    block_of_token = assign_blocks(token_counts, block_size)
    largest_block = int(np.bincount(block_of_token, weights=token_counts).max())
    most_places = max(largest_block, min(len(stream), STRETCH_IN_BLOCKS * block_size))

    work = Message("Counting the {order}-grams of {count:,} tokens", order=config.order, count=len(stream))
    least_bytes = 10_000 * config.order  # even an empty level costs something
    require_memory(least_bytes, work, Message("Lower the order."), cap=memory)
    threads = threads_that_fit(most_places * bytes_for_a_place, work, memory)
    require_disk(LEAST_DISK_BYTES * config.order * len(stream), work)
    with ThreadPoolExecutor(threads) as pool:
        estimation = Estimation(Blocks(stream, block_of_token, block_size, pool), config, unpredictable, pool)
        estimation.count()
        return estimation.smooth()
